import { isBlank } from './blank.js'
import type { BoundingBox } from './bounding-box.js'
import { Linearizer, PREDICATE_SEGMENTS } from './curves.js'
import { FlatGeometry } from './flat-geometry.js'
import type { Orientation } from './geography.js'
import { widenForCurvedEdges } from './spherical.js'

export const MAX_NESTING = 64

/** Returned by a read method, in place of the next offset, if the value is invalid. */
export const FAILED = -1

const LARGEST_FLOAT = 3.4028234663852886e38
const NO_BYTES = new Uint8Array(0)
const NO_VIEW = new DataView(NO_BYTES.buffer)

/** Receives a value with curves if the scanner has no `flat` of its own. */
const curveBuffer = new FlatGeometry()
/** One segment per quadrant leaves just the extremes of each arc. */
const planarLinearizer = new Linearizer(1)
const sphericalLinearizer = new Linearizer(PREDICATE_SEGMENTS)

export interface ScannerOptions {
  /** Receives each geometry that is scanned. */
  flat?: FlatGeometry
  /** Any value but `planar` makes the bounding box contain the curved edges, and requires `flat`. */
  edges?: string
  orientation?: Orientation
  /** Chooses a second scanner for a value that is not valid in this one's format. */
  fallback?: { selectScanner(bytes: Uint8Array, start: number, end: number): GeometryScanner }
}

/**
 * Validates one value at a time and computes its bounding box directly from the bytes, without allocating.
 * The fields describe the last value scanned.
 *
 * Valid means that all bytes are used, a line has two vertices, a ring is closed, and a curve is continuous.
 */
export abstract class GeometryScanner implements BoundingBox {
  /** NaN if the value is empty or invalid. Never infinite. */
  xmin = Number.NaN
  ymin = Number.NaN
  xmax = Number.NaN
  ymax = Number.NaN
  /** The ISO code, such as 1003 for a polygon with Z. */
  typeCode = 0
  /** 0 when the value states none. */
  srid = 0
  /** The value has an EWKB flag, or EWKT's `SRID=` prefix. */
  extended = false
  /** The value is, or contains, one of the ISO curve and surface types. */
  hasCurves = false
  /** The value was read by the `fallback`. */
  isOtherEncoding = false
  /** The value is blank, which a scanner with a `fallback` accepts as a missing geometry of type code 0. */
  isBlank = false
  /** Why the last invalid value is invalid. */
  problem = ''

  protected bytes: Uint8Array = NO_BYTES
  protected view: DataView = NO_VIEW
  protected end = 0
  protected dimensions = 0
  protected flat: FlatGeometry | undefined
  private readonly edges: string
  private readonly orientation: Orientation | undefined
  private readonly hasCurvedEdges: boolean
  private readonly fallback: ScannerOptions['fallback']

  constructor({ flat, edges = 'planar', orientation, fallback }: ScannerOptions = {}) {
    this.fallback = fallback
    this.flat = flat
    this.edges = edges
    this.orientation = orientation
    this.hasCurvedEdges = edges !== 'planar'
  }

  /** Returns whether `bytes[start..end]` is valid. It is fastest when successive calls pass the same array. */
  scan(bytes: Uint8Array, start: number, end: number): boolean {
    if (bytes !== this.bytes) {
      this.bytes = bytes
      this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength)
    }
    this.end = end
    this.xmin = this.ymin = Number.POSITIVE_INFINITY
    this.xmax = this.ymax = Number.NEGATIVE_INFINITY
    this.typeCode = this.srid = this.dimensions = 0
    this.extended = this.hasCurves = this.isOtherEncoding = this.isBlank = false
    const { flat } = this
    if (flat !== undefined) flat.clear()

