import type { GeometryColumn } from '../../table/geometry-column.js'
import type { GeometrySummary } from './bbox-values.js'

/**
 * The footer key that maps a field id to the encoding that its bbox values were computed from. Builds that know only
 * this key take a row with bbox values to be parsable, so it omits a column that has nonstandard values.
 */
const BBOX_ENCODINGS_KEY = 'geoberg.boxes'
/** The footer key that maps a field id to `StoredCounts`. Files without it have no bbox values for nonstandard values. */
const VALUES_KEY = 'geoberg.values'

interface StoredCounts {
  encoding: string
  bbox: boolean
  invalid: number
}

/** What the footer of a data file that geoberg wrote says about one geometry column. */
export interface ValueCounts {
  /** The bbox columns were computed from the column, in its current encoding. */
  hasBboxValues: boolean
  /** Undefined if unknown. A row with null bbox values may then hold a geometry that its writer could not parse. */
  invalidCount?: number
}

/** Returns the footer entries for `columns`, whose values `summaries` describe in the same order. */
export function encodeValueCounts(columns: GeometryColumn[], summaries: GeometrySummary[]): [string, string][] {
  const bboxEncodings: Record<number, string> = {}
  const values: Record<number, StoredCounts> = {}
  for (const [index, { fieldId, encoding, bbox }] of columns.entries()) {
    const { invalidCount = 0, hasNonstandardValues } = summaries[index]
    if (bbox && !hasNonstandardValues) bboxEncodings[fieldId] = encoding
    values[fieldId] = { encoding, bbox: bbox !== undefined, invalid: invalidCount }
  }
  return [
    [BBOX_ENCODINGS_KEY, JSON.stringify(bboxEncodings)],
    [VALUES_KEY, JSON.stringify(values)],
  ]
}

/** Returns what `keyValues`, the footer entries of a data file that geoberg wrote, say about `column`. */
export function decodeValueCounts(keyValues: ReadonlyMap<string, string>, column: GeometryColumn): ValueCounts {
  const readEntry = <T>(key: string): T | undefined => JSON.parse(keyValues.get(key) ?? '{}')[column.fieldId]
  const stored = readEntry<StoredCounts>(VALUES_KEY)
  if (stored?.encoding === column.encoding) return { hasBboxValues: stored.bbox, invalidCount: stored.invalid }
  return { hasBboxValues: readEntry<string>(BBOX_ENCODINGS_KEY) === column.encoding }
}
