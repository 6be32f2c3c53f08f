import { RejectedError } from '../common/errors.js'
import { KiB } from '../common/units.js'
import type { BinaryEncoding, GeometryEncoding } from '../types/type.js'
import { FlatGeometry } from './flat-geometry.js'
import { createInvalidGeometryError, fromGeometry, type Geometry, type Shape, toGeometry } from './geometry.js'
import { createScanner, type GeometryScanner, type ValueFormat } from './scan.js'
import { GeoJsonWriter, StringSink, WktWriter } from './text-writer.js'
import { M } from './type-code.js'
import { computeMaxWkbSize, writeWkb } from './wkb-writer.js'

export type { Geometry, Position, Shape } from './geometry.js'

type TextEncoding = Exclude<GeometryEncoding, BinaryEncoding>

const flat = new FlatGeometry()
const scanners: Partial<Record<ValueFormat, GeometryScanner>> = {}

/** Reused for each geometry that fits, since allocating an `ArrayBuffer` costs more than encoding a small geometry. */
const sharedWkb = createWkbBuffer(64 * KiB)

function createWkbBuffer(size: number): { bytes: Uint8Array; view: DataView } {
  const bytes = new Uint8Array(size)
  return { bytes, view: new DataView(bytes.buffer) }
}

/** `length` limits the bytes of `value` that are read. */
function scanIntoFlat(value: Uint8Array | string, format: ValueFormat, length?: number): void {
  scanners[format] ??= createScanner(format, { flat })
  const scanner = scanners[format]
  const bytes = typeof value === 'string' ? Buffer.from(value) : value
  if (!scanner.scan(bytes, 0, length ?? bytes.length)) throw createInvalidGeometryError(scanner.problem)
  if (scanner.typeCode === 0) throw createInvalidGeometryError('it is a Feature whose geometry is null')
}

/** Decodes `value`. Throws `RejectedError` if it is invalid in `format`, or has a curve type. */
export function decodeGeometry(value: Uint8Array | string, format: ValueFormat): Geometry {
  scanIntoFlat(value, format)
  if (flat.hasCurves) {
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      'The geometry has a curve or surface type, expected one of the seven linear types.',
    )
  }
  return toGeometry(flat)
}

/**
 * Encodes `geometry`. Throws `RejectedError` if it is invalid, or if `encoding` is GeoJSON and cannot represent its
 * ordinates. Only `ewkb` stores the SRID; with the others, the caller must check it against the column's CRS.
 */
export function encodeGeometry(geometry: Geometry, encoding: BinaryEncoding): Uint8Array
export function encodeGeometry(geometry: Geometry, encoding: TextEncoding): string
export function encodeGeometry(geometry: Geometry, encoding: GeometryEncoding): Uint8Array | string
export function encodeGeometry(geometry: Geometry, encoding: GeometryEncoding): Uint8Array | string {
  fromGeometry(geometry, flat)
  const { bytes, length } = encodeFlatAsWkb(encoding === 'ewkb')
  // Validation is implemented only in the scanner.
  scanIntoFlat(bytes, 'ewkb', length)
  if (encoding === 'wkb' || encoding === 'ewkb') return bytes.slice(0, length)
  const sink = new StringSink()
  ;new (encoding === 'wkt' ? WktWriter : GeoJsonWriter)(flat, sink).write()
  if (encoding === 'geojson' && (flat.dimensions & M || sink.text.includes('null'))) {
    throw new RejectedError('LOSSY_CONVERSION', 'GeoJSON cannot represent M, or a coordinate that is NaN or infinite.')
  }
  return sink.text
}

/** Converts `value` from `format` to ISO WKB or EWKB, without creating a `Geometry`. */
export function transcodeToWkb(value: Uint8Array | string, format: ValueFormat, encoding: BinaryEncoding): Uint8Array {
  scanIntoFlat(value, format)
  const { bytes, length } = encodeFlatAsWkb(encoding === 'ewkb')
  return bytes.slice(0, length)
}

/** Returns `geometry` as RFC 7946 defines it, without the SRID and M. */
export function toGeoJson(geometry: Geometry): Shape {
  fromGeometry(geometry, flat)
  flat.srid = 0
  flat.dimensions &= ~M
  const { dimensions: _dimensions, ...shape } = toGeometry(flat)
  return shape
}

/** Returns a buffer that starts with the WKB of `flat`, until the next call. */
function encodeFlatAsWkb(extended: boolean): { bytes: Uint8Array; length: number } {
  const maxSize = computeMaxWkbSize(flat)
  const { bytes, view } = maxSize <= sharedWkb.bytes.length ? sharedWkb : createWkbBuffer(maxSize)
  return { bytes, length: writeWkb(flat, extended, view, 0) }
}
