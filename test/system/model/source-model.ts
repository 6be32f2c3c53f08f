import { shredRows } from '../../../lib/parquet/shred.js'
import { ParquetWriter } from '../../../lib/parquet/writer.js'
import { parseGlueType } from '../../../lib/types/glue.js'
import { wkb } from '../../support/geometries.js'
import { encodeText, TEXT_EXTENSIONS } from './text-encoding.js'

export const SOURCE = '/lake/places'

/** Returns a row as text, from the members that every file has or lacks. */
export function getRowKey({ part, id, size, note, geom }) {
  return [part, id, size, note ?? '-', geom ? Buffer.from(geom).toString('hex') : '-'].join(' ')
}

/** Other types for the `size` column, each with the value for an integer. A lossless cast keeps the text of each. */
const SIZE_DRIFTS = [
  { type: 'double', getValue: (size) => size },
  { type: 'double', getValue: (size) => size + 0.5 },
  { type: 'string', getValue: (size) => `${size}m` },
]

export async function encodeParquet(schema, rows) {
  const parts = []
  const writer = new ParquetWriter({ write: async (bytes) => void parts.push(Buffer.from(bytes)) }, schema)
  await writer.writeRowGroup(shredRows(schema, rows))
  await writer.close()
  return Buffer.concat(parts)
}

/** The source: Hive-partitioned files that come, go and change, and whose columns drift. */
export class SourceModel {
  /** The rows of each file, by location. */
  files = new Map()
  /** The bytes of every file that ever was, by location and version. */
  archive = new Map()
  /** Whether the files are CSV and NDJSON instead of Parquet. */
  isText = false
  private serial = 0

  /** With `needsConversion`, some files have a type that cannot be imported in place. */
  constructor(
    private readonly storage,
    private readonly random,
    private readonly needsConversion,
    private readonly hasTypeDrift = false,
  ) {}

  get rows() {
    return [...this.files.values()].flat()
  }

  createRow(part) {
    const { random } = this
    const position = random.nextChance(5)
      ? [Number.NaN, Number.NaN]
      : [random.nextInt(360) - 180, random.nextInt(180) - 90]
    return { part, id: ++this.serial, size: random.nextInt(200), geom: random.nextChance(5) ? null : wkb(1, position) }
  }

  async addFile(count = this.random.nextInt(7)) {
    const extension = this.isText ? this.random.pick(TEXT_EXTENSIONS) : 'parquet'
    await this.put(`${SOURCE}/part=${this.random.pick(['a', 'a', 'b', 'c'])}/${++this.serial}.${extension}`, count)
  }

  /** Often with as many rows as before, which tends to give the same size too. */
  async overwriteFile() {
    const [location, rows] = this.pickFile()
    if (location) await this.put(location, this.random.nextChance(70) ? rows.length : this.random.nextInt(7))
  }

  async deleteFile() {
    const [location] = this.pickFile()
    if (location) await this.remove([location])
  }

  async dropPartition() {
    await this.remove(this.pickPartition())
  }

  async movePartition() {
    const part = `moved${++this.serial}`
    const locations = this.pickPartition()
    for (const from of locations) {
      const rows = this.files.get(from).map((row) => ({ ...row, part }))
      await this.store(from.replace(/=[^/]+/, `=${part}`), await this.storage.read(from), rows)
    }
    await this.remove(locations)
  }

  private pickFile() {
    return this.files.size > 0 ? this.random.pick([...this.files]) : []
  }

  private pickPartition() {
    const directory = this.pickFile()[0]?.replace(/[^/]+$/, '')
    return [...this.files.keys()].filter((location) => location.startsWith(directory))
  }

  private async put(location, count) {
    const { random } = this
    const hasNote = random.nextChance(20)
    const geom = random.nextChance(15) ? 'Geom' : 'geom'
    const columns = ['id:int', `size:${random.nextChance(20) ? 'bigint' : 'int'}`, `${geom}:binary`]
    if (hasNote) columns.push('note:string')
    if (random.nextChance(30)) columns.reverse()
    const schema = parseGlueType(`struct<${columns}>`)
    if (this.needsConversion && random.nextChance(40)) {
      schema.fields.find(({ name }) => name === 'size').type = { kind: 'int', bits: 32, signed: false }
    }
    const rows = Array.from({ length: count }, () => this.createRow(/=([^/]+)/.exec(location)[1]))
    if (hasNote) for (const row of rows) row.note = `note${row.id}`
    if (this.hasTypeDrift) this.applyTypeDrift(schema, rows)
    const stored = rows.map((row) => ({ ...row, [geom]: row.geom }))
    const bytes = this.isText ? encodeText(location, schema, stored) : await encodeParquet(schema, stored)
    await this.store(location, bytes, rows)
  }

  /** Sometimes gives `size` another type, and adds a `note` of nulls in the type that pandas gives it. */
  private applyTypeDrift({ fields }, rows) {
    const { random } = this
    if (random.nextChance(30)) {
      const { type, getValue } = random.pick(SIZE_DRIFTS)
      fields.find(({ name }) => name === 'size').type = parseGlueType(type)
      for (const row of rows) row.size = getValue(row.size)
    }
    if (!fields.some(({ name }) => name === 'note') && random.nextChance(25))
      fields.push({ name: 'note', required: false, type: parseGlueType('double') })
  }

  private async store(location, bytes, rows) {
    this.archive.set(`${location} ${await this.storage.write(location, bytes)}`, bytes)
    this.files.set(location, rows)
  }

  private async remove(locations) {
    await this.storage.remove(locations)
    for (const location of locations) this.files.delete(location)
  }
}
