import proj4 from 'proj4'
import { RejectedError } from '../../common/errors.js'
import type { BoundingBox } from '../bounding-box.js'
import { type Crs, formatCrs, isJsonObject } from '../crs.js'
import { findProjjson } from '../projjson.js'

export type Point = [x: number, y: number]

/** A CRS, with its conversions from and to longitude and latitude on WGS 84. They return NaN where they fail. */
export interface Projection {
  name: string
  isGeographic: boolean
  /** True if its coordinates are those of WGS 84 as far as proj4 knows, as for NAD83 and ETRS89. */
  isWgs84: boolean
  /** The length of one unit of the CRS. For a degree, at the equator. */
  metersPerUnit: number
  /** The longitudes and latitudes on which `project` is continuous and one-to-one. Absent if they are not known. */
  domain: BoundingBox | undefined
  /** The name of the datum, if proj4 has no shift from it to WGS 84 although it needs one. */
  unshiftedDatum: string | undefined
  project(point: Point): Point
  unproject(point: Point): Point
}

/** The members of a proj4 projection that are read here. Angles are in radians. */
interface ProjectionParameters {
  names: string[]
  projName: string
  long0: number
  longc?: number
  lat0: number
  lat_ts?: number
  from_greenwich?: number
  to_meter?: number
  units?: string | null
  axis: string
  a: number
  sphere?: boolean
  datumCode?: string
  datum: { datum_params?: number[] }
}

export const METERS_PER_DEGREE = 111_320
const DEGREES = 180 / Math.PI
const WGS84_RADIUS = 6_378_137
/** The distance in degrees that a domain keeps from a point that is projected to infinity, or to a whole circle. */
const SINGULARITY_MARGIN = 0.1
/** The distance in degrees that a domain keeps from the meridian where a map is cut, against rounding errors. */
const ROUNDING_MARGIN = 1e-9

const AZIMUTHAL = ['stere', 'laea', 'aeqd']
const TRANSVERSE = ['tmerc', 'etmerc', 'utm', 'poly']
const REGIONAL = ['sterea', 'somerc', 'omerc', 'krovak', 'cass', 'nzmg', 'gstmerc', 'labrd', 'col_urban']
const CONIC_OR_CYLINDRICAL = 'lcc aea eqdc bonne merc cea eqc mill moll robin sinu eqearth eck6 vandg'.split(' ')
/** The projections that libraries apply to an ellipsoid in ways that differ by kilometers. */
const ELLIPSOID_AMBIGUOUS = ['eqc', 'mill', 'vandg']

/** The short names of the EPSG methods that proj4 implements, but does not know by their own names. */
const SHORT_METHOD_NAMES: Record<string, string | undefined> = {
  'Lambert Cylindrical Equal Area': 'cea',
  'Mercator (variant B)': 'merc',
}

/** Returns `definition` with a method of `SHORT_METHOD_NAMES`, and its standard parallel, as proj4 names them. */
function renameMethod(definition: Record<string, unknown>): Record<string, unknown> {
  const { conversion } = definition as { conversion?: { method: { name: string }; parameters: { name: string }[] } }
  const name = SHORT_METHOD_NAMES[conversion?.method.name ?? '']
  if (!conversion || !name) return definition
  const parameters = conversion.parameters.map((parameter) =>
    /standard parallel/.test(parameter.name) ? { ...parameter, name: 'lat_ts' } : parameter,
  )
  return { ...definition, conversion: { method: { name }, parameters } }
}

const isShifted = ({ datum }: ProjectionParameters): boolean => datum.datum_params?.some(Boolean) ?? false

