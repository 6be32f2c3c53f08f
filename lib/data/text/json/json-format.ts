import { isUtf8 } from 'node:buffer'
import { parse } from 'lossless-json'
import { ConflictError, getErrorMessage } from '../../../common/errors.js'
import { type Crs, DEFAULT_CRS, getCrsCode, isSameCrs } from '../../../geometry/crs.js'
import { GEO_KEY } from '../../../geometry/geoparquet.js'
import { QUOTE } from '../../../geometry/json-scanner.js'
import { TYPE_NAMES } from '../../../geometry/type-code.js'
import { type Field, getChildFields } from '../../../types/type.js'
import type { ByteText } from '../cells.js'
import { createRecordError } from '../record-error.js'
import {
  fromByteString,
  type ScanResult,
  SPLIT_BYTES,
  type TextDeclaration,
  type TextFormat,
  toByteString,
} from '../text-format.js'
import type { Split } from '../text-layout.js'
import { assertUtf8 } from '../text-reader.js'
import { TypeInference } from '../type-inference.js'
import {
  groupMembers,
  hasLoneSurrogate,
  isNullAt,
  isObjectAt,
  type Member,
  MemberColumn,
  ObjectReader,
  unquoteCells,
} from './json-objects.js'
import { type JsonBlock, type JsonFragment, type JsonRecord, JsonSplitter } from './json-splitter.js'
import { getLegacyGeoJsonCrs } from './legacy-crs.js'

const MAX_COLUMN_COUNT = 10_000
const GEOMETRY_COLUMN = 'geometry'

/** What a catalog declares about JSON. */
export interface JsonOptions {
  /** For each declared column, the name of its member. */
  memberNames: string[]
  ignoresCase: boolean
}

export interface JsonDialect {
  /** For each field of the schema, the key that `listColumns` gives it. */
  keys: string[]
  /** Whether a GeoJSON Feature is read as its properties and geometry. */
  flattensFeatures: boolean
  ignoresCase: boolean
}

const findMember = (members: Member[], name: string): Member | undefined =>
  members.find((member) => member.name === name)

/** Returns the columns of a Feature or of a bare geometry, or undefined if `record` is neither. */
function flattenGeoJson(text: ByteText, record: JsonRecord, reader: ObjectReader): Member[] | undefined {
  const { members, start, end } = record
  const typeMember = findMember(members, 'type')
  if (!typeMember) return undefined
  const type = text.slice(typeMember.start + 1, typeMember.end - 1)
  if (type !== 'Feature') {
    const isGeometry =
      TYPE_NAMES.some((name) => name === type) &&
      members.every(({ name }) => /^(type|coordinates|geometries|bbox|crs)$/.test(name))
    return isGeometry ? [{ ...typeMember, name: GEOMETRY_COLUMN, start, end }] : undefined
  }
  const geometry = findMember(members, 'geometry')
  if (geometry === undefined) return undefined
  const isProperties = ({ name, start }: Member): boolean => name === 'properties' && isObjectAt(text, start)
  const container = members.find(isProperties)
  const properties = container ? (reader.readMembers(container.start) as Member[]) : []
  const columns: Member[] = []
  for (const member of members) {
    const { name } = member
    if (isProperties(member) || name === 'type' || name === 'geometry' || isNullAt(text, member.start)) continue
    columns.push(findMember(properties, name) ? { ...member, name: `feature_${name}` } : member)
  }
  for (const member of properties)
    columns.push(member.name === GEOMETRY_COLUMN ? { ...member, name: 'properties_geometry' } : member)
  columns.push(geometry)
  return columns
}

/** Returns the columns of each record of `block`. Those of a record that is not GeoJSON may be its own `members`. */
function listColumns({ text, records }: JsonBlock, dialect: Omit<JsonDialect, 'keys'>): Member[][] {
  const reader = new ObjectReader(text)
  const foldedNames = new Map<string, string>()
  const foldName = (member: Member): Member => {
    if (!foldedNames.has(member.name)) foldedNames.set(member.name, foldCase(member.name))
    return { ...member, name: foldedNames.get(member.name) as string }
  }
  return records.map((record) =>
    dialect.flattensFeatures
      ? (flattenGeoJson(text, record, reader) ?? record.members)
      : dialect.ignoresCase
        ? record.members.map(foldName)
        : record.members,
  )
}

