import { FlatGeometry } from './flat-geometry.js'
import {
  CIRCULAR_STRING,
  COMPOUND_CURVE,
  CURVE_POLYGON,
  isPathType,
  isRingListType,
  LINE_STRING,
  LINEAR_TYPES,
  PART_TYPES,
  POINT,
} from './type-code.js'

/** Segments per quarter circle for predicates. A chord is then within 4e-7 of the radius from its arc. */
export const PREDICATE_SEGMENTS = 900
/** Segments per quarter circle for formats without curve types. It is the default of PostGIS's ST_CurveToLine. */
export const EXPORT_SEGMENTS = 32
/** Below this sine of their angle, three points are collinear: the center would have a larger error than the chord. */
const COLLINEAR_SINE = 1e-8
const FULL_TURN = 2 * Math.PI

interface Circle {
  x: number
  y: number
  radius: number
  /** 1 for counterclockwise, -1 for clockwise. */
  direction: number
}

/** Returns the circle through the three vertices at `offset` of `ordinates`, or undefined if they are collinear. */
function computeCircle(ordinates: Float64Array, offset: number): Circle | undefined {
  const [x, y] = [ordinates[offset], ordinates[offset + 1]]
  const [middleX, middleY] = [ordinates[offset + 4] - x, ordinates[offset + 5] - y]
  const [endX, endY] = [ordinates[offset + 8] - x, ordinates[offset + 9] - y]
  const [middleLength, endLength] = [Math.hypot(middleX, middleY), Math.hypot(endX, endY)]
  const cross = middleX * endY - middleY * endX
  // An arc that ends at its start is a full circle, with the middle vertex opposite.
  const isFull = endLength === 0
  if (!isFull && !(Math.abs(cross) > COLLINEAR_SINE * middleLength * endLength)) return undefined
  const [middleSquare, endSquare] = [middleX ** 2 + middleY ** 2, endX ** 2 + endY ** 2]
  const centerX = isFull ? middleX / 2 : (endY * middleSquare - middleY * endSquare) / (2 * cross)
  const centerY = isFull ? middleY / 2 : (middleX * endSquare - endX * middleSquare) / (2 * cross)
  const radius = Math.hypot(centerX, centerY)
  if (!(radius > 0 && Number.isFinite(radius))) return undefined
  return { x: x + centerX, y: y + centerY, radius, direction: cross < 0 ? -1 : 1 }
}

/**
 * Replaces curve and surface types with the linear types 1 to 7. Arcs keep their own vertices, and gain one at each
 * multiple of the step angle. Those include the minimum and maximum on both axes, so the bounding box is that of the arcs.
 */
export class Linearizer {
  /** Why the last geometry is invalid, or undefined if it is valid. */
  problem: string | undefined
  private readonly output = new FlatGeometry()
  private readonly stepAngle: number
  private input = this.output
  private shapeIndex = 0
  private offset = 0

  constructor(segmentsPerQuadrant: number) {
    this.stepAngle = Math.PI / 2 / segmentsPerQuadrant
  }

  /** Returns `input` itself if it has no curves, and otherwise a geometry that the next call overwrites. */
  linearize(input: FlatGeometry): FlatGeometry {
    this.problem = undefined
    if (!input.hasCurves) return input
    const { output } = this
    this.input = input
    this.shapeIndex = this.offset = 0
    output.clear()
    output.dimensions = input.dimensions
    output.srid = input.srid
    this.addGeometry(this.readShape())
    return output
  }

  private readShape(): number {
    return this.input.shape[this.shapeIndex++]
  }

  private readPartType(parentType: number): number {
    const type = this.readShape()
    if (PART_TYPES[parentType]?.includes(type) === false) this.problem ??= 'a part has the wrong type'
    return type
  }

