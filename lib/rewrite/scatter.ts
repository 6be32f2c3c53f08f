import { randomBytes } from 'node:crypto'
import { sumBy } from '../common/collections.js'
import { getGroupTarget } from '../data/read/opaque-columns.js'
import type { Arena } from '../parquet/arena.js'
import { runWithLargerPool } from '../parquet/buffer-pool.js'
import { type Compress, loadZstd } from '../parquet/codecs.js'
import type { Column } from '../parquet/column.js'
import { encodeBlock, trimDictionary } from '../parquet/column-spill.js'
import { createPartitioning, partitionColumn } from '../parquet/partition.js'
import { computePlainBytes, hasLongDictionaryEntries, SHORT_VALUE_BYTES } from '../parquet/value-sizes.js'
import { isRemote } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { assignCells, type CellMap, getCellCount } from './cell-map.js'
import { createRewriteCounters } from './counters.js'
import { getArenaBytes, getMaxCellBytes, getPreferredCellBytes } from './options.js'
import { readBatches } from './read-batches.js'
import { runTaskOnce } from './results.js'
import { concatPartColumns, getMaxDefinitionLevel, getRowBounds, type Rows, toBoundsColumns } from './rows.js'
import { createSpillWriter, type SpillBlock } from './spill-writer.js'
import { serializeScatterResult } from './stored-format.js'
import { runWithArena } from './task-arena.js'
import type { PlannedGroup, RewritePlan, RewriteTarget, ScatterResult, TaskContext } from './types.js'

/** Below this mean size, scanning a WKB value again costs less than spilling its 36 bytes of bounds. */
const MIN_WKB_BYTES_FOR_BOUNDS = 64

/** Returns whether to spill the bounds of `column`, so that the gather does not scan it again. */
function shouldSpillBounds({ values }: Column, { encoding }: GeometryColumn, isRemoteSpill: boolean): boolean {
  if (!encoding.endsWith('wkb')) return true
  return !isRemoteSpill && computePlainBytes(values) > MIN_WKB_BYTES_FOR_BOUNDS * values.count
}

/**
 * Returns a function that gives each of `cellColumns` with its dictionary trimmed. If `arena` has room, all are trimmed
 * at once, which keeps their dictionary in the CPU cache.
 */
function trimCellColumns(cellColumns: Column[], arena: Arena): (cell: number) => Column {
  const maxBytes = 2 * SHORT_VALUE_BYTES * sumBy(cellColumns, ({ values }) => values.count)
  if (hasLongDictionaryEntries(cellColumns[0].values) || arena.used + maxBytes > 0.75 * arena.capacity)
    return (cell) => trimDictionary(cellColumns[cell], arena)
  const trimmed = cellColumns.map((column) => trimDictionary(column, arena))
  return (cell) => trimmed[cell]
}

/** Yields the rows of `batch` for each cell. What the caller allocates in `arena` is freed before the next cell. */
function* splitBatch(
  batch: Rows[],
  target: RewriteTarget,
  cellMap: CellMap,
  batchNumber: number,
  isRemoteSpill: boolean,
  arena: Arena,
): Generator<Rows> {
  const columns = new Map([...batch[0].columns.keys()].map((id) => [id, concatPartColumns(batch, id, arena)]))
  const [primary] = target.geometry
  const rowBounds = primary && getRowBounds(batch, target, 0, () => columns.get(primary.fieldId) as Column, arena)
  if (primary && shouldSpillBounds(columns.get(primary.fieldId) as Column, primary, isRemoteSpill))
    for (const [id, column] of toBoundsColumns(rowBounds, 0)) columns.set(id, column)
  const cells = assignCells(
    cellMap,
    rowBounds?.bboxes,
    sumBy(batch, (rows) => rows.rowCount),
    batchNumber,
    arena,
  )
  const partitioning = createPartitioning(cells, getCellCount(cellMap))
  const leaves = Array.from(columns, ([id, column]) => ({
    id,
    cellColumns: partitionColumn(column, getMaxDefinitionLevel(target, id), partitioning, arena),
  })).map(({ id, cellColumns }) => ({ id, getCellColumn: trimCellColumns(cellColumns, arena) }))
  const mark = arena.used
  for (let cell = 0; cell < getCellCount(cellMap); cell++) {
    const rowCount = partitioning.starts[cell + 1] - partitioning.starts[cell]
    yield { rowCount, columns: new Map(leaves.map(({ id, getCellColumn }) => [id, getCellColumn(cell)])) }
    arena.used = mark
  }
}

function* encodeBlocks(
  cells: Iterable<Rows>,
  compress: Compress | undefined,
  arena: Arena,
): Generator<SpillBlock | undefined> {
  for (const rows of cells) {
    const block = rows.rowCount > 0 ? encodeBlock(rows, arena) : undefined
    yield block && { stored: compress?.(block, 1, arena) ?? block, length: block.length, rowCount: rows.rowCount }
  }
}

/** Returns the maximum decoded size of a batch of `group`, which must have a cell map. */
function getMaxBatchBytes({ location, options }: RewritePlan, { decodedBytes, cellMap }: PlannedGroup): number {
  return Math.min(
    Math.max(getPreferredCellBytes(location), decodedBytes / getCellCount(cellMap as CellMap)),
    getMaxCellBytes(options),
  )
}

async function scatterSlices(storage: Storage, plan: RewritePlan, index: number, arena: Arena): Promise<ScatterResult> {
  const { slices, group: groupIndex } = plan.scatters[index]
  const group = plan.groups[groupIndex]
  const target = getGroupTarget(plan.target, group)
  const cellMap = group.cellMap as CellMap
  const maxBatchBytes = getMaxBatchBytes(plan, group)
  const spill = `${plan.location}.spill-${index}-${randomBytes(4).toString('hex')}`
  const read = createRewriteCounters()
  // Over a network, compression saves more transfer time than it costs.
  const compress = isRemote(spill) ? (await loadZstd()).compress : undefined
  const writer = createSpillWriter(await storage.create(spill, { scratch: true }), plan.options)
  try {
    const options = {
      target,
      group,
      slices,
      partBytes: maxBatchBytes * 0.75,
      batchBytes: maxBatchBytes * 0.4,
      counters: read,
      arena,
    }
    let batchNumber = index
    for await (const batch of readBatches(storage, options))
      await writer.writeBatch(
        encodeBlocks(splitBatch(batch, target, cellMap, batchNumber++, isRemote(spill), arena), compress, arena),
      )
    return { spill, blockIndexes: await writer.close(), read }
  } catch (error) {
    await writer.abort().catch(() => {})
    throw error
  }
}

/** Reads the slices of scatter task `index` and writes one spill object, with one block per batch and cell. */
export function runScatter({ storage }: TaskContext, plan: RewritePlan, index: number): Promise<void> {
  return runTaskOnce(storage, plan, 'scatter', index, () =>
    runWithArena(getArenaBytes(plan.options), (arena) =>
      runWithLargerPool(getMaxCellBytes(plan.options) / 2, () => scatterSlices(storage, plan, index, arena)),
    ).then(serializeScatterResult),
  )
}