/** Converts the ASCII letters of the byte string `key` to lower case. */
const foldCase = (key: string): string => key.replace(/[A-Z]+/g, (letters) => letters.toLowerCase())

function parseFragment({ bytes, line }: JsonFragment, location: string | undefined): Record<string, unknown> {
  assertUtf8(bytes, location, line)
  const text = bytes.toString('latin1')
  try {
    return JSON.parse(text)
  } catch (cause) {
    throw createRecordError(location, line, `the record is not valid JSON (${getErrorMessage(cause)})`, {
      cause,
      fix: /[:,[]\s*(NaN|-?Infinity)\b/.test(text) ? 'Write null for NaN and Infinity.' : undefined,
    })
  }
}

/** Collects the columns, splits and CRS of one file from its records. */
class JsonScan {
  private readonly splits: Split[] = []
  private readonly columns = new Map<string, { inference: TypeInference; declared?: Field; lastEnd?: number }>()
  private readonly dialect: Omit<JsonDialect, 'keys'>
  private arrayIndex = 0
  private hasGeoJson = false
  private crs: Crs | undefined

  constructor(
    private readonly location: string | undefined,
    declaration: TextDeclaration<JsonOptions> | undefined,
  ) {
    const ignoresCase = declaration?.options.ignoresCase ?? false
    this.dialect = { flattensFeatures: !declaration, ignoresCase }
    declaration?.columns.forEach((declared, index) => {
      const key = toByteString(declaration.options.memberNames[index])
      this.columns.set(ignoresCase ? foldCase(key) : key, { inference: new TypeInference(), declared })
    })
  }

  /** Adds `parts`, whose offsets are counted from `textStart`. */
  addParts(parts: Iterable<JsonBlock | JsonFragment>, textStart: number): void {
    for (const part of parts) {
      if ('records' in part) this.addBlock(part, textStart + part.offset)
      else this.addCrs(parseFragment(part, this.location), part.line)
    }
  }

  finish(): ScanResult<JsonDialect> {
    const fields = Array.from(this.columns, ([key, { inference, declared }]): Field => {
      const isGeometry = this.hasGeoJson && key === GEOMETRY_COLUMN
      const type = isGeometry ? ({ kind: 'string' } as const) : inference.getType()
      return declared ?? { name: fromByteString(key) || 'unnamed', type, required: false }
    })
    const geo = { columns: { [GEOMETRY_COLUMN]: { crs: this.crs ?? DEFAULT_CRS } } }
    return {
      splits: this.splits,
      schema: { kind: 'struct', fields },
      firstValueSplits: Array.from(this.columns.values(), ({ inference }) => inference.firstValueSplit),
      dialect: { ...this.dialect, keys: [...this.columns.keys()] },
      keyValues: this.hasGeoJson ? new Map([[GEO_KEY, JSON.stringify(geo)]]) : undefined,
    }
  }

  private addBlock(block: JsonBlock, textStart: number): void {
    const { text, records, arrayIndex } = block
    const bytes = text.bytes.subarray(records[0].start, records[records.length - 1].end)
    const [isValidText, hasEscapes] = [isUtf8(bytes), bytes.includes('\\')]
    for (const [row, columns] of listColumns(block, this.dialect).entries()) {
      const { start, end, line, members } = records[row]
      if (!isValidText) assertUtf8(text.bytes.subarray(start, end), this.location, line)
      const last = this.splits.at(-1)
      if (!last || textStart + start - last.start >= SPLIT_BYTES || arrayIndex !== this.arrayIndex)
        this.splits.push({ start: textStart + start, end: 0, line, rowCount: 0 })
      this.arrayIndex = arrayIndex
      const split = this.splits[this.splits.length - 1]
      split.end = textStart + end
      split.rowCount++
      if (this.dialect.flattensFeatures && columns !== members) {
        this.hasGeoJson = true
        if (findMember(members, 'crs')) this.addCrs(JSON.parse(text.slice(start, end)), line)
      }
      for (const member of columns) this.addValue(text, member, split.end, line, hasEscapes)
    }
  }

  private addCrs(value: Record<string, unknown>, line: number): void {
    const crs = getLegacyGeoJsonCrs(value)
    if (crs === undefined) return
    if (this.crs !== undefined && !isSameCrs(this.crs, crs)) {
      throw createRecordError(this.location, line, `the CRS is ${crs}, but an earlier record has ${this.crs}`, {
        code: 'CRS_MISMATCH',
      })
    }
    this.crs = getCrsCode(crs) ?? crs
  }

  private addValue(
    text: ByteText,
    { name: key, start, end }: Member,
    recordEnd: number,
    line: number,
    hasEscapes: boolean,
  ): void {
    let column = this.columns.get(key)
    if (!column) {
      if (this.columns.size === MAX_COLUMN_COUNT) {
        throw createRecordError(
          this.location,
          line,
          `the records have more than ${MAX_COLUMN_COUNT} different members`,
          {
            code: 'LIMIT_EXCEEDED',
          },
        )
      }
      column = { inference: new TypeInference() }
      // A copy, since a substring keeps its whole chunk in memory.
      this.columns.set(Buffer.from(key, 'latin1').toString('latin1'), column)
    }
    if (column.lastEnd === recordEnd)
      throw createRecordError(this.location, line, `the member ${fromByteString(key)} appears twice`)
    column.lastEnd = recordEnd
    if (isNullAt(text, start)) return
    const isString = text.bytes[start] === QUOTE
    if (isString && hasEscapes && hasLoneSurrogate(text.slice(start, end)))
      throw createRecordError(
        this.location,
        line,
        `${fromByteString(key)} has half of a surrogate pair, which UTF-8 cannot store`,
      )
    if (isString) column.inference.addString(text, start + 1, end - 1, this.splits.length - 1)
    else column.inference.addText(text, start, end, this.splits.length - 1)
  }
}

/** JSON objects in sequence or in an array, and GeoJSON. */
export const jsonFormat: TextFormat<JsonDialect, JsonOptions> = {
  async scan(reader, { maxSplitCount = Number.POSITIVE_INFINITY, ...options }) {
    const declaration = options.declaration?.columns.length ? options.declaration : undefined
    const { location } = reader
    const textStart = await reader.findTextStart()
    const head = await reader.read(textStart, textStart + SPLIT_BYTES)
    // A collection's `type` may follow its features.
    const hasFeatures = /"features"\s*:\s*\[\s*\{/.test(head) && /"type"\s*:\s*"Feature"/.test(head)
    const isCollection = (prefix: string): boolean =>
      !declaration && (hasFeatures || prefix.includes('"FeatureCollection"'))
    const splitter = new JsonSplitter(location, isCollection)
    const scan = new JsonScan(location, declaration)
    for (let start = textStart; ; ) {
      const bytes = await reader.readBytes(start, start + SPLIT_BYTES)
      start += bytes.length
      scan.addParts(bytes.length > 0 ? splitter.push(bytes) : splitter.end(), textStart)
      if (bytes.length > 0 && start < maxSplitCount * SPLIT_BYTES) continue
      scan.addParts(splitter.flush(), textStart)
      return scan.finish()
    }
  },

  parseSplit(bytes, split, dialect, location) {
    const blocks = [...new JsonSplitter(location, () => false).push(bytes)].filter((part) => 'records' in part)
    const records = blocks.flatMap((block) => block.records)
    if (records.length !== split.rowCount)
      throw new ConflictError('FILE_CHANGED', `${location} has changed since it was scanned.`, { file: location })
    const columns = groupMembers(listColumns({ ...blocks[0], records }, dialect))
    return {
      getCells(fieldIndex, type) {
        const column = columns.get(dialect.keys[fieldIndex]) ?? new MemberColumn('')
        const cells = column.getCells(blocks[0].text, records.length)
        return getChildFields(type).length === 0 ? unquoteCells(cells) : cells
      },
      getLine: (row) => split.line + records[row].line - 1,
      parseNested: (cell) => parse(fromByteString(cell)),
    }
  },
}
