import { RejectedError } from '../../../common/errors.js'
import { buildMessage, joinTexts, type MessageText, referToJob, referToOption } from '../../../common/message.js'
import type { Conversion } from '../../../data/convert/conversions.js'
import type { GeometryRule } from '../../../data/convert/geometry-values.js'
import type { Declaration } from '../../../detect/declarations.js'
import {
  type ConvertibleGeometry,
  type DetectedGeometry,
  type DetectionResult,
  hasGeometry,
} from '../../../detect/detection-result.js'
import { type Crs, formatCrs, getSrid, isSameCrs } from '../../../geometry/crs.js'
import { RANGE_FIX } from '../../../geometry/geography.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import type { GeometryColumn } from '../../../table/geometry-column.js'
import { getGeometryColumns, setGeometryTag } from '../../../table/geometry-tags.js'
import type { GeometryEncoding } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import { isDerived } from './geometry-plan.js'
import type { SourceColumns } from './replaced-columns.js'
import { findFieldByPath, suggestRebuild } from './schema-merge.js'

type GeometryDetection = DetectedGeometry | ConvertibleGeometry
type WarningListener = (message: MessageText) => void

/** The CRS, edges and orientation that a footer or the table declares for a column. */
export interface CrsDeclaration extends Pick<Declaration, 'crs' | 'edges' | 'orientation'> {
  /** The location of the file, or the name of the table. */
  origin: string
}

/**
 * Throws if `declarations` differ in CRS or edges, since a rewrite would relabel coordinates. A null CRS matches any.
 */
export function assertConsistentCrs(table: string, column: string, declarations: CrsDeclaration[]): void {
  const withCrs = declarations.filter(({ crs }) => crs !== null)
  const otherCrs = withCrs.find(({ crs }) => !isSameCrs(crs, withCrs[0].crs))
  const otherEdges = declarations.find(({ edges }) => edges !== declarations[0].edges)
  const descriptions = otherCrs
    ? [withCrs[0], otherCrs].map(({ crs, origin }) => `the CRS ${formatCrs(crs)} in ${origin}`)
    : otherEdges && [declarations[0], otherEdges].map(({ edges, origin }) => `${edges} edges in ${origin}`)
  if (!descriptions) return
  throw new RejectedError('CRS_MISMATCH', `Column ${column} has ${descriptions.join(' but ')}.`, {
    column,
    file: (otherCrs ?? otherEdges)?.origin,
    fix: joinTexts([
      'Reproject the files that differ, or migrate them as a separate table.',
      declarations[0].origin === table ? suggestRebuild(table) : undefined,
    ]),
  })
}

/**
 * Throws if `declarations` differ in orientation, by which one ring encloses different areas. Only warns if `table`
 * lacks the orientation of its files, since that misreads no polygon smaller than a hemisphere.
 */
export function checkOrientation(
  table: string,
  column: string,
  declarations: CrsDeclaration[],
  onWarning: WarningListener,
): void {
  const oriented = declarations.find(({ orientation }) => orientation !== undefined)
  const unoriented = declarations.find(({ orientation }) => orientation === undefined)
  if (!oriented || !unoriented) return
  const problem = `Column ${column} has counterclockwise rings in ${oriented.origin} but no orientation in ${unoriented.origin}`
  if (unoriented.origin === table) {
    const rebuild = referToJob('sync', { table, rebuild: true })
    onWarning(
      buildMessage`${problem}, which reads each ring as its smaller side. To adopt the orientation, run ${rebuild}.`,
    )
    return
  }
  throw new RejectedError('CRS_MISMATCH', `${problem}.`, {
    column,
    file: unoriented.origin,
    fix: 'Orient the rings and declare that in every file, or migrate the files that differ as a separate table.',
  })
}

/** Throws if `column` is geography and `detection`, a sample of new files, has a coordinate outside its range. */
export function assertSampleInRange({ name, edges }: GeometryColumn, detection: DetectionResult): void {
  if (edges === 'planar' || !hasGeometry(detection) || !detection.rangeProblem) return
  throw new RejectedError('INVALID_GEOMETRY', `In column ${name}, ${detection.rangeProblem}.`, {
    column: name,
    fix: RANGE_FIX,
  })
}

const isWkbFamily = (encoding: GeometryEncoding): boolean => encoding === 'wkb' || encoding === 'ewkb'

/** Returns whether the values of `detection` can be imported in place into a column that is tagged `encoding`. */
function matchesEncoding(detection: GeometryDetection, encoding: GeometryEncoding): boolean {
  if (detection.status === 'convertible') return false
  return detection.encoding === encoding || (isWkbFamily(encoding) && isWkbFamily(detection.encoding))
}

