// Every reader reports values in one plain form, so that rows can be compared across engines: integers, decimals,
// dates (days), times and timestamps (nanoseconds) as decimal text; floats as numbers, or text when not finite;
// binary as hex; structs as objects; lists as arrays; maps as arrays of pairs, sorted by key.
import { callDuckdb2, callJava, callPython } from './programs.js'
import { scanWithTrino } from './trino.js'

export interface Condition {
  column: string
  /** The column's Iceberg type. */
  type: string
  op: '=' | '<=' | '>=' | 'null'
  value?: unknown
  orNull?: boolean
}

const createReader =
  (callProgram, call) =>
  (metadata: string, where: Condition[] = []) =>
    callProgram(call, { metadata, where })

/** Each reads the table at a metadata location, and returns its `rows` and the data `files` or `bytes` that it read. */
export const readers = {
  PyIceberg: createReader(callPython, 'scan_with_pyiceberg'),
  'Iceberg Java': createReader(callJava, 'scan_with_java'),
  DuckDB: createReader(callPython, 'scan_with_duckdb'),
  'DuckDB 2.0': createReader(callDuckdb2, 'scan_with_duckdb'),
  Spark: createReader(callJava, 'scan_with_spark'),
  Trino: scanWithTrino,
}

/** Returns the rows of the Parquet `file`, as pyarrow reads them. */
export const readParquetRows = (file) => callPython('read_parquet_rows', { file })

/** Returns the filter on the bbox columns of `geometry`. With `orNull` it keeps the rows that are not clustered yet. */
export function buildBboxFilter(
  [west, south, east, north],
  { geometry = 'geometry', orNull = true } = {},
): Condition[] {
  const buildCondition = (bound, op, value) => ({ column: `${geometry}_${bound}`, type: 'double', op, value, orNull })
  return [
    buildCondition('xmin', '<=', east),
    buildCondition('xmax', '>=', west),
    buildCondition('ymin', '<=', north),
    buildCondition('ymax', '>=', south),
  ]
}

/** Returns `rows` as sorted text, to compare without regard to order. Null fields and bbox columns are omitted. */
export function normalizeRows(rows) {
  return rows.map((row) => formatValue(Object.fromEntries(Object.entries(row).filter(isSourceColumn)))).sort()
}

const isSourceColumn = ([name]) => !/_[xy](min|max)$/.test(name)

function formatValue(value) {
  if (Object.is(value, -0)) return '-0'
  if (value === null || typeof value !== 'object') return JSON.stringify(value)
  if (Array.isArray(value)) return `[${value.map(formatValue)}]`
  const fields = Object.entries(value).filter(([, field]) => field !== null)
  return `{${fields.map(([name, field]) => `${name}:${formatValue(field)}`).sort()}}`
}
