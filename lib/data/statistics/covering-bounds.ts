import { mapConcurrently } from '../../common/concurrency.js'
import { containsBbox } from '../../geometry/bounding-box.js'
import type { LiveFile } from '../../iceberg/data-file.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { writeSnapshot } from '../../iceberg/write-snapshot.js'
import type { Storage } from '../../storage/storage.js'
import { areBoundsVerified, markBoundsVerified } from '../../table/bounds-trust.js'
import { isManagedDataFile } from '../../table/file-names.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { openDataFile } from '../read/data-file-reader.js'
import { type PlannedFile, planFiles } from '../read/plan-files.js'
import { getReadTarget } from '../read/read-target.js'
import {
  buildBoundsSummary,
  computeFileBounds,
  type HavasuBounds,
  isSourceChangedError,
  listTaggedColumns,
} from './file-bounds.js'
import { FooterBounds } from './footer-bounds.js'

const CONCURRENT_FILES = 8

/** Returns the correct Havasu bounds of `entry` if its stored ones came from a covering and are too small. */
async function findCorrectedBounds(
  storage: Storage,
  metadata: TableMetadata,
  { entry, task }: PlannedFile,
): Promise<HavasuBounds | undefined> {
  const tableUuid = metadata['table-uuid']
  const stored = entry.geometryBounds as HavasuBounds
  try {
    const file = await openDataFile(storage, task, getReadTarget(metadata))
    const columns = getGeometryColumns(metadata)
    if (!columns.some((column) => new FooterBounds(file, column, tableUuid).hasCovering)) return undefined
    const measured = await computeFileBounds(file, listTaggedColumns(metadata), tableUuid)
    const isCorrect = [...measured].every(([fieldId, bbox]) => containsBbox(stored.get(fieldId) ?? bbox, bbox))
    return isCorrect ? undefined : new Map([...stored, ...measured])
  } catch (error) {
    // An in-place file that its source has changed stays without bounds until a sync replaces it.
    if (isSourceChangedError(error, task)) return new Map()
    throw error
  }
}

/**
 * Corrects the Havasu bounds that were copied from an unchecked covering, and marks the table's bounds as verified.
 * Returns `metadata` itself if they already are, or if no such bounds can exist. Under `dryRun` it writes nothing.
 */
export async function repairCoveringBounds(
  storage: Storage,
  metadata: TableMetadata,
  dryRun = false,
): Promise<TableMetadata> {
  if (areBoundsVerified(metadata)) return metadata
  const files = await planFiles(storage, metadata, {
    statistics: true,
    ignoreDeletes: true,
    select: (file) =>
      file.geometryBounds && !isManagedDataFile(metadata['table-uuid'], file.location) ? file : undefined,
  })
  if (files.length === 0) return metadata
  if (dryRun) return markBoundsVerified(metadata)
  const corrections = new Map<string, HavasuBounds>()
  await mapConcurrently(files, CONCURRENT_FILES, async (file) => {
    const bounds = await findCorrectedBounds(storage, metadata, file)
    if (bounds) corrections.set(file.entry.location, bounds)
  })
  if (corrections.size === 0) return markBoundsVerified(metadata)
  const correctEntry = (entry: LiveFile): LiveFile => {
    const bounds = corrections.get(entry.location)
    return bounds ? { ...entry, geometryBounds: bounds.size > 0 ? bounds : undefined } : entry
  }
  const corrected = await writeSnapshot(storage, metadata, {
    operation: 'replace',
    havasuBounds: true,
    amend: {
      needed: async (manifest) => (await manifest.readEntries()).some(({ file }) => corrections.has(file.location)),
      apply: async (files) => files.map(correctEntry),
    },
    summary: buildBoundsSummary(metadata),
  })
  return markBoundsVerified(corrected)
}
