import { createColumnScanner, type GeometryScanner } from '../../geometry/scan.js'
import { POINT } from '../../geometry/type-code.js'
import { readPlainPoint } from '../../geometry/wkb-scanner.js'
import { type Arena, asDataView, heap } from '../../parquet/arena.js'
import type { Column, VariableValues } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import type { GeometryColumn } from '../../table/geometry-column.js'

/** The entries of `RowBounds.codes` for a null and an invalid value. A valid value has its ISO type code. */
export const NULL_CODE = 0
export const INVALID_CODE = -1
/** Added to the type code of a value with EWKB flags. */
export const EXTENDED_CODE = 1 << 16
/** Added to the type code of a value that has a curve type, or is not in its column's encoding. */
export const NONSTANDARD_CODE = 1 << 17

/** The entry for a blank value, which has no type and is not ISO WKB. */
const BLANK_CODE = EXTENDED_CODE

export interface RowBounds {
  /** xmin, ymin, xmax and ymax of each row. NaN for a null, empty or invalid value. */
  bboxes: Float64Array
  codes: Int32Array
}

type ScanOptions = Pick<GeometryColumn, 'encoding' | 'edges' | 'orientation'>

function scanValues(
  bytes: Uint8Array,
  offsets: Int32Array,
  scanner: GeometryScanner,
  pointView: DataView | undefined,
  bboxes: Float64Array,
  codes: Int32Array,
): void {
  for (let i = 0, count = codes.length; i < count; i++) {
    if (pointView !== undefined && readPlainPoint(pointView, offsets[i] + 4, offsets[i + 1], bboxes, 4 * i)) {
      codes[i] = POINT
      continue
    }
    const isValid = scanner.scan(bytes, offsets[i] + 4, offsets[i + 1])
    const flags =
      (scanner.extended ? EXTENDED_CODE : 0) + (scanner.hasCurves || scanner.isOtherEncoding ? NONSTANDARD_CODE : 0)
    codes[i] = !isValid ? INVALID_CODE : scanner.isBlank ? BLANK_CODE : scanner.typeCode + flags
    bboxes[4 * i] = scanner.xmin
    bboxes[4 * i + 1] = scanner.ymin
    bboxes[4 * i + 2] = scanner.xmax
    bboxes[4 * i + 3] = scanner.ymax
  }
}

/** Scanners are cached, since V8 discards the code compiled for a class once its last instance is collected. */
const scanners = new Map<string, GeometryScanner>()
const NO_BYTES = new Uint8Array(0)

function computeValueBounds(
  { bytes, offsets, count }: VariableValues,
  { encoding, edges, orientation }: ScanOptions,
  arena: Arena,
): RowBounds {
  const key = `${encoding} ${edges} ${orientation}`
  const scanner = scanners.get(key) ?? createColumnScanner(encoding, { edges, orientation })
  scanners.set(key, scanner)
  const bounds = { bboxes: arena.allocateDoubles(4 * count), codes: arena.allocateInts(count) }
  const pointView = encoding.endsWith('wkb') && edges === 'planar' ? asDataView(bytes) : undefined
  scanValues(bytes, offsets, scanner, pointView, bounds.bboxes, bounds.codes)
  // Releases the scanner's reference to `bytes`.
  scanner.scan(NO_BYTES, 0, 0)
  return bounds
}

/** Returns the bounding box and type code of each row of `column`. Each dictionary entry is scanned once. */
export function computeRowBounds(column: Column, leaf: Leaf, geometry: ScanOptions, arena: Arena = heap): RowBounds {
  const { values, def, rowCount } = column
  const ids = values.kind === 'dictionary' ? values.ids : undefined
  const stored = (values.kind === 'dictionary' ? values.dictionary : values) as VariableValues
  const scanned = computeValueBounds(stored, geometry, arena)
  if (!ids && values.count === rowCount) return scanned

  const bboxes = arena.allocateDoubles(4 * rowCount).fill(Number.NaN)
  const codes = arena.allocateInts(rowCount).fill(NULL_CODE)
  for (let row = 0, valueIndex = 0; valueIndex < values.count; row++) {
    if (typeof def !== 'number' && def[row] !== leaf.maxDef) continue
    const index = ids ? ids[valueIndex] : valueIndex
    for (let boundIndex = 0; boundIndex < 4; boundIndex++)
      bboxes[4 * row + boundIndex] = scanned.bboxes[4 * index + boundIndex]
    codes[row] = scanned.codes[index]
    valueIndex++
  }
  return { bboxes, codes }
}

export function computeRowBboxes(column: Column, leaf: Leaf, geometry: ScanOptions): Float64Array {
  return computeRowBounds(column, leaf, geometry).bboxes
}
