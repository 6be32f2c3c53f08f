import { awaitAll } from '../common/concurrency.js'
import { getGroupTarget } from '../data/read/opaque-columns.js'
import type { Arena } from '../parquet/arena.js'
import { isRemote } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import { CellWriter } from './cell-writer.js'
import { createRewriteCounters, type RewriteCounters } from './counters.js'
import { getArenaBytes, getMaxCellBytes } from './options.js'
import { readBatches } from './read-batches.js'
import { readScatterResults, runTaskOnce } from './results.js'
import { readSpilledCell } from './spill-reader.js'
import { serializeGatherResult } from './stored-format.js'
import { runWithArena } from './task-arena.js'
import type { CellRange, GatheredGroup, RewritePlan, TaskContext } from './types.js'

/** Closing a local file waits for the disk twice, so later groups proceed meanwhile. An upload would hold its buffer. */
const MAX_CLOSING_GROUPS = 8

async function writeSpilledCells(
  storage: Storage,
  plan: RewritePlan,
  { group, fromCell, toCell, cellsPerFile = toCell - fromCell }: CellRange,
  writer: CellWriter,
  arena: Arena,
): Promise<void> {
  const scatters = [...plan.scatters.keys()].filter((index) => plan.scatters[index].group === group)
  const scatterResults = await readScatterResults(storage, plan, scatters)
  for (let cell = fromCell; cell < toCell; cell++) {
    if ((cell - fromCell) % cellsPerFile === 0) await writer.closeFiles()
    for await (const parts of readSpilledCell(storage, scatterResults, cell, plan.options, arena))
      await writer.writeCell(parts, arena)
  }
}

async function writeWholeGroup(
  storage: Storage,
  plan: RewritePlan,
  index: number,
  counters: RewriteCounters,
  writer: CellWriter,
  arena: Arena,
): Promise<void> {
  const group = plan.groups[index]
  const slices = group.files.map(({ rows }, file) => ({ file, fromRow: 0, toRow: rows }))
  const batchBytes = getMaxCellBytes(plan.options)
  const batches = readBatches(storage, {
    target: getGroupTarget(plan.target, group),
    group,
    slices,
    partBytes: batchBytes / 4,
    batchBytes,
    counters,
    arena,
  })
  for await (const parts of batches) await writer.writeCell(parts, arena)
}

async function gatherCells(
  storage: Storage,
  plan: RewritePlan,
  index: number,
  arena: Arena,
  pageArena: Arena,
): Promise<GatheredGroup[]> {
  const task = plan.gathers[index]
  const gathered: GatheredGroup[] = []
  const closing: Promise<void>[] = []
  const maxClosingCount = isRemote(plan.location) ? 0 : MAX_CLOSING_GROUPS
  try {
    for (const group of 'groups' in task ? task.groups : [task.group]) {
      const read = createRewriteCounters()
      const writer = new CellWriter(storage, plan, group, pageArena)
      const abortWriter = async (error: unknown): Promise<never> => {
        await writer.abort()
        throw error
      }
      await ('groups' in task
        ? writeWholeGroup(storage, plan, group, read, writer, arena)
        : writeSpilledCells(storage, plan, task, writer, arena)
      ).catch(abortWriter)
      const closed = writer.closeFiles().catch(abortWriter)
      // A rejection is thrown when it is awaited.
      closed.catch(() => {})
      if (closing.push(closed) > maxClosingCount) await closing.shift()
      gathered.push({ group, outputFiles: writer.outputFiles, read, written: writer.written })
    }
    await awaitAll(closing)
  } finally {
    await Promise.allSettled(closing)
  }
  return gathered
}

/**
 * Runs gather task `index`: reads its cells from the spill, or its small file groups directly, and writes output files.
 */
export function runGather({ storage }: TaskContext, plan: RewritePlan, index: number): Promise<void> {
  return runTaskOnce(storage, plan, 'gather', index, () =>
    runWithArena(getArenaBytes(plan.options), (arena) =>
      runWithArena(getMaxCellBytes(plan.options), (pageArena) => gatherCells(storage, plan, index, arena, pageArena)),
    ).then(serializeGatherResult),
  )
}