/** Returns the CRS of `column` once it has the values of `detection`: null, with a warning, if their SRIDs differ. */
function mergeCrs({ name, crs }: GeometryColumn, detection: GeometryDetection, onWarning: WarningListener): Crs {
  const srids = Object.keys(detection.srids)
  if (crs === null || srids.length === 0 || isSameCrs(crs, detection.crs)) return crs
  onWarning(`Column ${name} no longer has the one CRS ${formatCrs(crs)}: the new files have SRID ${srids}.`)
  return null
}

/** Updates the geometry tag of `column` for `detection`, a sample of new files. Throws if their encodings conflict. */
export function applyGeometryDrift(
  metadata: TableMetadata,
  table: string,
  column: GeometryColumn,
  detection: DetectionResult,
  onWarning: WarningListener,
): TableMetadata {
  const { name, fieldId } = column
  if (!hasGeometry(detection)) {
    if (detection.status === 'near-miss')
      onWarning(`Column ${name} has invalid values in the new files: ${detection.evidence}.`)
    return metadata
  }
  if (detection.sampled === 0) return metadata
  if (!matchesEncoding(detection, column.encoding)) {
    throw new RejectedError(
      'ENCODING_MISMATCH',
      `Column ${name} of ${table} is tagged ${column.encoding}, but the new files have ${detection.evidence}.`,
      {
        table,
        column: name,
        fix: buildMessage`Add ${referToOption('convert', true)} to convert them. ${suggestRebuild(table)}`,
      },
    )
  }
  if (detection.warning) onWarning(detection.warning)
  // All WKB is EWKB.
  const encoding = detection.encoding === 'ewkb' ? 'ewkb' : column.encoding
  return setGeometryTag(metadata, fieldId, { encoding, crs: mergeCrs(column, detection, onWarning) })
}

/** Returns the rule that reads `column` from every serialized form, starting from its `current` conversion, if any. */
function toGeometryRule(column: GeometryColumn, current: Conversion | undefined): GeometryRule {
  if (current?.kind === 'geometry') return current
  const geoArrow =
    current?.kind === 'geoarrow' ? { layout: current.layout, interleaved: current.interleaved } : undefined
  return { kind: 'geometry', output: column.native ? 'wkb' : column.encoding, srid: getSrid(column.crs), geoArrow }
}

/**
 * Returns `request` with a conversion for each geometry column that its files, which have `signatures` and
 * `detections`, hold in another encoding than the table. The table keeps such a conversion for all later files.
 */
export function planEncodingConversions(
  request: IngestionRequest,
  { schema, mapping }: SourceColumns,
  signatures: Map<FooterSignature, string>,
  detections: DetectionResult[],
): IngestionRequest {
  const { context, settings } = request
  if (settings.convert === false) return request
  let { metadata } = request
  let conversions = settings.conversions ?? []
  for (const detection of detections.filter(hasGeometry)) {
    const { path } = detection
    const field = findFieldByPath(schema, mapping, path)
    const column = getGeometryColumns(metadata).find(({ fieldId }) => fieldId === field?.id)
    const current = conversions.find(({ fieldId }) => fieldId === field?.id)
    if (!field || !column || (current && isDerived(current))) continue
    const fileKinds = [...signatures.keys()].map((signature) => findFieldByPath(signature.schema, [], path)?.type.kind)
    const hasStrings = fileKinds.includes('string')
    const hasBytes = fileKinds.some((kind) => kind === 'binary' || kind === 'geometry' || kind === 'geography')
    const geoArrow = detection.status === 'convertible' ? detection.geoArrow : undefined
    const hasOtherForm = current
      ? current.kind === 'geoarrow' && (hasStrings || hasBytes)
      : (field.type.kind === 'string' ? hasBytes : hasStrings) ||
        (detection.sampled > 0 && !matchesEncoding(detection, column.encoding))
    if (!hasOtherForm && !geoArrow && current?.kind !== 'geometry') continue

    const rule = { ...toGeometryRule(column, current), ...(geoArrow && { geoArrow }) }
    const canKeepSrids = !column.native && (current?.kind !== 'geometry' || current.output !== 'wkb')
    if (canKeepSrids && Object.keys(detection.srids).length > 0) {
      const crs = mergeCrs(column, detection, context.onWarning)
      // Without one CRS for the column, each value keeps its SRID.
      if (crs === null) Object.assign(rule, { srid: undefined, output: rule.output === 'wkb' ? 'ewkb' : rule.output })
      metadata = setGeometryTag(metadata, column.fieldId, { encoding: rule.output, crs })
    }
    const conversion = { ...rule, fieldId: column.fieldId, sources: current?.sources ?? [path] }
    conversions = current ? conversions.with(conversions.indexOf(current), conversion) : [...conversions, conversion]
  }
  return { ...request, metadata, settings: { ...settings, conversions } }
}