  private addGeometry(type: number): void {
    const { output } = this
    output.appendShapeValue(LINEAR_TYPES[type] ?? type)
    if (type === POINT) this.copyVertex()
    else if (isPathType(type) || type === COMPOUND_CURVE) this.addPath(type, false)
    else {
      const count = this.readShape()
      output.appendShapeValue(count)
      // After a part of the wrong type, the rest of `shape` cannot be interpreted.
      for (let index = 0; index < count && !this.problem; index++) {
        const partType = isRingListType(type) ? LINE_STRING : this.readPartType(type)
        if (this.problem) return
        if (isRingListType(type) || type === CURVE_POLYGON) this.addPath(partType, true)
        else this.addGeometry(partType)
      }
    }
  }

  private addPath(type: number, isRing: boolean): void {
    const { output } = this
    const firstVertex = output.vertexCount
    const countIndex = output.appendShapeValue(0)
    const isCompound = type === COMPOUND_CURVE
    for (let remaining = isCompound ? this.readShape() : 1; remaining > 0; remaining--) {
      const sectionType = isCompound ? this.readPartType(type) : type
      if (this.problem) return
      this.addSection(sectionType, output.vertexCount > firstVertex)
    }
    const count = output.vertexCount - firstVertex
    output.shape[countIndex] = count
    if (!isRing || count === 0) return
    if (count < 3) this.problem ??= 'a ring has fewer than three vertices'
    if (!this.endsAt(output.ordinates, 4 * firstVertex)) this.problem ??= 'a ring is not closed'
  }

  /** Adds a line or circular string. With `isContinuation`, its first vertex is the last one of the output. */
  private addSection(type: number, isContinuation: boolean): void {
    const { ordinates } = this.input
    const count = this.readShape()
    if (count === 0) return
    const isCircular = type === CIRCULAR_STRING
    if (isCircular && count % 2 === 0) this.problem ??= 'a circular string has an even number of vertices'
    if (isContinuation && !this.endsAt(ordinates, this.offset)) this.problem ??= 'a compound curve has a gap'
    if (isContinuation) this.offset += 4
    else this.copyVertex()
    let circle: Circle | undefined
    for (let index = 1; index < count && !this.problem; index++) {
      if (isCircular && index % 2 === 1) circle = computeCircle(ordinates, this.offset - 4)
      if (circle) this.addArcInterior(circle)
      this.copyVertex()
    }
  }

  /** Adds the vertices of `circle` that lie strictly between the previous input vertex and the next. */
  private addArcInterior({ x, y, radius, direction }: Circle): void {
    const { offset, stepAngle } = this
    const { ordinates } = this.input
    // Angles are measured in the arc's direction, so that they always increase.
    const getAngle = (vertex: number): number =>
      direction * Math.atan2(ordinates[vertex + 1] - y, ordinates[vertex] - x)
    const start = getAngle(offset - 4)
    const sweep = (getAngle(offset) - start + FULL_TURN) % FULL_TURN
    const margin = 1e-12
    for (let step = Math.ceil((start + margin) / stepAngle); step * stepAngle < start + sweep - margin; step++) {
      const angle = step * stepAngle
      const interpolate = (index: number): number =>
        ordinates[index - 4] + ((ordinates[index] - ordinates[index - 4]) * (angle - start)) / sweep
      const [dx, dy] = [radius * Math.cos(angle), direction * radius * Math.sin(angle)]
      this.output.addVertex(x + dx, y + dy, interpolate(offset + 2), interpolate(offset + 3))
    }
  }

  private endsAt(ordinates: Float64Array, offset: number): boolean {
    const { output } = this
    const last = 4 * (output.vertexCount - 1)
    return output.ordinates[last] === ordinates[offset] && output.ordinates[last + 1] === ordinates[offset + 1]
  }

  private copyVertex(): void {
    const { offset } = this
    const { ordinates } = this.input
    this.output.addVertex(ordinates[offset], ordinates[offset + 1], ordinates[offset + 2], ordinates[offset + 3])
    this.offset += 4
  }
}
