import { RejectedError } from '../common/errors.js'
import { buildMessage, type MessageText, referToJob, referToOption } from '../common/message.js'
import { formatCount } from '../common/units.js'
import { type Crs, DEFAULT_CRS, formatCrs, isSameCrs, sridToCrs } from '../geometry/crs.js'
import { formatTypeCode } from '../geometry/type-code.js'
import { formatType } from '../types/glue-printer.js'
import type { GeometryEncoding, Type } from '../types/type.js'
import type { Declaration } from './declarations.js'
import type { DetectionResult, GeometryDescription } from './detection-result.js'
import type { EncodingFamily, SampleCounters } from './sample-counters.js'
import { describeUnportableValues } from './unportable-values.js'

/** The fraction of sampled values that must be valid. A few invalid rows must not hide a column. */
const MIN_VALID_FRACTION = 0.95
/** The fraction that must be valid if the footer or the user declares that the column is geometry. */
const MIN_DECLARED_VALID_FRACTION = 0.5

/** The inputs for classifying one column. */
export interface ColumnEvidence {
  path: string[]
  type: Type
  /** The column has values as text in some files, and as bytes in others. */
  hasMixedTypes?: boolean
  /** The column is inside a list or map. */
  repeated: boolean
  /** The distinct declarations of the column in file footers. */
  declarations: Declaration[]
  counters: SampleCounters
  filesSampled: number
  /** The encoding that the user requested. */
  override?: GeometryEncoding
  /** The column's existing geometry tag, which applies regardless of the values. */
  tag?: GeometryEncoding
}

interface ValueForm {
  /** The display name. */
  label: string
  /** The encoding to tag. A conversion must come first unless `taggable` is true. */
  encoding: GeometryEncoding
  taggable: boolean
}

const isBinaryEncoding = (encoding: GeometryEncoding): boolean => encoding === 'wkb' || encoding === 'ewkb'

/** Returns how many valid values of `family` are in a form that has no tag. */
function countUntaggable(counters: SampleCounters, family: EncodingFamily): number {
  return family === 'json' ? counters.featureCount : family === 'text' ? counters.ewktCount : 0
}

/** Returns the warning for sampled values that Havasu readers cannot parse once `column` is tagged, if it has any. */
function getParseWarning(
  { path, counters }: ColumnEvidence,
  encoding: GeometryEncoding,
  isConverted: boolean,
): MessageText | undefined {
  const family = encoding === 'wkt' ? 'text' : encoding === 'geojson' ? 'json' : 'binary'
  const otherCount = isConverted
    ? 0
    : counters.validCount - (counters.validCounts.get(family) ?? 0) + countUntaggable(counters, family)
  return describeUnportableValues(
    path.join('.'),
    {
      curveCount: counters.curveCount,
      otherEncodingCount: otherCount,
      blankCount: isConverted ? 0 : counters.blankCount,
    },
    encoding,
  )
}

/** Returns the binary encoding that holds all that the sampled values state. */
function getBinaryEncoding({ srids, extendedCount }: SampleCounters): GeometryEncoding {
  return extendedCount > 0 || [...srids.keys()].some((srid) => srid !== 0) ? 'ewkb' : 'wkb'
}

function getValueForm(family: EncodingFamily, { counters, type }: ColumnEvidence): ValueForm {
  const encoding = getBinaryEncoding(counters)
  const isString = type.kind === 'string'
  const createMismatchedForm = (label: string): ValueForm => ({
    label: `${label} in a ${formatType(type)} column`,
    encoding,
    taggable: false,
  })
  if (family === 'container')
    return { label: `${[...counters.containers].join(' and ')} geometry`, encoding, taggable: false }
  if (family === 'hex') return { label: `hex ${encoding.toUpperCase()}`, encoding, taggable: false }
  if (family === 'binary') {
    const label = encoding.toUpperCase()
    return isString || type.kind === 'fixed' ? createMismatchedForm(label) : { label, encoding, taggable: true }
  }
  // A minority in the family's other form is read like any value in another encoding.
  if (2 * countUntaggable(counters, family) >= (counters.validCounts.get(family) ?? 0)) {
    return { label: family === 'json' ? 'GeoJSON Features' : 'EWKT', encoding, taggable: false }
  }
  const label = family === 'text' ? 'WKT' : 'GeoJSON'
  return isString
    ? { label, encoding: family === 'text' ? 'wkt' : 'geojson', taggable: true }
    : createMismatchedForm(label)
}

