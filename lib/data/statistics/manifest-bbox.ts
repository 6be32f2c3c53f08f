import type { BoundingBox } from '../../geometry/bounding-box.js'
import { decodeBound, decodeGeometryBounds } from '../../iceberg/bounds.js'
import type { DataFile } from '../../iceberg/data-file.js'
import { isManagedDataFile } from '../../table/file-names.js'
import type { GeometryColumn } from '../../table/geometry-column.js'

export interface ManifestBboxOptions {
  tableUuid: string
  /** The result of `areBoundsVerified`. Without it, only the Havasu bounds of files that geoberg wrote are used. */
  hasVerifiedBounds?: boolean
  /** Accepts a bounding box that omits some non-null values. It is an estimate, and must not be used to prune. */
  allowIncomplete?: boolean
}

/** Returns the bounding box of `column` in `file`, or undefined if its manifest entry has none that can be trusted. */
export function getManifestBbox(
  file: DataFile,
  { fieldId, native, bbox: bboxIds }: GeometryColumn,
  { tableUuid, hasVerifiedBounds, allowIncomplete }: ManifestBboxOptions,
): BoundingBox | undefined {
  const isManaged = isManagedDataFile(tableUuid, file.location)
  const bboxNullCount = bboxIds && file.nullCounts?.get(bboxIds.xmin)
  // A value has no bounds if it could not be parsed, or was written while the column had no geometry tag.
  const hasValuesWithoutBounds = (bboxNullCount ?? 0) > (file.nullCounts?.get(fieldId) ?? 0)
  if (isManaged && hasValuesWithoutBounds && !allowIncomplete) return undefined

  const havasuBounds = isManaged || hasVerifiedBounds ? file.geometryBounds?.get(fieldId) : undefined
  const geometryBounds = native
    ? decodeGeometryBounds(file.lowerBounds?.get(fieldId), file.upperBounds?.get(fieldId))
    : havasuBounds
  if (geometryBounds && isValidBbox(geometryBounds)) return geometryBounds

  // An external writer may update a geometry and leave its bbox columns unchanged.
  if (!bboxIds || !isManaged || (bboxNullCount === undefined && !allowIncomplete)) return undefined
  const bbox = {
    xmin: decodeCoordinate(file.lowerBounds?.get(bboxIds.xmin)),
    ymin: decodeCoordinate(file.lowerBounds?.get(bboxIds.ymin)),
    xmax: decodeCoordinate(file.upperBounds?.get(bboxIds.xmax)),
    ymax: decodeCoordinate(file.upperBounds?.get(bboxIds.ymax)),
  }
  return isValidBbox(bbox) ? bbox : undefined
}

function decodeCoordinate(bound: Uint8Array | undefined): number {
  return bound ? (decodeBound({ kind: 'float', bits: 64 }, bound) as number) : Number.NaN
}

/** Returns whether `bbox` has no NaN and is not empty. `xmin > xmax` is valid: it crosses the antimeridian. */
function isValidBbox(bbox: BoundingBox): boolean {
  return bbox.ymin <= bbox.ymax && !Number.isNaN(bbox.xmin + bbox.xmax)
}
