import type { Conversion } from '../../../data/convert/conversions.js'
import type { DetectionResult } from '../../../detect/detection-result.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import type { Field, StructType } from '../../../types/type.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import { type IngestionSettings, setIngestionSettings } from '../ingestion/settings.js'
import { applyGeometry, createNoGeometryError, type NewGeometry, planGeometry } from './geometry-plan.js'
import { isNewTable } from './target-schema.js'

/** The steps of schema evolution that depend on the kind of source. Files match by name, and tables by field id. */
export interface SourceSchema {
  detections: DetectionResult[]
  /** Whether the table loses all its geometry columns, so that, like a new table, it must gain one. */
  losesAllGeometry?: boolean
  /** Returns whether `detection` is for a column that may become geometry in this sync. */
  canBecomeGeometry(detection: DetectionResult): boolean
  /** Returns whether `path` is in use, so that no derived column can have it. */
  hasColumn(path: string[]): boolean
  /** Returns the field of the table's `schema` for the source's `path`. */
  findField(schema: StructType, path: string[]): Field | undefined
  /** Returns the ids in the source of the columns at `paths`. Absent if the source is read by name. */
  getSourceFieldIds?(paths: string[][]): number[]
  /** Returns the table's metadata with the source's columns, and those of `planned`, in its current schema. */
  mergeSchema(planned: NewGeometry[]): TableMetadata
  /** Completes `metadata`, whose new geometry columns are tagged, and returns it with the settings that change. */
  finishMetadata(
    metadata: TableMetadata,
    conversions: Conversion[],
  ): { metadata: TableMetadata; settings: IngestionSettings }
}

/**
 * Returns `request.metadata` with the schema, geometry tags, partition specs and ingestion settings that `source` needs.
 * Throws `RejectedError` if the table cannot hold the source's columns, or would have no geometry.
 */
export function evolveTable(request: IngestionRequest, source: SourceSchema): TableMetadata {
  const { context, metadata, settings } = request
  const planned = planGeometry(
    source.detections.filter((detection) => source.canBecomeGeometry(detection)),
    {
      settings,
      version: metadata['format-version'],
      isTaken: (path) => source.hasColumn(path),
      onWarning: context.onWarning,
    },
  )
  if (planned.length === 0 && !request.allowsNoGeometry && (isNewTable(metadata) || source.losesAllGeometry))
    throw createNoGeometryError(request.source, source.detections)

  const tagged = applyGeometry(source.mergeSchema(planned), planned, (schema, path) => source.findField(schema, path))
  const added = tagged.conversions.map((conversion) => ({
    ...conversion,
    sourceFieldIds: source.getSourceFieldIds?.(conversion.sources),
  }))
  const conversions = [...(settings.conversions ?? []), ...added]
  const finished = source.finishMetadata(tagged.metadata, conversions)
  return setIngestionSettings(finished.metadata, { ...settings, ...finished.settings, conversions })
}
