import ArrayList from 'jsts/java/util/ArrayList.js'
import IndexedPointInAreaLocator from 'jsts/org/locationtech/jts/algorithm/locate/IndexedPointInAreaLocator.js'
import PointLocation from 'jsts/org/locationtech/jts/algorithm/PointLocation.js'
import Coordinate from 'jsts/org/locationtech/jts/geom/Coordinate.js'
import Envelope from 'jsts/org/locationtech/jts/geom/Envelope.js'
import GeometryFactory from 'jsts/org/locationtech/jts/geom/GeometryFactory.js'
import Location from 'jsts/org/locationtech/jts/geom/Location.js'
import type Polygon from 'jsts/org/locationtech/jts/geom/Polygon.js'
import STRtree from 'jsts/org/locationtech/jts/index/strtree/STRtree.js'
import BasicSegmentString from 'jsts/org/locationtech/jts/noding/BasicSegmentString.js'
import FastSegmentSetIntersectionFinder from 'jsts/org/locationtech/jts/noding/FastSegmentSetIntersectionFinder.js'
import type { BoundingBox } from '../bounding-box.js'
import { POINT, POLYGON } from '../type-code.js'
import { computePathBbox, type Part, type Path } from './parts.js'

const toJtsEnvelope = (bbox: BoundingBox): Envelope => new Envelope(bbox.xmin, bbox.xmax, bbox.ymin, bbox.ymax)

/**
 * Converts `path`. A point becomes a zero-length segment, and a ring is padded to the four vertices that JTS requires.
 */
export function toJtsCoordinates(path: Path, type: number): Coordinate[] {
  const coordinates: Coordinate[] = []
  for (let offset = 0; offset < path.length; offset += 2)
    coordinates.push(new Coordinate(path[offset], path[offset + 1]))
  const [first] = coordinates
  if (type === POLYGON) while (coordinates.length < 4 || !first.equals2D(coordinates.at(-1))) coordinates.push(first)
  return coordinates.length === 1 ? [first, first] : coordinates
}

export function toJtsPolygon(rings: Coordinate[][]): Polygon {
  const factory = new GeometryFactory()
  const [shell, ...holes] = rings.map((ring) => factory.createLinearRing(ring))
  return factory.createPolygon(shell, holes)
}

function isInPolygon(vertex: Coordinate, rings: Coordinate[][]): boolean {
  const isInRing = (ring: Coordinate[]): boolean => PointLocation.isInRing(vertex, ring)
  return isInRing(rings[0]) && !rings.slice(1).some(isInRing)
}

function toJtsSegments(paths: Coordinate[][]): ArrayList {
  const segments = new ArrayList(undefined)
  for (const path of paths) segments.add(new BasicSegmentString(path, null))
  return segments
}

/**
 * One part of a query window, with JTS indexes. It follows JTS's prepared geometries, whose classes cannot be
 * constructed in jsts.
 */
class IndexedPart {
  private readonly paths: Coordinate[][]
  private readonly interior: IndexedPointInAreaLocator | undefined
  private edges: FastSegmentSetIntersectionFinder | undefined

  constructor(
    { type, paths }: Part,
    readonly index: number,
  ) {
    this.paths = paths.map((path) => toJtsCoordinates(path, type))
    if (type === POLYGON) this.interior = new IndexedPointInAreaLocator(toJtsPolygon(this.paths))
  }

  /**
   * Tests a connected shape. Unless their edges intersect, two shapes intersect only if one contains a vertex of the
   * other.
   */
  intersects(type: number, paths: Coordinate[][]): boolean {
    if (this.interior) {
      if (this.interior.locate(paths[0][0]) !== Location.EXTERIOR) return true
      if (type === POINT) return false
    }
    return this.intersectsEdges(paths) || (type === POLYGON && isInPolygon(this.paths[0][0], paths))
  }

  containsProperly(type: number, paths: Coordinate[][]): boolean {
    if (this.interior?.locate(paths[0][0]) !== Location.INTERIOR) return false
    if (type === POINT) return true
    const enclosesRing = type === POLYGON && this.paths.some(([vertex]) => isInPolygon(vertex, paths))
    return !enclosesRing && !this.intersectsEdges(paths)
  }

  private intersectsEdges(paths: Coordinate[][]): boolean {
    this.edges ??= new FastSegmentSetIntersectionFinder(toJtsSegments(this.paths))
    return this.edges.intersects(toJtsSegments(paths))
  }
}

/** The parts of a query window, indexed for exact intersection tests. */
export class ExactShape {
  private readonly partIndex = new STRtree()

  constructor(parts: Part[]) {
    for (const [index, part] of parts.entries())
      this.partIndex.insert(toJtsEnvelope(computePathBbox(part.paths[0])), new IndexedPart(part, index))
  }

  /** Returns whether `bbox` intersects the bounding box of any part. */
  intersectsPartBbox(bbox: BoundingBox): boolean {
    return this.findParts(bbox).length > 0
  }

  intersects({ type, paths }: Part): boolean {
    const candidates = this.findParts(computePathBbox(paths[0]))
    if (candidates.length === 0) return false
    const coordinates = paths.map((path) => toJtsCoordinates(path, type))
    return candidates.some((candidate) => candidate.intersects(type, coordinates))
  }

  /** Returns the indexes, in ascending order, of the parts that intersect `part`. */
  listIntersectingParts({ type, paths }: Part): number[] {
    const coordinates = paths.map((path) => toJtsCoordinates(path, type))
    return this.findParts(computePathBbox(paths[0]))
      .flatMap((candidate) => (candidate.intersects(type, coordinates) ? [candidate.index] : []))
      .sort((a, b) => a - b)
  }

  /** Returns whether `part` lies in one of the polygons without touching its boundary. */
  containsProperly({ type, paths }: Part): boolean {
    const coordinates = paths.map((path) => toJtsCoordinates(path, type))
    return this.findParts(computePathBbox(paths[0])).some((candidate) => candidate.containsProperly(type, coordinates))
  }

  private findParts(bbox: BoundingBox): IndexedPart[] {
    return (this.partIndex.query(toJtsEnvelope(bbox)) as ArrayList).toArray()
  }
}
