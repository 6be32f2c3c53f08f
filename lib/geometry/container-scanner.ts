import { hasSpatiaLiteMarkers, SpatiaLiteDecoder } from './spatialite.js'
import { COLLECTION, POINT } from './type-code.js'
import { WkbScanner } from './wkb-scanner.js'

/** The databases and file formats that store WKB behind a header of their own. */
export type Container = 'GeoPackage' | 'MySQL' | 'SpatiaLite'

const [UPPER_G, UPPER_P] = [0x47, 0x50]
const GEOPACKAGE_HEADER_BYTES = 8
/** Indexed by bits 1 to 3 of the flags: none, XY, XYZ, XYM and XYZM. */
const ENVELOPE_BYTES = [0, 32, 48, 48, 64]
/** The flag of a geometry type that an extension defines, and whose body is not WKB. */
const EXTENDED_GEOPACKAGE_FLAG = 0x20
/** A larger `srs_id` is no EPSG code, and has a meaning only in the GeoPackage that defines it. */
const MAX_EPSG_CODE = 32_767
const MYSQL_SRID_BYTES = 4
/** An SRID, a byte order mark, a type and a count. */
const MIN_VALUE_BYTES = 13

/** Returns the container whose header `bytes[start..end]` appears to have. Rare WKB values have one by chance. */
export function findContainer(bytes: Uint8Array, start: number, end: number): Container | undefined {
  if (end - start < MIN_VALUE_BYTES) return undefined
  if (bytes[start] === UPPER_G && bytes[start + 1] === UPPER_P && bytes[start + 2] === 0) return 'GeoPackage'
  // MySQL stores little-endian WKB of the seven 2D types.
  const wkb = start + MYSQL_SRID_BYTES
  const hasWkbHeader = bytes[wkb] === 1 && bytes[wkb + 1] >= POINT && bytes[wkb + 1] <= COLLECTION
  if (hasWkbHeader && (bytes[wkb + 2] | bytes[wkb + 3] | bytes[wkb + 4]) === 0) return 'MySQL'
  return hasSpatiaLiteMarkers(bytes, start, end) ? 'SpatiaLite' : undefined
}

/** Geometry as a `Container` stores it. The SRID is that of the header. */
export class ContainerScanner extends WkbScanner {
  /** The container of the last value. */
  container: Container | undefined
  private readonly spatiaLite = new SpatiaLiteDecoder()
  private headerSrid = 0

  override scan(bytes: Uint8Array, start: number, end: number): boolean {
    this.container = findContainer(bytes, start, end)
    if (this.container === 'MySQL') {
      this.headerSrid = readInt(bytes, start, true)
      return super.scan(bytes, start + MYSQL_SRID_BYTES, end)
    }
    if (this.container === 'GeoPackage') return this.scanGeoPackage(bytes, start, end)
    const { spatiaLite } = this
    if (!this.container || !spatiaLite.decode(bytes, start, end))
      return this.reject('it is malformed SpatiaLite geometry')
    this.headerSrid = spatiaLite.srid
    return super.scan(spatiaLite.wkb, 0, spatiaLite.length)
  }

  protected override readValue(start: number): number {
    const stop = super.readValue(start)
    // Zero and -1 mean undefined.
    if (this.headerSrid > 0) this.srid = this.headerSrid
    return stop
  }

  private scanGeoPackage(bytes: Uint8Array, start: number, end: number): boolean {
    const flags = bytes[start + 3]
    const envelopeBytes = ENVELOPE_BYTES[(flags >> 1) & 7]
    if (envelopeBytes === undefined || flags & EXTENDED_GEOPACKAGE_FLAG)
      return this.reject('its GeoPackage header has unsupported flags')
    const srsId = readInt(bytes, start + 4, (flags & 1) === 1)
    this.headerSrid = srsId > MAX_EPSG_CODE ? 0 : srsId
    return super.scan(bytes, start + GEOPACKAGE_HEADER_BYTES + envelopeBytes, end)
  }

  /** Resets the results to those of an invalid value, and returns false. */
  private reject(problem: string): boolean {
    super.scan(this.spatiaLite.wkb, 0, 0)
    this.fail(problem)
    return false
  }
}

function readInt(bytes: Uint8Array, offset: number, isLittleEndian: boolean): number {
  let value = 0
  for (let index = 0; index < 4; index++) value = (value << 8) | bytes[offset + (isLittleEndian ? 3 - index : index)]
  return value
}
