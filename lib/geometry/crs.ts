/** PROJJSON, or text such as `EPSG:4326`, `OGC:CRS84` or WKT2. `null` means that the CRS is unknown. */
export type Crs = string | Record<string, unknown> | null

/** Longitude and latitude on WGS 84: the default of GeoJSON, GeoParquet, Parquet and Iceberg. */
export const DEFAULT_CRS = 'OGC:CRS84'
/** How Parquet and Iceberg types state that the CRS is unknown. */
export const UNKNOWN_CRS = 'srid:0'
const WGS84_SRID = 4326

export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Returns the authority code of `crs`, such as `EPSG:4326`, if it has one. */
export function getCrsCode(crs: Crs): string | undefined {
  if (crs === null) return undefined
  if (typeof crs !== 'string') {
    const id = crs.id ?? (Array.isArray(crs.ids) ? crs.ids[0] : undefined)
    return isJsonObject(id) && id.authority && id.code !== undefined
      ? getCrsCode(`${id.authority}:${id.code}`)
      : undefined
  }
  // In WKT the identifier of the whole CRS comes last.
  const match =
    /^(?:urn:ogc:def:crs:)?([a-z]\w*):(?:[\d.]*:)?([\w.+-]+)$/i.exec(crs) ??
    /(?:ID|AUTHORITY)\["(\w{1,20})",\s?"?([\w.]{1,20})"?\]\]\s?$/.exec(crs)
  if (!match || /^projjson$/i.test(match[1])) return undefined
  return `${match[1].toUpperCase().replace(/^SRID$/, 'EPSG')}:${match[2].toUpperCase()}`
}

/** Returns a short display name for `crs`. */
export function formatCrs(crs: Crs): string {
  if (crs === null) return 'unknown'
  const name = typeof crs === 'string' ? (/^\w+\["([^"]*)"/.exec(crs)?.[1] ?? crs) : crs.name
  return getCrsCode(crs) ?? (typeof name === 'string' && name !== 'unknown' ? name : 'custom')
}

export function sridToCrs(srid: number): Crs {
  return srid > 0 ? `EPSG:${srid}` : null
}

/** Returns the PostGIS SRID of `crs`, if it has one. */
export function getSrid(crs: Crs): number | undefined {
  const code = getCrsCode(crs)
  if (code === DEFAULT_CRS) return WGS84_SRID
  const match = /^EPSG:(\d+)$/.exec(code ?? '')
  return match ? Number(match[1]) : undefined
}

/** Returns whether `crs` is OGC:CRS84 or EPSG:4326. They are equivalent, because stored coordinates are always x, y. */
export function isDefaultCrs(crs: Crs): boolean {
  return getSrid(crs) === WGS84_SRID
}

export function isSameCrs(a: Crs, b: Crs): boolean {
  const getIdentity = (crs: Crs): unknown => getSrid(crs) ?? getCrsCode(crs) ?? JSON.stringify(crs)
  return getIdentity(a) === getIdentity(b)
}

/**
 * Parses the `crs` parameter of a native Parquet or Iceberg type. `getProperty` resolves `projjson:<key>` in the
 * footer's key-value metadata or the table's properties.
 */
export function parseCrs(text: string | undefined, getProperty?: (key: string) => string | undefined): Crs {
  if (!text) return DEFAULT_CRS
  const srid = /^(?:srid|epsg):(-?\d+)$/i.exec(text)
  if (srid) return sridToCrs(Number(srid[1]))
  const definition = (text.startsWith('projjson:') ? getProperty?.(text.slice('projjson:'.length)) : undefined) ?? text
  try {
    const parsed: unknown = JSON.parse(definition)
    return isJsonObject(parsed) || typeof parsed === 'string' ? parsed : definition
  } catch {
    return definition
  }
}

/** Ranges of codes that include every geographic CRS of the EPSG dataset 11.022, and no projected one. */
const GEOGRAPHIC_EPSG_RANGES = `
  3819-3824 3888-3889 3906 4001-4025 4027-4036 4040-4047 4052-4055 4074-4081 4120-4216 4218-4388 4463-4466 4469-4470
  4472 4475-4483 4490 4555-4558 4600-4646 4657-4765 4801-4811 4813-4821 4823-4824 4883-5013 5132 5228-5233 5245-5246
  5251-5252 5263-5264 5323-5324 5340-5342 5353-5354 5359-5360 5364-5365 5370-5381 5392-5393 5451 5464 5467 5488-5489
  5498-5500 5524-5527 5545-5546 5560-5561 5592-5593 5628 5681 5830 5885-5886 5942 6134-6135 6144 6207 6310-6311
  6318-6325 6349 6364-6365 6649 6667-6668 6696-6700 6705-6706 6782-6783 6881-6883 6892 6894 6917 6979-6983 6986-6990
  7034-7042 7072-7073 7084-7088 7133-7139 7372-7373 7400 7404 7406 7408-7410 7414 7423 7657-7686 7797-7798 7816
  7843-7844 7880-7881 7885-7886 7900-7931 8042-8043 8085-8086 8231-8255 8349-8351 8360 8399-8431 8449 8542-8545
  8684-8685 8694-8699 8817-8818 8860-8902 8906-8907 8916-8949 8972-9019 9053-9140 9147-9148 9152-9153 9183-9184 9248
  9251 9253 9267 9286-9294 9299 9308-9309 9332-9333 9364 9372 9379-9384 9403 9422-9453 9462-9470 9474-9475 9500-9547
  9656-9657 9695-9696 9701-9707 9723-9739 9754-9758 9763 9776-9785 9866 9871 9883-9893 9907 9924 9939 9948-9950 9964
  9969 9974 9989-10158 10175-10178 10185 10191 10196 10204 10209 10214 10219 10224 10229 10237 10245 10249 10252 10256
  10260 10265 10268 10272 10277 10283-10284 10293-10305 10307-10312 10318-10328 10345-10414 10468 10474-10475
  10486-10488 10507 10545-10571 10605-10606 10623 10628 10651-10659 10670-10673 10679-10686 20001 20033-20041
  20043-20046`
  .trim()
  .split(/\s+/)
  .map((range) => range.split('-').map(Number))

function isGeographicCode(code = ''): boolean {
  const epsgCode = Number(/^EPSG:(\d+)$/.exec(code)?.[1])
  return (
    GEOGRAPHIC_EPSG_RANGES.some(([first, last = first]) => first <= epsgCode && epsgCode <= last) ||
    /^(OGC:CRS(27|83|84H?)|ESRI:(37|104)\d{3})$/.test(code)
  )
}

/** Returns whether the code or the definition of `crs` has longitude and latitude axes. False if `crs` is unknown. */
export function isGeographicCrs(crs: Crs): boolean {
  if (isGeographicCode(getCrsCode(crs))) return true
  if (!isJsonObject(crs)) return /^\s*GEOG(CS|CRS)\[/i.test(crs ?? '')
  const horizontal = Array.isArray(crs.components) ? crs.components[0] : crs.source_crs
  return isJsonObject(horizontal) ? isGeographicCrs(horizontal) : crs.type === 'GeographicCRS'
}

/** Returns whether the axes of `crs` are other than longitude and latitude. False if `crs` is unknown. */
export function isProjectedCrs(crs: Crs): boolean {
  return crs !== null && !isGeographicCrs(crs)
}