function computeDomain(parameters: ProjectionParameters, project: Projection['project']): BoundingBox | undefined {
  const isAmong = (names: string[]): boolean => names.some((name) => parameters.names.includes(name))
  const longitude = ((parameters.longc ?? parameters.long0) + (parameters.from_greenwich ?? 0)) * DEGREES
  const latitude = parameters.lat0 * DEGREES
  const buildDomain = (halfWidth: number, ymin: number, ymax: number): BoundingBox => ({
    xmin: longitude - halfWidth,
    xmax: longitude + halfWidth,
    ymin: Math.max(ymin, -90),
    ymax: Math.min(ymax, 90),
  })
  const limit = 90 - SINGULARITY_MARGIN
  if (isAmong(TRANSVERSE)) return buildDomain(70, -90, 90)
  if (isAmong(AZIMUTHAL)) {
    if (Math.abs(latitude) < limit) return buildDomain(180 - SINGULARITY_MARGIN, -90, 90)
    return latitude > 0 ? buildDomain(Infinity, -limit, 90) : buildDomain(Infinity, -90, limit)
  }
  if (isAmong(REGIONAL)) return buildDomain(25, latitude - 25, latitude + 25)
  if (!isAmong(CONIC_OR_CYLINDRICAL)) return undefined
  const [south, north] = [-1, 1].map((sign) => sign * (Math.abs(project([longitude, sign * 90])[1]) < 1e8 ? 90 : limit))
  return buildDomain(
    180 - (isShifted(parameters) ? SINGULARITY_MARGIN : longitude === 0 ? 0 : ROUNDING_MARGIN),
    south,
    north,
  )
}

/** Returns the projection of `crs`: a code, PROJJSON, WKT or a PROJ string. Throws if proj4 cannot convert it. */
export function createProjection(crs: NonNullable<Crs>): Projection {
  const name = typeof crs === 'string' && crs.length < 80 ? crs : formatCrs(crs)
  const createUnsupportedError = (cause?: unknown): RejectedError =>
    new RejectedError('UNSUPPORTED_FEATURE', `The CRS ${name} is not known, or proj4 cannot transform it.`, {
      cause,
      fix: 'Name a CRS by a code such as EPSG:4326, or give the window in the coordinates of the column.',
    })
  let projection: InstanceType<typeof proj4.Proj>
  try {
    const definition = findProjjson(crs) ?? crs
    projection = new proj4.Proj((isJsonObject(definition) ? renameMethod(definition) : definition) as string)
  } catch (cause) {
    throw createUnsupportedError(cause)
  }
  const converter = proj4('WGS84', projection)
  const parameters = projection as unknown as ProjectionParameters
  // proj4 knows that this method projects as on a sphere only by the code EPSG:3857.
  if (/Pseudo.Mercator/.test(parameters.projName)) parameters.sphere = true
  const isGeographic = parameters.names.includes('longlat')
  const isAmbiguous = !parameters.sphere && ELLIPSOID_AMBIGUOUS.some((method) => parameters.names.includes(method))
  if (
    isAmbiguous ||
    parameters.names.includes('geocent') ||
    (isGeographic && !/^deg/.test(parameters.units ?? 'degree'))
  )
    throw createUnsupportedError()
  // Stored coordinates have x before y in any CRS, but an axis that points west or south keeps its direction.
  const enforcesAxes = /^(ws|sw|wn|nw)/.test(parameters.axis)
  const wrapConversion =
    (convert: (point: number[], enforceAxis: boolean) => number[]) =>
    (point: Point): Point => {
      try {
        const [x, y] = convert(point, enforcesAxes)
        return Number.isFinite(x) && Number.isFinite(y) ? [x, y] : [Number.NaN, Number.NaN]
      } catch {
        // proj4 throws for some of the points that a projection does not cover.
        return [Number.NaN, Number.NaN]
      }
    }
  const project = wrapConversion(converter.forward)
  const needsShift = !parameters.sphere && Math.abs(parameters.a - WGS84_RADIUS) > 5
  return {
    name,
    isGeographic,
    isWgs84: isGeographic && !isShifted(parameters) && !parameters.from_greenwich,
    metersPerUnit: isGeographic ? METERS_PER_DEGREE : (parameters.to_meter ?? 1),
    domain: computeDomain(parameters, project),
    unshiftedDatum: needsShift && !parameters.datum.datum_params ? (parameters.datumCode ?? name) : undefined,
    project,
    unproject: wrapConversion(converter.inverse),
  }
}
