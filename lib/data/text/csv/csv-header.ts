import { createRecordError } from '../record-error.js'
import { countCharacter, fromByteString, SPLIT_BYTES } from '../text-format.js'
import type { TextReader } from '../text-reader.js'
import { type CsvSyntax, parseRecords } from './csv-parser.js'
import type { CsvRecords } from './csv-records.js'

/** In order of preference. The last is TSV whose quotes are ordinary characters. */
const CANDIDATES: Omit<CsvSyntax, 'newline'>[] = [
  ...['\t', ';', ',', '|'].map((delimiter) => ({ delimiter, quote: '"' })),
  { delimiter: '\t' },
]
const SAMPLE_BYTES = SPLIT_BYTES / 4
/** Excel reads the delimiter from a first line such as `sep=;`. */
const DELIMITER_LINE = /^"?sep=(.)"?(?:\r\n?|\n)/i
/** A fraction, WKT, GeoJSON or hex WKB, none of which is a column name. */
const DATA_VALUE =
  /^(?:-?\d+\.\d{3,}$|(?:SRID=\d+;)?(?:MULTI)?(?:POINT|LINESTRING|POLYGON)[ ZM]*\(+ ?-?\d|\{\s*"|0[01][0-9a-f]{40})/i

/** The syntax of a file, and where its first record is. */
export interface CsvStart {
  syntax: CsvSyntax
  start: number
  line: number
}

/** Returns the line end of `sample`: `\r` only if its first line ends with that alone. */
export function detectNewline(sample: string): CsvSyntax['newline'] {
  return /^(?:"[^"]*"|[^"\r\n])*\r(?!\r*\n|$)/.test(sample) ? '\r' : '\n'
}

/** Returns the fraction of the records in `sample` that have as many fields as the first, and that number. */
function scoreSyntax(sample: string, syntax: CsvSyntax): { consistency: number; fieldCount: number } {
  const records = parseRecords(Buffer.from(sample, 'latin1'), syntax, sample.length < SAMPLE_BYTES)
  const rows = records.listRows()
  const fieldCount = rows.length > 0 ? records.getFieldCount(rows[0]) : 0
  const matchCount = rows.filter((row) => records.getFieldCount(row) === fieldCount).length
  // Reading quotes as text must not hide a malformed file whose fields are quoted.
  const hasQuotedField = (row: number): boolean => records.listFields(row).some((field) => /^".*"$/.test(field))
  const isPlausible = fieldCount > 1 && (syntax.quote !== undefined || !rows.some(hasQuotedField))
  return {
    consistency: isPlausible ? matchCount / (rows.length + Number(records.malformedIndex !== undefined)) : 0,
    fieldCount,
  }
}

/** Detects the syntax of the file of `reader` from its first records. */
export async function detectSyntax(reader: TextReader): Promise<CsvStart> {
  const start = await reader.findTextStart()
  const sample = await reader.read(start, start + SAMPLE_BYTES)
  const newline = detectNewline(sample)
  const stated = DELIMITER_LINE.exec(sample)
  if (stated) return { syntax: { delimiter: stated[1], quote: '"', newline }, start: start + stated[0].length, line: 2 }
  const firstLine = /[^\r\n]+/.exec(sample)?.[0] ?? ''
  const hasSpaceAfter = (delimiter: string): boolean =>
    firstLine.split(delimiter).every((field, index) => index === 0 || field.startsWith(' '))
  const [best] = CANDIDATES.map((candidate) => ({
    ...candidate,
    newline,
    skipsSpace: hasSpaceAfter(candidate.delimiter),
  }))
    .map((syntax) => ({ syntax, ...scoreSyntax(sample, syntax) }))
    .sort((a, b) => b.consistency - a.consistency || b.fieldCount - a.fieldCount)
  const delimiter = /\.(tsv|tab)(\.gz)?$/i.test(reader.location ?? '') ? '\t' : ','
  return { syntax: best.consistency > 0 ? best.syntax : { delimiter, quote: '"', newline }, start, line: 1 }
}

/** Returns the offset and line after the first `lineCount` lines from `from`. */
export async function skipLines(reader: TextReader, from: CsvStart, lineCount: number): Promise<CsvStart> {
  let { start } = from
  for (let remaining = lineCount; remaining > 0; ) {
    const text = await reader.read(start, start + SAMPLE_BYTES)
    const index = text.indexOf(from.syntax.newline)
    start += index < 0 ? text.length : index + 1
    if (index >= 0 || text === '') remaining--
  }
  return { ...from, start, line: from.line + lineCount }
}

export interface CsvHeader {
  /** Trimmed. A column without a name has the empty string. */
  names: string[]
  /** The number of lines up to and including the header, which is 0 if the file has none. */
  lineCount: number
}

/** Reads the header from `records`, the first block of a file. A first record with data means that there is none. */
export function readHeader(records: CsvRecords | undefined, { newline }: CsvSyntax): CsvHeader {
  const [index = -1] = records?.listRows() ?? []
  const record = records && index >= 0 ? records.listFields(index) : []
  if (record.some((field) => DATA_VALUE.test(field)))
    return { names: record.map((_, column) => `column${column + 1}`), lineCount: 0 }
  const names = record.map((field) => fromByteString(field).trim())
  return { names, lineCount: index + 1 + countCharacter(record.join(''), newline) }
}

/** Returns `names` with `column3` for an empty name, and `name_2` for a repeated one. */
export function makeNamesUnique(names: string[]): string[] {
  const used = new Set<string>()
  return names.map((name, index) => {
    const base = name || `column${index + 1}`
    let unique = base
    for (let suffix = 2; used.has(unique) || (unique !== name && names.includes(unique)); suffix++)
      unique = `${base}_${suffix}`
    used.add(unique)
    return unique
  })
}

/** Throws if most columns with values have no name, as when a title is in the header's position. */
export function assertNamed({ names, lineCount }: CsvHeader, hasValues: boolean[], location: string | undefined): void {
  // pandas leaves the names of its leading index columns empty.
  const firstNamed = names.findIndex((name) => name !== '')
  const unnamedCount = names.filter((name, index) => name === '' && index > firstNamed && hasValues[index]).length
  if (unnamedCount < 2 || unnamedCount < names.filter((name) => name !== '').length) return
  throw createRecordError(location, lineCount, `the header has no name for ${unnamedCount} of its columns`, {
    fix: 'Remove any title or other rows above the column names.',
  })
}
