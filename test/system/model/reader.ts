import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { openDataFile } from '../../../lib/data/read/data-file-reader.js'
import { planFiles } from '../../../lib/data/read/plan-files.js'
import { getNameMapping } from '../../../lib/iceberg/name-mapping.js'
import { getCurrentSchema, getSchema } from '../../../lib/iceberg/schema.js'
import { getSnapshot } from '../../../lib/iceberg/snapshots.js'
import { assembleRows } from '../../../lib/parquet/assemble.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { overrideMethods } from '../../support/iceberg.js'
import { SOURCE } from './source-model.js'

/** Returns the names of the columns that have been given a new field id since `snapshotId`. */
export function listReplacedColumns(metadata, snapshotId) {
  const currentIds = getCurrentSchema(metadata).fields.map(({ id }) => id)
  const { fields } = getSchema(metadata, getSnapshot(metadata, snapshotId)['schema-id'])
  return fields.filter(({ id }) => !currentIds.includes(id)).map(({ name }) => name)
}

/** Reads a table's rows, and each in-place file as it was when it was ingested. */
export class TableReader {
  private readonly cache = new Map()
  private readonly storage

  constructor(storage, archive) {
    const read = async (location, options) => {
      if (!location.startsWith(SOURCE)) return storage.read(location, options)
      return new Uint8Array(
        archive.get(`${location} ${options.version}`).subarray(options.range.start, options.range.end),
      )
    }
    this.storage = overrideMethods(storage, { read })
  }

  /** Returns each live data file with its `version` and its live `contents`, whose rows have their `position`. */
  async readFiles(metadata, snapshotId = undefined) {
    const planned = await planFiles(this.storage, metadata, { snapshotId })
    const replaced = listReplacedColumns(metadata, snapshotId)
    const fields = getCurrentSchema(metadata).fields.filter(({ name }) => !replaced.includes(name))
    const target = { schema: { kind: 'struct', fields }, nameMapping: getNameMapping(metadata) }
    const files = []
    for (const { entry: file, task: input } of planned) {
      const locations = [input, ...input.deletes].map(({ location }) => location)
      for (const location of locations.filter((item) => !item.startsWith(SOURCE))) {
        if (!(await this.storage.stat(location))) throw new Error(`${location} is live, and has been removed`)
      }
      const key = JSON.stringify([locations, input.version, file.partition, target])
      if (!this.cache.has(key)) this.cache.set(key, await this.read(input, target))
      files.push({ ...file, version: input.version, deletes: input.deletes, contents: this.cache.get(key) })
    }
    // File names are random, so the order comes from the rows.
    return files.sort((a, b) => Number(a.contents[0]?.id ?? 0) - Number(b.contents[0]?.id ?? 0))
  }

  private async read(input, target) {
    const file = await openDataFile(this.storage, input, target)
    const fieldIds = target.schema.fields.map(({ id }) => id)
    const schema = {
      kind: 'struct',
      fields: target.schema.fields.map((field) => ({ ...field, name: field.name.toLowerCase() })),
    }
    const contents = []
    for (const rowGroup of file.parquet.rowGroups) {
      for await (const { columns, rowCount, keep, firstRow } of file.readBatches({ rowGroup, fieldIds })) {
        const all = assembleRows(
          schema,
          fieldIds.map((id) => columns.get(id)),
          rowCount,
        )
        contents.push(
          ...all
            .map((row, index) => ({ ...row, position: firstRow + index }))
            .filter((_, index) => keep?.[index] !== 0),
        )
      }
    }
    return contents
  }
}

/** Returns the rows of `TableReader.readFiles` as DuckDB reads them from copies in `directory`, applying the deletes itself. */
export async function readWithDuckDb(storage, files, directory, native) {
  if (files.length === 0) return []
  const paths = new Map()
  for (const { location } of files.flatMap((file) => [file, ...file.deletes])) {
    if (paths.has(location)) continue
    paths.set(location, quoteSqlString(join(directory, `${paths.size}.parquet`)))
    writeFileSync(join(directory, `${paths.size - 1}.parquet`), await storage.read(location))
  }
  const selects = files.map(({ location, partition, deletes }) => {
    const conditions = deletes.map((item) =>
      item.content === 'equality-deletes'
        ? `id NOT IN (SELECT id FROM ${paths.get(item.location)})`
        : `file_row_number NOT IN (SELECT pos FROM ${paths.get(item.location)} WHERE file_path = ${quoteSqlString(location)})`,
    )
    return `SELECT *, ${quoteSqlString(partition[0])} AS listed_part FROM read_parquet(${paths.get(location)}, file_row_number = true)
      WHERE ${[...conditions, 'true'].join(' AND ')}`
  })
  const rows = await duckdb(`SET enable_geoparquet_conversion = false;
    SELECT coalesce(part, listed_part) AS part, id, regexp_replace(size::varchar, '[.]0$', '') AS size, note, hex(${native ? 'ST_AsWKB(geom)' : 'geom'}) AS geom
    FROM (${[...selects, 'SELECT NULL AS part, NULL AS note WHERE false'].join(' UNION ALL BY NAME ')})`)
  return rows.map((row) => ({ ...row, geom: row.geom && Buffer.from(row.geom, 'hex') }))
}
