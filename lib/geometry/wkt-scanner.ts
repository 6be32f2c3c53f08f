import { readDecimal } from './decimal.js'
import { readPlainPath } from './plain-path.js'
import { FAILED, MAX_NESTING } from './scanner.js'
import { COMMA, encodeAscii, inferDimensions, SPACE, TextScanner } from './text-scanner.js'
import { COLLECTION, getOrdinateCount, ISO_TYPE_NAMES, LINEAR_TYPES, M, PART_TYPES, POINT, Z } from './type-code.js'

const KEYWORDS = ISO_TYPE_NAMES.map((name) => encodeAscii(name.toLowerCase()))
const [EMPTY, NAN, INF, INITY, SRID] = ['empty', 'nan', 'inf', 'inity', 'srid'].map(encodeAscii)
const LOWER_CASE = 0x20
const OPEN = 0x28
const CLOSE = 0x29
const MINUS = 0x2d
const SEMICOLON = 0x3b
const EQUALS = 0x3d
const LOWER_M = 0x6d
const LOWER_Z = 0x7a
const UNDECIDED = -1

/** Well-known text in any case and spacing, with dimensions declared (`POINT Z`, `POINTM`) or implied. */
export class WktScanner extends TextScanner {
  protected readonly open = OPEN
  protected readonly close = CLOSE
  /** The dimensions of the geometry being read, which all its vertices must have. */
  private currentDimensions = UNDECIDED
  /** The dimensions that the enclosing collection declares. */
  private inheritedDimensions = UNDECIDED

  protected readValue(start: number): number {
    this.inheritedDimensions = UNDECIDED
    const stop = this.readMember(this.skipSpace(start), 0)
    return stop === FAILED ? FAILED : this.skipSpace(stop)
  }

  protected readMember(start: number, depth: number, parentType = COLLECTION): number {
    if (parentType !== COLLECTION && (this.peek(start) === OPEN || this.skipEmpty(start) !== FAILED)) {
      return this.readCoordinates(start, (PART_TYPES[parentType] as number[])[0], false)
    }
    let type = POINT
    let offset = this.skipWord(start, KEYWORDS[0])
    while (offset === FAILED && type < KEYWORDS.length) offset = this.skipWord(start, KEYWORDS[type++])
    if (offset === FAILED || (type > COLLECTION && !LINEAR_TYPES[type]))
      return this.fail('it does not begin with a geometry type')
    if (type > COLLECTION) this.hasCurves = true
    if (depth === 0) this.typeCode = type
    const afterKeyword = offset
    offset = this.skipSpace(offset)
    let declared = 0
    if ((this.peek(offset) | LOWER_CASE) === LOWER_Z) {
      declared = Z
      offset++
    }
    if ((this.peek(offset) | LOWER_CASE) === LOWER_M) {
      declared |= M
      offset++
    }
    const body = this.skipSpace(offset)
    if (this.peek(body) !== OPEN && body === (declared === 0 ? afterKeyword : offset)) return this.failExpecting(OPEN)
    this.dimensions |= declared
    const { inheritedDimensions } = this
    if (declared !== 0 && inheritedDimensions !== UNDECIDED && declared !== inheritedDimensions)
      return this.fail('its dimensions differ')
    this.currentDimensions = declared === 0 ? inheritedDimensions : declared
    if (type < COLLECTION || (type > COLLECTION && !PART_TYPES[type])) return this.readCoordinates(body, type, false)

    if (depth === MAX_NESTING) return this.failTooDeep()
    this.flat?.appendShapeValue(type)
    this.inheritedDimensions = this.currentDimensions
    const stop = this.readList(body, type, depth)
    this.inheritedDimensions = inheritedDimensions
    return stop
  }

  protected readPoint(start: number, inMultiPoint: boolean): number {
    // The parts of a MULTIPOINT may omit their parentheses.
    if (this.peek(start) !== OPEN) return inMultiPoint ? this.readVertex(start) : this.failExpecting(OPEN)
    const offset = this.readVertex(start + 1)
    return offset === FAILED ? FAILED : this.skipByte(offset, CLOSE)
  }

  protected readVertex(start: number): number {
    const { view, end, vertex } = this
    let offset = this.skipSpace(start)
    let count = 0
    for (;;) {
      let stop = readDecimal(view, offset, end, false, vertex, count)
      if (stop === FAILED) stop = this.readNonFinite(offset, count)
      if (stop === FAILED) return this.fail('a coordinate is not a number')
      count++
      offset = this.peek(stop) > SPACE ? stop : this.skipSpace(stop)
      const next = this.peek(offset)
      if (offset === stop || next === COMMA || next === CLOSE || count === 4) break
    }
    if (count < 2) return this.fail('a vertex has only one coordinate')
    if (this.currentDimensions === UNDECIDED) this.currentDimensions = inferDimensions(count)
    else if (count !== getOrdinateCount(this.currentDimensions)) return this.fail('its dimensions differ')
    this.acceptVertex(this.currentDimensions)
    return offset
  }

  protected readPlainPath(start: number, isRing: boolean): number {
    if (this.currentDimensions > 0) return FAILED
    const stop = readPlainPath(this.bytes, this.view, start, this.end, false, isRing, this)
    if (stop !== FAILED) this.currentDimensions = 0
    return stop
  }

  protected skipEmpty(start: number): number {
    return this.peek(start) === OPEN ? FAILED : this.skipWord(start, EMPTY)
  }

  /** Reads `NaN` and `Infinity`, as GEOS writes them, or `nan` and `inf`, as C's printf does. */
  private readNonFinite(start: number, ordinateIndex: number): number {
    const isNegative = this.peek(start) === MINUS
    const first = isNegative ? start + 1 : start
    const afterInf = this.skipWord(first, INF)
    if (afterInf === FAILED) {
      this.vertex[ordinateIndex] = Number.NaN
      return this.skipWord(first, NAN)
    }
    this.vertex[ordinateIndex] = isNegative ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY
    return Math.max(afterInf, this.skipWord(afterInf, INITY))
  }

  /** Returns the offset after `word`, in either case, or `FAILED` if `word` is not at `start`. */
  protected skipWord(start: number, word: Uint8Array): number {
    const { bytes } = this
    const { length } = word
    if (start + length > this.end) return FAILED
    for (let index = 0; index < length; index++) {
      if ((bytes[start + index] | LOWER_CASE) !== word[index]) return FAILED
    }
    return start + length
  }
}

/** Well-known text that may begin with PostGIS's `SRID=4326;`. */
export class EwktScanner extends WktScanner {
  protected override readValue(start: number): number {
    const afterWord = this.skipWord(this.skipSpace(start), SRID)
    if (afterWord === FAILED) return super.readValue(start)
    const sridStart = this.skipByte(this.skipSpace(afterWord), EQUALS)
    const stop =
      sridStart === FAILED ? FAILED : readDecimal(this.view, this.skipSpace(sridStart), this.end, false, this.vertex, 0)
    const srid = this.vertex[0]
    if (stop === FAILED || (srid | 0) !== srid) return this.fail('its SRID is not an integer')
    this.srid = Math.max(0, srid | 0)
    this.extended = true
    const body = this.skipByte(this.skipSpace(stop), SEMICOLON)
    return body === FAILED ? FAILED : super.readValue(body)
  }
}
