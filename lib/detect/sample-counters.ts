import { sumBy } from '../common/collections.js'
import { isBlank } from '../geometry/blank.js'
import type { Container } from '../geometry/container-scanner.js'
import { findRangeProblem } from '../geometry/geography.js'
import type { GeometryScanner } from '../geometry/scan.js'
import { ScannerSelector } from '../geometry/scanner-selector.js'
import { ISO_TYPE_NAMES } from '../geometry/type-code.js'

/** A family of geometry encodings. A column may mix the plain and extended forms of one family. */
export type EncodingFamily = 'binary' | 'container' | 'hex' | 'text' | 'json'

const FAMILIES: EncodingFamily[] = ['binary', 'container', 'hex', 'text', 'json']
const TYPE_NAME_PATTERN = ISO_TYPE_NAMES.filter((name) => name !== 'Curve' && name !== 'Surface').join('|')
/** Matches the start of WKT or GeoJSON, valid or not. It does not match `Point Pleasant` or a bare `POINT`. */
const GEOMETRY_PREFIX = new RegExp(
  `^\\s*(SRID=\\d+;)?(${TYPE_NAME_PATTERN})` +
    `\\s?(Z|M|ZM)?\\s?\\(\\s*[-+(\\w]|^\\s*\\{.*"type"\\s*:\\s*"(${TYPE_NAME_PATTERN}|Feature|FeatureCollection)"`,
  'is',
)
const PREFIX_BYTES = 200

const scanners = new ScannerSelector()

export function incrementCount<T>(counts: Map<T, number>, key: T): void {
  counts.set(key, (counts.get(key) ?? 0) + 1)
}

/** Counts the sampled values of one column by validity and encoding. */
export class SampleCounters {
  /** The values that are not blank. */
  sampled = 0
  blankCount = 0
  /** The containers of the valid values of the `container` family. */
  readonly containers = new Set<Container | undefined>()
  readonly validCounts = new Map<EncodingFamily, number>()
  readonly typeCodes = new Set<number>()
  readonly srids = new Map<number, number>()
  /** Valid values with EWKB flags or an `SRID=` prefix. */
  extendedCount = 0
  /** Valid values of the `text` family with an `SRID=` prefix. */
  ewktCount = 0
  /** Valid values that have a curve or surface type. */
  curveCount = 0
  featureCount = 0
  foreignMemberCount = 0
  /** Valid values whose coordinates cannot be longitude and latitude. */
  outOfDegreeRangeCount = 0
  /** Invalid values that start like geometry. */
  nearMissCount = 0
  /** The position and problem of the first near miss or, without one, of the first invalid value. */
  firstProblem: string | undefined
  /** The position and coordinate of the first valid value that would be out of range as geography. */
  firstRangeProblem: string | undefined

  add(bytes: Uint8Array, start: number, end: number, describePosition: () => string): void {
    if (isBlank(bytes, start, end)) {
      this.blankCount++
      return
    }
    this.sampled++
    const scanner = scanners.selectScanner(bytes, start, end)
    const family = FAMILIES.find((candidate) => scanners[candidate] === scanner) as EncodingFamily
    if (scanner.scan(bytes, start, end)) {
      this.addValid(family, scanner)
      const rangeProblem = this.firstRangeProblem === undefined && findRangeProblem(scanner)
      if (rangeProblem) this.firstRangeProblem = `${describePosition()} ${rangeProblem}`
      return
    }
    const isNearMiss = resemblesGeometry(family, scanner, bytes.subarray(start, Math.min(end, start + PREFIX_BYTES)))
    if (this.firstProblem === undefined || (isNearMiss && this.nearMissCount === 0)) {
      this.firstProblem = `${describePosition()}: ${scanner.problem}`
    }
    if (isNearMiss) this.nearMissCount++
  }

  /** The family with the most valid values, and their count. */
  get dominantFamily(): [EncodingFamily, number] | undefined {
    return [...this.validCounts].sort((a, b) => b[1] - a[1])[0]
  }

  /** The valid values of all families. */
  get validCount(): number {
    return sumBy([...this.validCounts.values()], (count) => count)
  }

  private addValid(family: EncodingFamily, scanner: GeometryScanner): void {
    incrementCount(this.validCounts, family)
    if (scanner.extended) this.extendedCount++
    if (scanner.extended && family === 'text') this.ewktCount++
    if (family === 'container') this.containers.add(scanners.container.container)
    if (scanner.hasCurves) this.curveCount++
    if (family === 'json' && scanners.json.isFeature) this.featureCount++
    if (family === 'json' && scanners.json.hasForeignMembers) this.foreignMemberCount++
    if (scanner.typeCode === 0) return
    this.typeCodes.add(scanner.typeCode)
    incrementCount(this.srids, scanner.srid)
    if (!isDegreeCoordinate(scanner.xmin, scanner.ymin) || !isDegreeCoordinate(scanner.xmax, scanner.ymax))
      this.outOfDegreeRangeCount++
  }
}

/** Returns whether `x` and `y` can be degrees. It accepts longitudes up to 360, and NaN. */
export function isDegreeCoordinate(x: number, y: number): boolean {
  return !(Math.abs(x) > 360 || Math.abs(y) > 90.001)
}

function resemblesGeometry(family: EncodingFamily, scanner: GeometryScanner, prefix: Uint8Array): boolean {
  if (family === 'text' || family === 'json') return GEOMETRY_PREFIX.test(Buffer.from(prefix).toString('latin1'))
  return scanner.typeCode !== 0
}
