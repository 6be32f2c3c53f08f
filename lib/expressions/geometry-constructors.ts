import { getErrorMessage, RejectedError } from '../common/errors.js'
import { decodeGeometry, encodeGeometry, type Geometry } from '../geometry/codec.js'
import type { ValueFormat } from '../geometry/scan.js'
import type { TokenReader } from './tokenizer.js'
import type { ColumnReference, GeometryLiteral } from './tree.js'
import { assertOperandCount, type Operand, toNumber, toText } from './value-grammar.js'

type CallOperand = Extract<Operand, { form: 'call' }>

/** A geometry, with its source text if that is GeoJSON, whose CRS is not stated by an SRID. */
interface ConstructedGeometry {
  geometry: Geometry
  geoJson?: string
}

const WGS84_SRID = 4326
const GEOGRAPHY_CONSTRUCTOR = /^(ST_)?GEOG/
/** Matches the functions that parse text or bytes, such as `ST_GeomFromText` and `ST_GeogFromWKB`, and the casts. */
const PARSING_CONSTRUCTOR =
  /^(?:GEOMETRY|GEOGRAPHY|ST_(?:GEOM|GEOG|GEOMETRY|GEOGRAPHY)FROM(?:TEXT|E?WKT|(?:HEX)?E?WKB|BINARY|GEOJSON))$/

/** By name, the least and the greatest number of coordinates of a constructor. An SRID may follow them. */
const COORDINATE_COUNTS: Record<string, [number, number] | undefined> = {
  ST_POINT: [2, 2],
  ST_POINTZ: [3, 3],
  ST_MAKEPOINT: [2, 4],
  ST_MAKEENVELOPE: [4, 4],
  ST_POLYGONFROMENVELOPE: [4, 4],
}

/** Returns whether `operand` is a call of a geometry constructor, or a cast to a geometry type. */
export function isGeometryConstructor(operand: Operand): boolean {
  if (operand.form !== 'call') return false
  return operand.name === 'ST_SETSRID' || operand.name in COORDINATE_COUNTS || PARSING_CONSTRUCTOR.test(operand.name)
}

/** Returns whether `operand` has the type `geography`, whose distances are in meters. */
export function isGeography(operand: Operand): boolean {
  return operand.form === 'call' && GEOGRAPHY_CONSTRUCTOR.test(operand.name)
}

/** Returns the column that `operand` names, on its own, cast or decoded, as in `ST_GeomFromWKB(geom)`. */
export function findGeometryColumn(operand: Operand): ColumnReference | undefined {
  // In Spark, text may be in double quotes.
  if (operand.form !== 'call') return /^".*[({]/s.test(operand.token.text) ? undefined : operand.column
  const isDecoding = PARSING_CONSTRUCTOR.test(operand.name) && operand.operands.length === 1
  return isDecoding ? findGeometryColumn(operand.operands[0]) : undefined
}

function decodeConstant(reader: TokenReader, operand: Operand): ConstructedGeometry {
  const text = (operand.form === 'binary' ? operand.text : toText(reader, operand)).trim()
  const format: ValueFormat = text.startsWith('{') ? 'geojson' : /^(0|\\x)/.test(text) ? 'hex-wkb' : 'ewkt'
  try {
    return { geometry: decodeGeometry(text, format), geoJson: format === 'geojson' ? text : undefined }
  } catch (error) {
    if (!(error instanceof RejectedError)) throw error
    throw reader.createExpectedError('WKT, GeoJSON or hex WKB', operand.token, getErrorMessage(error))
  }
}

function buildFromCoordinates(name: string, coordinates: number[]): Geometry {
  if (!name.endsWith('ENVELOPE')) return { type: 'Point', coordinates }
  const [xmin, ymin, xmax, ymax] = coordinates
  const ring = [
    [xmin, ymin],
    [xmin, ymax],
    [xmax, ymax],
    [xmax, ymin],
    [xmin, ymin],
  ]
  return { type: 'Polygon', coordinates: [ring] }
}

function setSrid(reader: TokenReader, value: ConstructedGeometry, operand?: Operand): ConstructedGeometry {
  if (!operand) return value
  const srid = toNumber(reader, operand)
  if (!Number.isInteger(srid) || srid < 0 || srid >= 2 ** 31) throw reader.createExpectedError('an SRID', operand.token)
  return { geometry: { ...value.geometry, srid } }
}

function evaluateConstructor(reader: TokenReader, call: CallOperand): ConstructedGeometry {
  const { name, operands } = call
  const counts = COORDINATE_COUNTS[name]
  if (counts) {
    const [min, max] = counts
    assertOperandCount(reader, call, min, min === max ? max + 1 : max)
    const coordinates = operands.slice(0, max).map((operand) => toNumber(reader, operand))
    return setSrid(reader, { geometry: buildFromCoordinates(name, coordinates) }, operands[max])
  }
  assertOperandCount(reader, call, name === 'ST_SETSRID' ? 2 : 1, 2)
  const value = setSrid(reader, evaluateGeometry(reader, operands[0]), operands[1])
  const needsSrid = isGeography(call) && !value.geometry.srid && !value.geoJson
  return needsSrid ? { geometry: { ...value.geometry, srid: WGS84_SRID } } : value
}

function evaluateGeometry(reader: TokenReader, operand: Operand): ConstructedGeometry {
  if (operand.form !== 'call') return decodeConstant(reader, operand)
  if (isGeometryConstructor(operand)) return evaluateConstructor(reader, operand)
  throw reader.createExpectedError(
    'a geometry constructor',
    operand.token,
    'Use ST_Point, ST_MakeEnvelope, ST_GeomFromText, ST_GeomFromWKB, ST_GeomFromGeoJSON or ST_SetSRID.',
  )
}

/** Returns the geometry that `operand` constructs or, if it is text, holds. Throws if it is not valid. */
export function toGeometryLiteral(reader: TokenReader, operand: Operand): GeometryLiteral {
  const { geometry, geoJson } = evaluateGeometry(reader, operand)
  return { text: geoJson ?? `${geometry.srid ? `SRID=${geometry.srid};` : ''}${encodeGeometry(geometry, 'wkt')}` }
}
