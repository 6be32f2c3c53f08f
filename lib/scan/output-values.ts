import { TextBuffer } from '../common/text-buffer.js'
import { getSrid } from '../geometry/crs.js'
import { EXPORT_SEGMENTS, Linearizer } from '../geometry/curves.js'
import { FlatGeometry } from '../geometry/flat-geometry.js'
import { writeGeometryText } from '../geometry/geometry-text.js'
import { createColumnScanner, type GeometryScanner } from '../geometry/scan.js'
import { readPlainPoint } from '../geometry/wkb-scanner.js'
import { computeMaxWkbSize, writeWkb } from '../geometry/wkb-writer.js'
import { asDataView } from '../parquet/arena.js'
import { ByteArrayCursor } from '../parquet/byte-array-cursor.js'
import type { Column, Values } from '../parquet/column.js'
import type { GeometryColumn } from '../table/geometry-column.js'

/** The restrictions of an output format. */
export interface OutputLimits {
  /** The format has no curve types, so they are replaced with line segments. */
  isLinear?: boolean
  /** The format does not allow an SRID in WKT, so a column of unknown CRS is written without one. */
  isPlainWkt?: boolean
}

/** Is called with the index of a row whose value is invalid. The value becomes null unless it throws. */
export type InvalidValueHandler = (index: number, problem: string, value: Uint8Array) => void

const pointBounds = new Float64Array(4)

/** Returns whether `values` are all finite 2D points in little-endian WKB, which need no scanner. */
function arePlainPoints(values: Values): boolean {
  if (values.kind !== 'variable') return false
  const { offsets, count } = values
  const view = asDataView(values.bytes)
  for (let index = 0; index < count; index++)
    if (!readPlainPoint(view, offsets[index] + 4, offsets[index + 1], pointBounds, 0)) return false
  return true
}

/** Makes every value of a geometry column null or valid in the column's own encoding, within a format's `limits`. */
export class GeometryNormalizer {
  /** The number of values whose curve types were replaced so far. */
  linearizedCount = 0
  private readonly flat = new FlatGeometry()
  private readonly validator: GeometryScanner
  private readonly parser: GeometryScanner
  private readonly linearizer = new Linearizer(EXPORT_SEGMENTS)
  private readonly isLinear: boolean
  private readonly isWkb: boolean

  constructor(
    readonly column: GeometryColumn,
    private readonly maxDef: number,
    private readonly limits: OutputLimits,
  ) {
    this.validator = createColumnScanner(column.encoding)
    this.parser = createColumnScanner(column.encoding, { flat: this.flat })
    this.isWkb = column.encoding === 'wkb' || column.encoding === 'ewkb'
    this.isLinear = limits.isLinear === true || column.encoding === 'geojson'
  }

  /** Returns `values` itself if no value has to change. */
  normalize(values: Column, onInvalid: InvalidValueHandler): Column {
    if (this.isWkb && arePlainPoints(values.values)) return values
    for (const cursor = new ByteArrayCursor(values, this.maxDef); cursor.next(); ) {
      if (!cursor.isNull && !this.isNormalized(cursor)) return this.rewriteValues(values, onInvalid)
    }
    return values
  }

  private isNormalized({ bytes, start, end }: ByteArrayCursor): boolean {
    const { validator } = this
    return (
      validator.scan(bytes, start, end) &&
      !validator.isBlank &&
      !validator.isOtherEncoding &&
      !(validator.hasCurves && this.isLinear)
    )
  }

  private rewriteValues(values: Column, onInvalid: InvalidValueHandler): Column {
    const output = new TextBuffer()
    const def = new Uint8Array(values.entryCount)
    const offsets = new Int32Array(values.values.count + 1)
    let count = 0
    for (const cursor = new ByteArrayCursor(values, this.maxDef); cursor.next(); ) {
      def[cursor.entry] = cursor.level
      if (cursor.isNull) continue
      const value = cursor.bytes.subarray(cursor.start, cursor.end)
      const isNormalized = this.isNormalized(cursor)
      const { parser } = this
      if (!isNormalized && (!parser.scan(cursor.bytes, cursor.start, cursor.end) || parser.isBlank)) {
        if (!parser.isBlank) onInvalid(cursor.entry, parser.problem, value)
        else if (this.maxDef === 0) onInvalid(cursor.entry, 'it is blank, and the column is required', value)
        def[cursor.entry]--
        continue
      }
      output.reserve(4 + value.length)
      output.length += 4
      if (isNormalized) {
        output.bytes.set(value, output.length)
        output.length += value.length
      } else this.writeParsedValue(output)
      output.view.setInt32(offsets[count], output.length - offsets[count] - 4, true)
      offsets[++count] = output.length
    }
    const bytes = output.bytes.subarray(0, output.length)
    return { ...values, def, values: { kind: 'variable', count, offsets: offsets.subarray(0, count + 1), bytes } }
  }

  private writeParsedValue(output: TextBuffer): void {
    const { encoding, crs } = this.column
    const flat = this.isLinear ? this.linearizer.linearize(this.flat) : this.flat
    if (flat !== this.flat) this.linearizedCount++
    const omitsSrid = flat.srid === getSrid(crs) || (encoding === 'wkt' && crs === null && this.limits.isPlainWkt)
    if (omitsSrid && encoding !== 'ewkb') flat.srid = 0
    if (encoding === 'wkt' || encoding === 'geojson') writeGeometryText(flat, encoding, output)
    else {
      output.reserve(computeMaxWkbSize(flat))
      output.length = writeWkb(flat, encoding === 'ewkb' || flat.srid !== 0, output.view, output.length)
    }
  }
}
