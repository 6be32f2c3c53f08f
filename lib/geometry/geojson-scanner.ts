import { readDecimal } from './decimal.js'
import { CLOSE_ARRAY, CLOSE_OBJECT, JsonScanner, NULL, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './json-scanner.js'
import { readPlainPath } from './plain-path.js'
import { FAILED, MAX_NESTING } from './scanner.js'
import { COMMA, encodeAscii, inferDimensions } from './text-scanner.js'
import { COLLECTION, POINT, TYPE_NAMES } from './type-code.js'

const encodeQuoted = (name: string): Uint8Array => encodeAscii(`"${name}"`)

// Indexes into MEMBERS.
const TYPE = 0
const COORDINATES = 1
const GEOMETRIES = 2
const GEOMETRY = 3
const CRS = 4
const BBOX = 5
const MEMBERS = ['type', 'coordinates', 'geometries', 'geometry', 'crs', 'bbox'].map(encodeQuoted)

const FEATURE = COLLECTION + 1
const TYPES = [...TYPE_NAMES, 'Feature'].map(encodeQuoted)
const NO_TYPE = 0

const decoder = new TextDecoder()

/** A GeoJSON geometry, with its members in any order. A 2008-style `crs` that names an EPSG code gives the SRID. */
export class GeoJsonScanner extends JsonScanner {
  protected readonly acceptsFeatures: boolean = false
  /** The byte range of the geometry in a Feature, or of the whole value if it is a bare geometry. */
  geometryStart = 0
  geometryEnd = 0
  isFeature = false
  /** The geometry has members that WKB cannot store. The members of a Feature do not count. */
  hasForeignMembers = false

  protected readValue(start: number): number {
    this.geometryStart = start
    this.geometryEnd = this.end
    this.isFeature = this.hasForeignMembers = false
    const stop = this.readMember(this.skipSpace(start), 0)
    return stop === FAILED ? FAILED : this.skipSpace(stop)
  }

  protected readMember(start: number, depth: number): number {
    if (this.peek(start) !== OPEN_OBJECT) return this.fail('it is not a JSON object')
    if (depth > MAX_NESTING) return this.failTooDeep()
    let type = NO_TYPE
    let seenMembers = 0
    let hasUnknownMember = false
    let offset = start
    do {
      offset = this.skipSpace(offset + 1)
      const member = this.findTextIndex(offset, MEMBERS)
      offset = this.skipColon(member === FAILED ? this.skipString(offset) : offset + MEMBERS[member].length)
      if (offset === FAILED) return FAILED
      if (member === FAILED) hasUnknownMember = true
      else if (seenMembers & (1 << member)) return this.fail('a member appears twice')
      else seenMembers |= 1 << member
      if (member === TYPE) {
        type = this.readType(offset, depth)
        offset = type === FAILED ? FAILED : offset + TYPES[type - POINT].length
      } else if (member === FAILED || member === BBOX) offset = this.skipValue(offset, depth)
      else if (member === CRS) offset = this.readCrs(offset, depth)
      else {
        if (type === NO_TYPE) type = this.findLaterType(offset, depth)
        offset = type === FAILED ? FAILED : this.readContent(offset, member, type, depth)
      }
      if (offset === FAILED) return FAILED
      offset = this.skipSpace(offset)
    } while (this.peek(offset) === COMMA)
    if (type === NO_TYPE) return this.fail('it has no "type"')
    if (!(seenMembers & (1 << getContentMember(type))))
      return this.fail(`it has no ${decoder.decode(MEMBERS[getContentMember(type)])}`)
    if (hasUnknownMember && type !== FEATURE) this.hasForeignMembers = true
    return this.skipByte(offset, CLOSE_OBJECT)
  }

  private readContent(start: number, member: number, type: number, depth: number): number {
    if (member !== getContentMember(type)) return this.fail(`its type has no ${decoder.decode(MEMBERS[member])}`)
    if (type === FEATURE) {
      this.isFeature = true
      const afterNull = this.skipText(start, NULL)
      this.geometryStart = start
      this.geometryEnd = afterNull === FAILED ? this.readMember(start, depth) : afterNull
      return this.geometryEnd
    }
    if (depth === 0) this.typeCode = type
    if (type !== COLLECTION) return this.readCoordinates(start, type, false)
    this.flat?.appendShapeValue(type)
    return this.readList(start, type, depth)
  }

  private readType(start: number, depth: number): number {
    const index = this.findTextIndex(start, TYPES)
    if (index === FAILED) return this.fail('its "type" is not a geometry type')
    const type = index + POINT
    // A Feature's own type may follow its geometry, and so is read again after it.
    const isOutermost = depth === 0 && (!this.isFeature || start > this.geometryEnd)
    return type !== FEATURE || (this.acceptsFeatures && isOutermost)
      ? type
      : this.fail('it is a Feature, not a geometry')
  }

  /** Reads a `type` that follows the member value at `start`. Writers that sort their keys put it last. */
  private findLaterType(start: number, depth: number): number {
    for (let offset = start; ; ) {
      offset = this.peek(offset) === OPEN_ARRAY ? this.skipArray(offset, depth) : this.skipValue(offset, depth)
      if (offset === FAILED) return FAILED
      offset = this.skipSpace(offset)
      if (this.peek(offset) !== COMMA) return this.fail('it has no "type"')
      const name = this.skipSpace(offset + 1)
      offset = this.skipColon(this.skipString(name))
      if (offset === FAILED) return FAILED
      if (this.skipText(name, MEMBERS[TYPE]) !== FAILED) return this.readType(offset, depth)
    }
  }

  /** Skips an array by counting brackets. Its content is validated later. */
  private skipArray(start: number, depth: number): number {
    const { bytes, end } = this
    for (let offset = start, openCount = 0; offset < end; offset++) {
      const byte = bytes[offset]
      if (byte === QUOTE) break
      if (byte === OPEN_ARRAY) openCount++
      else if (byte === CLOSE_ARRAY && --openCount === 0) return offset + 1
    }
    return this.skipValue(start, depth)
  }

  private readCrs(start: number, depth: number): number {
    const stop = this.skipValue(start, depth)
    if (stop === FAILED) return FAILED
    const text = decoder.decode(this.bytes.subarray(start, stop))
    const code = /EPSG:(?:[\d.]{0,9}:)?(\d{1,9})"/i.exec(text)
    if (code && depth === 0) this.srid = Number(code[1])
    else if (!/^null$|CRS:?84"/.test(text)) this.hasForeignMembers = true
    return stop
  }

  private findTextIndex(start: number, texts: Uint8Array[]): number {
    for (let index = 0; index < texts.length; index++) if (this.skipText(start, texts[index]) !== FAILED) return index
    return FAILED
  }

  protected readPoint(start: number): number {
    return this.readVertex(start)
  }

  protected readVertex(start: number): number {
    const { view, end, vertex } = this
    let offset = this.skipSpace(start)
    if (this.peek(offset) !== OPEN_ARRAY) return this.failExpecting(OPEN_ARRAY)
    let count = 0
    do {
      if (count === 4) return this.fail('a vertex has more than four coordinates')
      offset = readDecimal(view, this.skipSpace(offset + 1), end, true, vertex, count++)
      if (offset === FAILED) return this.fail('a coordinate is not a number')
      offset = this.skipSpace(offset)
    } while (this.peek(offset) === COMMA)
    if (this.peek(offset) !== CLOSE_ARRAY) return this.failExpecting(CLOSE_ARRAY)
    if (count < 2) return this.fail('a vertex has only one coordinate')
    this.acceptVertex(inferDimensions(count))
    return this.skipSpace(offset + 1)
  }

  protected readPlainPath(start: number, isRing: boolean): number {
    return readPlainPath(this.bytes, this.view, start, this.end, true, isRing, this)
  }

  protected skipEmpty(start: number): number {
    if (this.peek(start) !== OPEN_ARRAY) return FAILED
    const offset = this.skipSpace(start + 1)
    return this.peek(offset) === CLOSE_ARRAY ? offset + 1 : FAILED
  }
}

/** A GeoJSON Feature or a bare geometry. A Feature whose geometry is null is valid, with a `typeCode` of 0. */
export class FeatureScanner extends GeoJsonScanner {
  protected override readonly acceptsFeatures = true
}

/** Returns the index in `MEMBERS` of the member that has the content of a GeoJSON object of `type`. */
function getContentMember(type: number): number {
  return type === FEATURE ? GEOMETRY : type === COLLECTION ? GEOMETRIES : COORDINATES
}
