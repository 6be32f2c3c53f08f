import { isUtf8 } from 'node:buffer'
import type { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { TextBuffer } from '../../common/text-buffer.js'
import { isBlank } from '../../geometry/blank.js'
import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { writeGeometryText } from '../../geometry/geometry-text.js'
import { NULL } from '../../geometry/json-scanner.js'
import { createScanner } from '../../geometry/scan.js'
import { ScannerSelector } from '../../geometry/scanner-selector.js'
import { M } from '../../geometry/type-code.js'
import { ByteArrayCursor } from '../../parquet/byte-array-cursor.js'
import type { GeometryEncoding } from '../../types/type.js'
import type { ConvertedColumn, SourceColumn } from './converted-column.js'
import type { GeoArrowLayout } from './coordinates.js'

/** Converts every serialized form of geometry. The encoding is detected for each value. */
export interface GeometryRule {
  kind: 'geometry'
  /** Text only for a column that was tagged as such before files in another encoding arrived. */
  output: GeometryEncoding
  /** The layout of the files that have the column as GeoArrow coordinates. */
  geoArrow?: GeoArrowLayout
  /** The column's SRID. ISO WKB cannot store one, so a value with another SRID is rejected. */
  srid?: number
  /**
   * Whether a `geojson-members` column stores the non-geometry members. Without one, a value that has them is rejected.
   */
  membersKept?: boolean
}

const flat = new FlatGeometry()
const scanners = new ScannerSelector(flat)
const ewkbScanner = createScanner('ewkb', { flat })
const text = new TextBuffer()

/** Adds `geometry` to `output` in the encoding of `rule`. Text states the SRID only if the column has another. */
export function addFlatGeometry(geometry: FlatGeometry, rule: GeometryRule, output: ConvertedColumn): void {
  if (rule.output === 'wkb' || rule.output === 'ewkb') {
    output.addGeometry(geometry, rule.output === 'ewkb')
    return
  }
  if (rule.output === 'geojson' && (geometry.hasCurves || geometry.dimensions & M))
    throw output.createRowError('LOSSY_CONVERSION', 'has a curve or M values, which a GeoJSON column cannot hold')
  if (geometry.srid === rule.srid) geometry.srid = 0
  text.length = 0
  writeGeometryText(geometry, rule.output, text)
  output.addBytes(text.bytes, 0, text.length)
}

/**
 * Converts each value to `rule.output`. WKB is copied unless its EWKB flags must be removed, and so is an invalid value
 * unless the column is native. Blank values become null.
 */
export function convertGeometryValues(
  rule: GeometryRule,
  { leaf, column }: SourceColumn,
  output: ConvertedColumn,
): void {
  const isTextOutput = rule.output === 'wkt' || rule.output === 'geojson'
  const addWkb = (bytes: Uint8Array, start: number, end: number, hasEwkbFlags: boolean): void => {
    const needsEncoding = isTextOutput || (hasEwkbFlags && rule.output === 'wkb')
    if (needsEncoding && ewkbScanner.scan(bytes, start, end)) addFlatGeometry(flat, rule, output)
    else output.addBytes(bytes, start, end)
  }
  const { binary, hex, json } = scanners
  for (const cursor = new ByteArrayCursor(column, leaf.maxDef); cursor.next(); ) {
    if (cursor.isNull || output.isRowDeleted) {
      output.addNull(cursor.level)
      continue
    }
    const { bytes, start, end } = cursor
    const scanner = scanners.selectScanner(bytes, start, end)
    if (!scanner.scan(bytes, start, end)) {
      if (isBlank(bytes, start, end)) output.addNull(cursor.level)
      else if (output.native) throw output.createInvalidValueError(scanner.problem)
      else if (isTextOutput && !isUtf8(bytes.subarray(start, end)))
        throw output.createRowError('INVALID_GEOMETRY', `is neither valid geometry (${scanner.problem}) nor text`)
      else output.addBytes(bytes, start, end)
      continue
    }
    if (output.native && scanner.hasCurves) throw output.createInvalidValueError('it has curve or surface types')
    output.assertInRange(scanner)
    if (rule.output === 'wkb' && scanner.srid !== 0 && scanner.srid !== rule.srid)
      throw createSridError(scanner.srid, rule, output)
    const hasUnkeptMembers = scanner === json && !rule.membersKept && (json.isFeature || json.hasForeignMembers)
    if (hasUnkeptMembers && !isTextOutput) {
      throw output.createRowError(
        'LOSSY_CONVERSION',
        'has GeoJSON members besides its shape, unlike the sampled rows, and the table has no column for them',
        'Migrate the files that have such rows to a table of their own.',
      )
    }
    const isOutputEncoding = scanner === (rule.output === 'wkt' ? scanners.text : json) && !scanner.extended
    if (isTextOutput && (hasUnkeptMembers || isOutputEncoding)) output.addBytes(bytes, start, end)
    else if (scanner === binary) addWkb(bytes, start, end, scanner.extended)
    else if (scanner === hex) addWkb(hex.decoded, 0, hex.decodedLength, scanner.extended)
    else if (scanner.typeCode === 0) output.addNull(cursor.level)
    else addFlatGeometry(flat, rule, output)
  }
}

function createSridError(srid: number, rule: GeometryRule, output: ConvertedColumn): RejectedError {
  const fix = output.native
    ? buildMessage`A native column has one CRS: reproject the row, or use ${referToOption('formatVersion', 2)}.`
    : buildMessage`To keep every SRID, migrate to a new table with ${referToOption('geometry', { [output.columnName]: 'ewkb' })}.`
  return output.createRowError('CRS_MISMATCH', `has SRID ${srid}, and the column has ${rule.srid ?? 'none'}`, fix)
}

/**
 * Writes the non-geometry members of each GeoJSON value: the text of a Feature with `null` for its geometry, the whole
 * value if the geometry has foreign members, and null for a plain geometry.
 */
export function keepGeoJsonMembers({ leaf, column }: SourceColumn, output: ConvertedColumn): void {
  const { json } = scanners
  for (const cursor = new ByteArrayCursor(column, leaf.maxDef); cursor.next(); ) {
    const { bytes, start, end } = cursor
    if (cursor.isNull || !json.scan(bytes, start, end)) output.addNull(cursor.level)
    else if (json.hasForeignMembers) output.addBytes(bytes, start, end)
    else if (json.isFeature) output.addSpliced(bytes, start, end, json.geometryStart, json.geometryEnd, NULL)
    else output.addNull(cursor.level)
  }
}
