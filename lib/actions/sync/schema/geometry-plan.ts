import { RejectedError } from '../../../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../../../common/message.js'
import type { Conversion } from '../../../data/convert/conversions.js'
import {
  type ConvertibleGeometry,
  type DetectedGeometry,
  type DetectionResult,
  hasGeometry,
  type PlannedColumn,
  planConvertedColumns,
} from '../../../detect/detection-result.js'
import {
  type Crs,
  formatCrs,
  getCrsCode,
  getSrid,
  isJsonObject,
  isSameCrs,
  UNKNOWN_CRS,
} from '../../../geometry/crs.js'
import type { Orientation } from '../../../geometry/geography.js'
import { type FormatVersion, setProperties, type TableMetadata } from '../../../iceberg/metadata.js'
import { getCurrentSchema } from '../../../iceberg/schema.js'
import { SkippedSourceError } from '../../../sources/source.js'
import { getGeometryColumns, setGeometryTag, updateGeometryRecord } from '../../../table/geometry-tags.js'
import type { Field, GeometryEncoding, StructType, Type } from '../../../types/type.js'
import type { IngestionSettings } from '../ingestion/settings.js'
import { createNativeType, parseCrsOption } from './native-type.js'
import { findFieldByPath } from './schema-merge.js'

type GeometryDetection = DetectedGeometry | ConvertibleGeometry

/** A column that becomes geometry in this sync. */
export interface NewGeometry {
  path: string[]
  encoding: GeometryEncoding
  crs: Crs
  edges: string
  orientation?: Orientation
  /** Absent if the column is tagged without conversion. The first of `columns` is the geometry, of `type`. */
  conversion?: { type: Type; columns: PlannedColumn[]; properties?: Record<string, string> }
}

export interface GeometryRequest {
  settings: IngestionSettings
  version: FormatVersion
  isTaken(path: string[]): boolean
  onWarning(message: MessageText): void
}

const hasCodeOrProjjson = (crs: Crs): boolean => isJsonObject(crs) || getCrsCode(crs) !== undefined

/** Returns the CRS of `detection`. `settings.crs` replaces an unknown CRS, and never overrides a declared one. */
function resolveCrs(
  detection: GeometryDetection,
  all: GeometryDetection[],
  { settings, version }: GeometryRequest,
): Crs {
  const requested = settings.crs === undefined ? undefined : parseCrsOption(settings.crs)
  if (requested !== undefined && !hasCodeOrProjjson(detection.crs)) return requested
  if (requested !== undefined && all.every(({ crs }) => hasCodeOrProjjson(crs) && !isSameCrs(crs, requested))) {
    throw new RejectedError(
      'CRS_MISMATCH',
      `Column ${detection.name} is in ${formatCrs(detection.crs)}, not ${formatCrs(requested)}, and geoberg neither reprojects nor relabels.`,
      { column: detection.name, fix: buildMessage`Omit ${referToOption('crs')}.` },
    )
  }
  if (isJsonObject(requested) && !isJsonObject(detection.crs) && isSameCrs(requested, detection.crs)) return requested
  // A native type states its CRS, even as unknown.
  if (detection.crs !== null || version < 3 || (detection.status === 'geometry' && detection.native))
    return detection.crs
  throw new RejectedError(
    'CRS_REQUIRED',
    `Column ${detection.name} has no single known CRS (${detection.evidence}), and a v3 geometry column must state one.`,
    {
      column: detection.name,
      fix: buildMessage`If its values are all in one CRS, name it with ${referToOption('crs')}, such as ${referToOption('crs', 'OGC:CRS84')} for longitude and latitude, or state that it is unknown with ${referToOption('crs', UNKNOWN_CRS)}. To leave the column as it is, add ${referToOption('geometry', { [detection.name]: 'none' })}.`,
    },
  )
}

function planColumn(
  detection: GeometryDetection,
  crs: Crs,
  { version, isTaken, onWarning }: GeometryRequest,
): NewGeometry {
  const { path, name, encoding, edges, orientation, epoch, srids, evidence } = detection
  if (detection.warning) onWarning(detection.warning)
  if (crs === null && Object.keys(srids).length > 0) onWarning(`Column ${name} is given no CRS: ${evidence}.`)
  if (version < 3 && detection.status === 'geometry') return { path, encoding, crs, edges, orientation }
  if (epoch !== undefined)
    onWarning(`Column ${name} has the coordinate epoch ${epoch}, which its rewritten files will not state.`)
  const output = version < 3 && encoding === 'ewkb' ? 'ewkb' : 'wkb'
  const columns = planConvertedColumns(detection, { output, srid: getSrid(crs), isTaken })
  const typed = version < 3 ? { type: { kind: 'binary' } as const } : createNativeType(name, crs, edges)
  return { path, encoding: output, crs, edges, orientation, conversion: { ...typed, columns } }
}