    const stop = this.readValue(start)
    if (stop !== end) {
      if (stop !== FAILED) this.fail('more follows the geometry')
      this.clearBounds()
      return this.scanWithFallback(start)
    }
    const linear = this.hasCurves ? this.measureCurves(start) : flat
    if (this.hasCurves && linear === undefined) return false
    this.typeCode += 1000 * this.dimensions
    if (!Number.isFinite(this.xmax - this.xmin + (this.ymax - this.ymin))) this.normalizeBounds()
    if (flat !== undefined) {
      flat.dimensions = this.dimensions
      flat.srid = this.srid
      if (this.hasCurvedEdges && linear && !Number.isNaN(this.xmin))
        widenForCurvedEdges(this, linear, this.edges, this.orientation)
    }
    return true
  }

  /** Reads a whole value, sets `typeCode` to its type (1 to 17), and returns the offset after it. */
  protected abstract readValue(start: number): number

  protected fail(problem: string): number {
    this.problem = problem
    return FAILED
  }

  protected failTooDeep(): number {
    return this.fail(`it is nested more than ${MAX_NESTING} deep`)
  }

  /** Expands the bounding box to contain `x` and `y`. NaN fails every comparison, and so is ignored. */
  protected includePoint(x: number, y: number): void {
    if (x < this.xmin) this.xmin = x
    if (x > this.xmax) this.xmax = x
    if (y < this.ymin) this.ymin = y
    if (y > this.ymax) this.ymax = y
  }

  /** Returns `next` if a line or ring of `vertexCount` vertices is valid, and otherwise `FAILED`. */
  protected checkPath(vertexCount: number, isRing: boolean, isClosed: boolean, next: number): number {
    if (vertexCount === 0) return next
    if (!isRing) return vertexCount > 1 ? next : this.fail('a line has only one vertex')
    if (vertexCount < 3) return this.fail('a ring has fewer than three vertices')
    return isClosed ? next : this.fail('a ring is not closed')
  }

  /** Expands the bounding box by the arcs of the value at `start`. Returns its linear form, or undefined if invalid. */
  private measureCurves(start: number): FlatGeometry | undefined {
    const { flat = curveBuffer } = this
    if (this.flat === undefined) {
      flat.clear()
      this.flat = flat
      this.readValue(start)
      this.flat = undefined
    }
    flat.hasCurves = true
    const linearizer = this.hasCurvedEdges ? sphericalLinearizer : planarLinearizer
    const linear = linearizer.linearize(flat)
    if (linearizer.problem) {
      this.fail(linearizer.problem)
      this.clearBounds()
      return undefined
    }
    const { ordinates, vertexCount } = linear
    for (let offset = 0; offset < 4 * vertexCount; offset += 4)
      this.includePoint(ordinates[offset], ordinates[offset + 1])
    return linear
  }

  /** Returns whether the value at `start` is blank or valid in another encoding, whose results it copies. */
  private scanWithFallback(start: number): boolean {
    const { bytes, end } = this
    if (this.fallback === undefined) return false
    this.isBlank = isBlank(bytes, start, end)
    if (this.isBlank) return true
    const other = this.fallback.selectScanner(bytes, start, end)
    const isValid = other.scan(bytes, start, end)
    // Releases the page, because `other` may never scan again.
    other.bytes = NO_BYTES
    other.view = NO_VIEW
    if (!isValid || other.typeCode === 0) {
      if (isValid) this.problem = 'it is a Feature whose geometry is null'
      else if (other.typeCode !== 0) this.problem = other.problem
      return false
    }
    this.xmin = other.xmin
    this.ymin = other.ymin
    this.xmax = other.xmax
    this.ymax = other.ymax
    this.typeCode = other.typeCode
    this.srid = other.srid
    this.extended = other.extended
    this.hasCurves = other.hasCurves
    this.isOtherEncoding = true
    return true
  }

  private clearBounds(): void {
    this.xmin = this.ymin = this.xmax = this.ymax = Number.NaN
  }

  /** Sets empty bounds to NaN, and clamps infinite ones, which failed reprojections leave and JSON cannot represent. */
  private normalizeBounds(): void {
    if (this.xmin > this.xmax || this.ymin > this.ymax) {
      this.clearBounds()
      return
    }
    const clampToFinite = (value: number): number => (Number.isFinite(value) ? value : Math.sign(value) * LARGEST_FLOAT)
    const [xmin, ymin, xmax, ymax] = [this.xmin, this.ymin, this.xmax, this.ymax].map(clampToFinite)
    this.xmin = Math.min(xmin, xmax)
    this.xmax = Math.max(xmin, xmax)
    this.ymin = Math.min(ymin, ymax)
    this.ymax = Math.max(ymin, ymax)
  }
}
