import { mapConcurrently } from '../common/concurrency.js'
import { GeobergError } from '../common/errors.js'
import { indexLeavesById } from '../data/read/read-target.js'
import type { DataFile } from '../iceberg/data-file.js'
import type { Leaf } from '../parquet/schema.js'
import type { Storage } from '../storage/storage.js'
import { formatFieldPath } from '../types/type.js'
import { countLeaf, createRewriteCounters, type RewriteCounters } from './counters.js'
import { parseGatherResult, parseScatterResult, readRecord, writeRecordOnce } from './stored-format.js'
import { getGroupRowCount } from './task-planner.js'
import type { GatheredGroup, PlannedGroup, RewritePlan, ScatterResult, TaskContext } from './types.js'

const CONCURRENT_READS = 16

export type Phase = 'scatter' | 'gather'

const getResultLocation = (plan: RewritePlan, phase: Phase, index: number): string =>
  `${plan.location}.${phase}-${index}`

/**
 * Runs `task` and stores its serialized result, unless one is stored already. Concurrent attempts write separate
 * objects, and only the first stored result counts.
 */
export async function runTaskOnce(
  storage: Storage,
  plan: RewritePlan,
  phase: Phase,
  index: number,
  task: () => Promise<unknown>,
): Promise<void> {
  const location = getResultLocation(plan, phase, index)
  if (!(await storage.stat(location))) await writeRecordOnce(storage, location, await task())
}

export function readScatterResults(
  storage: Storage,
  plan: RewritePlan,
  indexes: Iterable<number>,
): Promise<ScatterResult[]> {
  return mapConcurrently(indexes, CONCURRENT_READS, async (index) =>
    parseScatterResult(await readRecord(storage, getResultLocation(plan, 'scatter', index))),
  )
}

function readGatherResults(storage: Storage, plan: RewritePlan): Promise<GatheredGroup[][]> {
  return mapConcurrently(plan.gathers.keys(), CONCURRENT_READS, async (index) =>
    parseGatherResult(await readRecord(storage, getResultLocation(plan, 'gather', index))),
  )
}

export interface RewrittenGroup {
  group: PlannedGroup
  outputFiles: DataFile[]
}

function addCounters(total: RewriteCounters, part: RewriteCounters): void {
  total.rowsRead += part.rowsRead
  for (const [id, [entryCount, valueCount]] of part.leaves) countLeaf(total, id, entryCount, valueCount)
}

function assertCountsMatch(
  plan: RewritePlan,
  group: PlannedGroup,
  read: RewriteCounters,
  written: RewriteCounters,
): void {
  const createMismatchError = (mismatch: string): GeobergError =>
    new GeobergError(
      'REWRITE_FAILED',
      `The rewrite of ${plan.table} ${mismatch}, in the file group of ${group.files[0].location}. Nothing was committed.`,
      { table: plan.table, file: group.files[0].location },
    )
  if (read.rowsRead !== getGroupRowCount(group))
    throw createMismatchError(`read ${read.rowsRead} of ${getGroupRowCount(group)} rows`)
  for (const [id, [entryCount, valueCount]] of read.leaves) {
    const [entriesWritten, valuesWritten] = written.leaves.get(id) ?? [0, 0]
    if (entryCount === entriesWritten && valueCount === valuesWritten) continue
    const name = formatFieldPath((indexLeavesById(group.schema ?? plan.target.schema).get(id) as Leaf).fieldPath)
    throw createMismatchError(
      `read ${valueCount} values of ${name} in ${entryCount} level entries but wrote ${valuesWritten} in ${entriesWritten}`,
    )
  }
}

/** Returns the output files of each file group, in plan order. Throws if a leaf's read and written counts differ. */
export async function collectRewrite({ storage }: TaskContext, plan: RewritePlan): Promise<RewrittenGroup[]> {
  const totals = plan.groups.map((group) => ({
    group,
    outputFiles: [] as DataFile[],
    read: createRewriteCounters(),
    written: createRewriteCounters(),
  }))
  const scatterResults = await readScatterResults(storage, plan, plan.scatters.keys())
  for (const [index, { read }] of scatterResults.entries()) addCounters(totals[plan.scatters[index].group].read, read)
  for (const { group, outputFiles, read, written } of (await readGatherResults(storage, plan)).flat()) {
    totals[group].outputFiles.push(...outputFiles)
    addCounters(totals[group].read, read)
    addCounters(totals[group].written, written)
  }
  return totals.map(({ group, outputFiles, read, written }): RewrittenGroup => {
    assertCountsMatch(plan, group, read, written)
    return { group, outputFiles }
  })
}