/** Plans the geometry tag or conversion of each column in `detections`, none of which is geometry in the table yet. */
export function planGeometry(detections: DetectionResult[], request: GeometryRequest): NewGeometry[] {
  const detected = detections.filter(hasGeometry)
  const usable = detected.filter(({ status }) => status === 'geometry' || request.settings.convert !== false)
  for (const detection of usable.length > 0 ? detected : []) {
    if (detection.status === 'convertible' && !usable.includes(detection)) {
      request.onWarning(
        buildMessage`Column ${detection.name} holds ${detection.form} and is left as it is. A table created without ${referToOption('convert', false)} would have it as geometry.`,
      )
    }
  }
  return usable.map((detection) => planColumn(detection, resolveCrs(detection, usable, request), request))
}

export function createNoGeometryError(source: string, detections: DetectionResult[]): SkippedSourceError {
  const convertible = detections.find((detection) => detection.status === 'convertible')
  if (convertible) {
    return new SkippedSourceError(
      'CONVERSION_REQUIRED',
      `Column ${convertible.name} of ${source} holds ${convertible.form}, which cannot be tagged without conversion.`,
      {
        column: convertible.name,
        fix: buildMessage`Add ${referToOption('convert', true)} to rewrite the files with that column as binary geometry.`,
      },
    )
  }
  const rejections = detections.map(({ name, evidence }) => ` Column ${name} was rejected: ${evidence}.`)
  return new SkippedSourceError(
    'NO_GEOMETRY',
    `No geometry was found in ${source}.${rejections.slice(0, 5).join('')}`,
    {
      fix: buildMessage`Name a column and its encoding (wkb, ewkb, wkt or geojson), as in ${referToOption('geometry', { geom: 'wkb' })}, or create points from two numeric columns, as in ${referToOption('points', ['lon', 'lat'])}.`,
    },
  )
}

/** Appends the columns that conversions make and the source does not have. */
export function addDerivedColumns(schema: StructType, planned: NewGeometry[]): void {
  for (const { conversion } of planned) {
    for (const [index, { path }] of conversion?.columns.entries() ?? []) {
      if (findFieldByPath(schema, [], path)) continue
      const parent = (findFieldByPath(schema, [], path.slice(0, -1))?.type ?? schema) as StructType
      const type: Type = conversion && index === 0 ? conversion.type : { kind: 'string' }
      parent.fields.push({ name: path[path.length - 1], type, required: false })
    }
  }
}

/** Returns whether a conversion adds a column, rather than replacing its source column. */
export const isDerived = ({ kind }: Pick<Conversion, 'kind'>): boolean =>
  kind === 'points' || kind === 'geojson-members'

/** Records `crs` if it is PROJJSON for a column that has only its code, which PROJ may not define. */
export function recordProjjson(metadata: TableMetadata, fieldId: number, crs: Crs): TableMetadata {
  const current = getGeometryColumns(metadata).find((column) => column.fieldId === fieldId)?.crs
  const isMoreDetailed = typeof current === 'string' && isJsonObject(crs) && isSameCrs(current, crs)
  return isMoreDetailed ? updateGeometryRecord(metadata, fieldId, { crs }) : metadata
}

/** Tags the `planned` columns, which must be in the current schema, and returns their conversions with field ids. */
export function applyGeometry(
  metadata: TableMetadata,
  planned: NewGeometry[],
  findField: (schema: StructType, path: string[]) => Field | undefined,
): { metadata: TableMetadata; conversions: Conversion[] } {
  const schema = getCurrentSchema(metadata)
  const getFieldId = (path: string[]): number => findField(schema, path)?.id as number
  let next = metadata
  for (const { path, encoding, crs, edges, orientation, conversion } of planned) {
    if (conversion?.properties) next = recordProjjson(setProperties(next, conversion.properties), getFieldId(path), crs)
    else next = setGeometryTag(next, getFieldId(path), { encoding, crs, edges })
    if (orientation) next = updateGeometryRecord(next, getFieldId(path), { orientation })
  }
  const columns = planned.flatMap(({ conversion }) => conversion?.columns ?? [])
  return { metadata: next, conversions: columns.map(({ path, rule }) => ({ fieldId: getFieldId(path), ...rule })) }
}