function resolveCrs(
  { declarations, counters }: ColumnEvidence,
  family: EncodingFamily | undefined,
): { crs: Crs; note?: string } {
  const declared = declarations
    .map(({ crs }) => crs)
    .filter((crs, index, all) => all.findIndex((other) => isSameCrs(other, crs)) === index)
  if (declared.length > 1)
    return { crs: null, note: `files declare different CRSs (${declared.map(formatCrs).join(', ')})` }
  const [declaredCrs = null] = declared
  // A GeoJSON value without a CRS is in the default one, unless its coordinates are not degrees.
  const implied =
    family === 'json' && declaredCrs === null && counters.outOfDegreeRangeCount === 0 ? DEFAULT_CRS : declaredCrs
  const [valueCrs = declaredCrs, ...others] = [...counters.srids.keys()].map((srid) =>
    srid === 0 ? implied : sridToCrs(srid),
  )
  if (others.some((crs) => !isSameCrs(crs, valueCrs))) {
    const counts = [...counters.srids].map(([srid, count]) => `${srid || 'none'}: ${count}`)
    return { crs: null, note: `mixed SRIDs (${counts.join(', ')})` }
  }
  if (declaredCrs === null || isSameCrs(declaredCrs, valueCrs)) return { crs: declaredCrs ?? valueCrs }
  return {
    crs: null,
    note: `the footer declares ${formatCrs(declaredCrs)}, but the values have ${formatCrs(valueCrs)}`,
  }
}

function describeGeometry(
  column: ColumnEvidence,
  encoding: GeometryEncoding,
  validCount: number,
  reasons: string[],
): GeometryDescription {
  const { path, declarations, counters } = column
  const { crs, note } = resolveCrs(column, counters.dominantFamily?.[0])
  const origins = new Set(declarations.map((declaration) => declaration.origin))
  return {
    path,
    name: path.join('.'),
    encoding,
    crs,
    // A bounding box that contains the curved edges also contains the straight ones.
    edges: declarations.find(({ edges }) => edges !== 'planar')?.edges ?? 'planar',
    // The declaration of a tagged column's table comes first, and overrides those of its files.
    orientation:
      column.tag || declarations.every(({ orientation }) => orientation) ? declarations[0]?.orientation : undefined,
    rangeProblem: counters.firstRangeProblem,
    epoch: declarations[0]?.epoch,
    evidence: [...origins, ...reasons, ...(note ? [note] : [])].join('; '),
    geometryTypes: [...counters.typeCodes].sort((a, b) => a - b).map(formatTypeCode),
    srids: [...counters.srids.keys()].some((srid) => srid !== 0) ? Object.fromEntries(counters.srids) : {},
    sampled: counters.sampled,
    invalid: counters.sampled - validCount,
    hasMembers: counters.featureCount + counters.foreignMemberCount > 0,
    warning: getParseWarning(column, encoding, false),
  }
}

function describeSample({ counters, filesSampled }: ColumnEvidence, validCount: number, label: string): string {
  if (counters.sampled === 0) return 'no values yet'
  const sample = `${formatCount(counters.sampled, 'value')} sampled from ${formatCount(filesSampled, 'file')}`
  if (validCount === counters.sampled) return `${label} in all of ${sample}`
  const reason = counters.firstProblem ?? 'the others are in another encoding'
  return validCount === 0
    ? `no ${label} in ${sample} (${reason})`
    : `${label} in ${validCount} of ${sample} (${reason})`
}

/**
 * Returns the detection result of `column`, or undefined if it does not resemble geometry. Throws `RejectedError` if
 * its type or values contradict `column.override`.
 */
