import { sumBy } from '../../common/collections.js'
import { MiB } from '../../common/units.js'
import { intersectsBbox } from '../../geometry/bounding-box.js'
import { getPartitionKey } from '../../iceberg/partition.js'
import { isSyncedFile, type SourceIndex } from '../../table/source-index/source-index.js'
import { type Candidate, computeCandidatesBbox } from './candidates.js'

/** Each overlapping run costs a small query one more row group. */
const MAX_OVERLAPPING_RUNS = 4
/** A run joins a merge that is at least half its size, so a row is rewritten a logarithmic number of times. */
const SIZE_RATIO = 2
/** A smaller run is merged even if it overlaps no other, since each file costs every query a manifest entry. */
const SMALL_RUN_BYTES = MiB

type SizedFile = { file: { location: string; size: number } }

const sumFileSizes = (candidates: SizedFile[]): number => sumBy(candidates, ({ file }) => file.size)

export function groupBy<T>(items: Iterable<T>, getKey: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>()
  for (const item of items) {
    const key = getKey(item)
    if (!groups.get(key)?.push(item)) groups.set(key, [item])
  }
  return [...groups.values()]
}

/**
 * Splits `candidates` into the sets whose files may be rewritten together: by partition, and with the rows of external
 * writers apart from source rows, whose output files a sync may have to remove whole.
 */
export function groupByPartition(candidates: Candidate[], sourceIndex: SourceIndex | undefined): Candidate[][] {
  return groupBy(
    candidates,
    ({ file }) => `${Boolean(sourceIndex && isSyncedFile(sourceIndex, file.location))}${getPartitionKey(file)}`,
  )
}

/** Returns the sorted runs to merge with `newBytes` of new files, whose bounds are unknown. */
function selectRunsToMerge(clustered: Candidate[], newBytes: number, maxBytes: number): Candidate[][] {
  const runs = groupBy(clustered, ({ run }) => run as string).map((files) => ({
    files,
    bbox: computeCandidatesBbox(files),
    sizeBytes: sumFileSizes(files),
  }))
  const overlapping = runs
    .filter(
      (run) =>
        run.sizeBytes < maxBytes / 2 &&
        (run.sizeBytes < SMALL_RUN_BYTES ||
          runs.some((other) => other !== run && run.bbox && other.bbox && intersectsBbox(run.bbox, other.bbox))),
    )
    .sort((a, b) => a.sizeBytes - b.sizeBytes)
  if (overlapping.length < MAX_OVERLAPPING_RUNS) return []
  const merged: Candidate[][] = []
  let sizeBytes = newBytes
  for (const run of overlapping) {
    // Without new files, it takes two runs to remove one.
    const exceedsLimit =
      overlapping.length - merged.length >= MAX_OVERLAPPING_RUNS || (newBytes === 0 && merged.length < 2)
    if (sizeBytes + run.sizeBytes > maxBytes || !(exceedsLimit || run.sizeBytes <= SIZE_RATIO * sizeBytes)) break
    merged.push(run.files)
    sizeBytes += run.sizeBytes
  }
  return merged
}

/**
 * Returns groups of equal size, of about `maxBytes` at most. Files that are adjacent by name tend to be so in space.
 */
export function binPackFiles<T extends SizedFile>(candidates: T[], maxBytes: number): T[][] {
  const groupBytes = sumFileSizes(candidates) / Math.ceil(sumFileSizes(candidates) / maxBytes)
  let cumulativeBytes = 0
  const sorted = candidates.toSorted((a, b) => (a.file.location < b.file.location ? -1 : 1))
  return groupBy(sorted, ({ file }) => {
    cumulativeBytes += file.size
    return String(Math.floor((cumulativeBytes - file.size / 2) / groupBytes))
  })
}

/**
 * Returns the files of the runs to merge in a `partition` without unclustered files. The runs of the latest commit are
 * left out: their source files are the most likely to be replaced, which costs a rewrite of the whole run.
 */
function selectFilesToMerge(partition: Candidate[], maxBytes: number): Candidate[] {
  const latest = partition.reduce((max, { file }) => Math.max(max, file.sequenceNumber), 0)
  const earlier = partition.filter(({ file }) => file.sequenceNumber < latest)
  const runs = selectRunsToMerge(earlier, 0, maxBytes)
  return runs.length > 1 ? runs.flat() : []
}

/** Returns the file groups to rewrite in `partition`: unclustered files and small runs, or with `all` every file. */
export function selectFileGroups(partition: Candidate[], maxBytes: number, all: boolean): Candidate[][] {
  const unclustered = all ? partition : partition.filter(({ run }) => !run)
  if (unclustered.length === 0) return binPackFiles(selectFilesToMerge(partition, maxBytes), maxBytes)
  const merged = all
    ? []
    : selectRunsToMerge(
        partition.filter(({ run }) => run),
        sumFileSizes(unclustered),
        maxBytes,
      )
  return binPackFiles([...unclustered, ...merged.flat()], maxBytes)
}
