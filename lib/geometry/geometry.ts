import { RejectedError } from '../common/errors.js'
import type { FlatGeometry } from './flat-geometry.js'
import { MAX_NESTING } from './scanner.js'
import { inferDimensions } from './text-scanner.js'
import {
  COLLECTION,
  DIMENSION_NAMES,
  getOrdinateCount,
  LINE_STRING,
  M,
  MULTI,
  POINT,
  POLYGON,
  TYPE_NAMES,
  Z,
} from './type-code.js'

/** x and y, then z and m where present. An empty point has no numbers. */
export type Position = number[]

export type Shape =
  | { type: 'Point'; coordinates: Position }
  | { type: 'LineString' | 'MultiPoint'; coordinates: Position[] }
  | { type: 'Polygon' | 'MultiLineString'; coordinates: Position[][] }
  | { type: 'MultiPolygon'; coordinates: Position[][][] }
  | { type: 'GeometryCollection'; geometries: Shape[] }

/** A GeoJSON geometry, with two additional members that GeoJSON lacks. */
export type Geometry = Shape & {
  srid?: number
  /** Set only if the positions do not imply it: when there is an M, or no position. */
  dimensions?: 'Z' | 'M' | 'ZM'
}

export function toGeometry(flat: FlatGeometry): Geometry {
  const { shape, ordinates, dimensions } = flat
  let index = 0
  let ordinate = 0
  let positionCount = 0

  const convertPosition = (): Position => {
    const offset = ordinate
    ordinate += 4
    positionCount++
    const result = [ordinates[offset], ordinates[offset + 1]]
    if (dimensions & Z) result.push(ordinates[offset + 2])
    if (dimensions & M) result.push(ordinates[offset + 3])
    return result
  }
  const readList = <T>(readItem: () => T): T[] => {
    const items: T[] = []
    for (let count = shape[index++]; count > 0; count--) items.push(readItem())
    return items
  }
  const readPath = (): Position[] => readList(convertPosition)
  const convertCoordinates = (type: number): unknown[] => {
    if (type === LINE_STRING) return readPath()
    if (type === POLYGON) return readList(readPath)
    if (type !== POINT) return readList(() => convertCoordinates(shape[index++]))
    if (!flat.isEmptyVertex(ordinate)) return convertPosition()
    ordinate += 4
    return []
  }
  const convertShape = (): Shape => {
    const type = shape[index++]
    if (type === COLLECTION) return { type: 'GeometryCollection', geometries: readList(convertShape) }
    return { type: TYPE_NAMES[type - 1], coordinates: convertCoordinates(type) } as Shape
  }

  const geometry: Geometry = convertShape()
  if (flat.srid !== 0) geometry.srid = flat.srid
  if (dimensions & M || (dimensions !== 0 && positionCount === 0)) {
    geometry.dimensions = DIMENSION_NAMES[dimensions as 1 | 2 | 3]
  }
  return geometry
}

export function createInvalidGeometryError(problem: string): RejectedError {
  return new RejectedError('INVALID_GEOMETRY', `Not a valid geometry: ${problem}.`)
}

/** Fills `flat` from `geometry`, which is untrusted input. Throws `RejectedError` if its structure is invalid. */
export function fromGeometry(geometry: Geometry, flat: FlatGeometry): void {
  flat.clear()
  const declaredDimensions = DIMENSION_NAMES.indexOf(geometry?.dimensions ?? '')
  if (declaredDimensions < 0) throw createInvalidGeometryError('its dimensions are not Z, M or ZM')
  flat.dimensions = declaredDimensions
  flat.srid = geometry?.srid ?? 0
  if ((flat.srid | 0) !== flat.srid || flat.srid < 0)
    throw createInvalidGeometryError('its SRID is not a non-negative integer')

  const convertPosition = (value: unknown): void => {
    if (!Array.isArray(value) || value.length < 2 || value.length > 4 || !value.every(isNumber)) {
      throw createInvalidGeometryError('a position is not two to four numbers')
    }
    if (declaredDimensions !== 0 && value.length !== getOrdinateCount(declaredDimensions))
      throw createInvalidGeometryError('its dimensions differ')
    const dimensions = declaredDimensions || inferDimensions(value.length)
    flat.dimensions |= dimensions
    const z = dimensions & Z ? value[2] : Number.NaN
    flat.addVertex(value[0], value[1], z, dimensions & M ? value[value.length - 1] : Number.NaN)
  }
  const convertList = (items: unknown, visitItem: (item: unknown) => void): void => {
    if (!Array.isArray(items)) throw createInvalidGeometryError('its coordinates are not nested as its type needs')
    flat.appendShapeValue(items.length)
    for (const item of items) visitItem(item)
  }
  const convertCoordinates = (type: number, value: unknown): void => {
    flat.appendShapeValue(type)
    if (type === LINE_STRING) convertList(value, convertPosition)
    else if (type === POLYGON) convertList(value, (ring) => convertList(ring, convertPosition))
    else if (type !== POINT) convertList(value, (item) => convertCoordinates(type - MULTI, item))
    else if (Array.isArray(value) && value.length === 0) flat.addEmptyVertex()
    else convertPosition(value)
  }
  const convertShape = (value: Shape, depth: number): void => {
    const type = TYPE_NAMES.indexOf(value?.type) + 1
    if (type === 0) throw createInvalidGeometryError('its "type" is not a geometry type')
    if (value.type !== 'GeometryCollection') {
      convertCoordinates(type, value.coordinates)
      return
    }
    if (depth === MAX_NESTING) throw createInvalidGeometryError(`it is nested more than ${MAX_NESTING} deep`)
    flat.appendShapeValue(type)
    convertList(value.geometries, (member) => convertShape(member as Shape, depth + 1))
  }
  convertShape(geometry, 0)
}

function isNumber(value: unknown): boolean {
  return typeof value === 'number'
}