export function classifyColumn(column: ColumnEvidence): DetectionResult | undefined {
  const { path, declarations, counters, override, tag, type } = column
  const name = path.join('.')
  const [family, dominantCount] = counters.dominantFamily ?? [undefined, 0]
  const validCount = counters.validCount
  const form = family && getValueForm(family, column)
  const sample = describeSample(column, dominantCount, form?.label ?? 'valid geometry')
  const native = declarations.some((declaration) => declaration.native)
  const createNearMiss = (evidence: string): DetectionResult => ({ status: 'near-miss', path, name, evidence })
  const isMostlyValid = validCount >= MIN_DECLARED_VALID_FRACTION * counters.sampled

  if (tag && !override) return { status: 'geometry', native, ...describeGeometry(column, tag, validCount, [sample]) }
  if (override) validateOverride(column, override, form, isMostlyValid, sample)
  const geoArrow = declarations.find((declaration) => declaration.geoArrow)?.geoArrow
  if (geoArrow) {
    const label = `GeoArrow ${geoArrow.layout}`
    return {
      status: 'convertible',
      form: label,
      geoArrow,
      ...describeGeometry(column, getBinaryEncoding(counters), validCount, [`${label} layout`]),
    }
  }
  const isDeclared = override !== undefined || declarations.length > 0
  if (!isDeclared && counters.sampled === 0) {
    return column.repeated
      ? undefined
      : {
          status: 'no-values',
          path,
          name,
          evidence: 'every value is null or blank',
        }
  }
  if (isDeclared ? !isMostlyValid : validCount < MIN_VALID_FRACTION * counters.sampled) {
    if (isDeclared) return createNearMiss(`declared by ${declarations[0].origin}, but there is ${sample}`)
    return validCount + counters.nearMissCount > 0 ? createNearMiss(sample) : undefined
  }
  if (column.repeated) return createNearMiss(`${sample}, but inside a list or map, where a row has no single geometry`)

  const encoding =
    override ??
    (column.hasMixedTypes ? getBinaryEncoding(counters) : form?.encoding) ??
    (type.kind === 'string' ? 'wkt' : 'wkb')
  const description = describeGeometry(
    column,
    encoding,
    validCount,
    override ? [`stated as ${override}`, sample] : [sample],
  )
  const needsConversion =
    form && (!form.taggable || column.hasMixedTypes || isBinaryEncoding(encoding) !== isBinaryEncoding(form.encoding))
  return needsConversion
    ? { status: 'convertible', form: form.label, ...description, warning: getParseWarning(column, encoding, true) }
    : { status: 'geometry', native, ...description }
}

/** Throws unless `override` matches `column`. A binary `override` may also name the output encoding of a conversion. */
function validateOverride(
  column: ColumnEvidence,
  override: GeometryEncoding,
  form: ValueForm | undefined,
  isMostlyValid: boolean,
  sample: string,
): void {
  const { type, declarations } = column
  const name = column.path.join('.')
  const createMismatchError = (
    problem: string,
    fix = buildMessage`${referToJob('inspect')} shows what each column contains.`,
  ): RejectedError =>
    new RejectedError('ENCODING_MISMATCH', `Column "${name}" cannot be ${override}: ${problem}.`, {
      column: name,
      option: 'geometry',
      fix,
    })
  if (column.repeated) throw createMismatchError('it is inside a list or map, where a row has no single geometry')
  const isBinary = isBinaryEncoding(override)
  const isConvertible = (form && !form.taggable && isMostlyValid) || declarations.some(({ geoArrow }) => geoArrow)
  const isTypeCompatible = isBinary ? ['binary', 'geometry', 'geography'].includes(type.kind) : type.kind === 'string'
  if (!isTypeCompatible && !(isBinary && isConvertible)) {
    throw createMismatchError(
      `its type is ${formatType(type)}. wkb and ewkb need a binary column, and wkt and geojson a string`,
    )
  }
  if (!isMostlyValid) throw createMismatchError(`there is ${sample}`)
  if (!form) return
  if (isBinary ? override === 'wkb' && form.encoding === 'ewkb' : !form.taggable || form.encoding !== override) {
    const option = form.taggable ? referToOption('geometry', { [name]: form.encoding }) : referToOption('convert', true)
    throw createMismatchError(`there is ${sample}`, buildMessage`Use ${option} instead.`)
  }
}
