import { mayContainUnparsedValues } from '../../data/statistics/find-invalid-values.js'
import { getManifestBbox } from '../../data/statistics/manifest-bbox.js'
import { type BoundingBox, unionBboxes } from '../../geometry/bounding-box.js'
import type { LiveFile } from '../../iceberg/data-file.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { MetricsModes } from '../../iceberg/metrics-modes.js'
import type { Storage } from '../../storage/storage.js'
import { getSortedRunId, isManagedDataFile } from '../../table/file-names.js'
import type { GeometryColumn } from '../../table/geometry-column.js'

/** A live data file that has rows, without its statistics. */
export interface Candidate {
  file: LiveFile
  /** The id of its sorted run. Absent if the file is not clustered. */
  run?: string
  /** Whether geoberg wrote it with values for every bbox column. */
  hasBboxValues: boolean
  bbox?: BoundingBox
  /** Whether it is clustered and its statistics allow for geometry values without bounds. */
  mayHoldUnparsed?: boolean
  /** Whether `isSelected` of `listCandidates` has rejected its manifest entry. */
  isExcluded?: boolean
}

/** Yields the non-empty data files. A file that predates one of the table's bbox columns counts as not clustered. */
export async function* listCandidates(
  storage: Storage,
  metadata: TableMetadata,
  geometry: GeometryColumn[],
  isSelected: (entry: LiveFile) => boolean = () => true,
): AsyncGenerator<Candidate> {
  const tableUuid = metadata['table-uuid']
  const metricsModes = new MetricsModes(metadata)
  for await (const entry of streamLiveFiles(storage, metadata, { content: 'data' })) {
    if (entry.rows === 0) continue
    const { columnSizes, valueCounts, nullCounts, nanCounts, lowerBounds, upperBounds, splitOffsets, ...file } = entry
    const hasBboxValues =
      isManagedDataFile(tableUuid, file.location) &&
      geometry.every(({ bbox }) => !bbox || valueCounts?.has(bbox.xmin) || !metricsModes.hasCounts(bbox.xmin))
    const run = hasBboxValues ? getSortedRunId(tableUuid, file.location) : undefined
    const mayHoldUnparsed = run !== undefined && mayContainUnparsedValues(entry, geometry)
    yield {
      file,
      run,
      hasBboxValues,
      mayHoldUnparsed,
      isExcluded: !isSelected(entry),
      bbox:
        run && geometry.length > 0
          ? getManifestBbox(entry, geometry[0], { tableUuid, allowIncomplete: true })
          : undefined,
    }
  }
}

export function computeCandidatesBbox(candidates: Candidate[]): BoundingBox | undefined {
  return candidates.reduce<BoundingBox | undefined>(
    (union, { bbox }) => (bbox ? unionBboxes(union, bbox) : union),
    undefined,
  )
}
