import { mapConcurrently } from '../common/concurrency.js'
import { CorruptError } from '../common/errors.js'
import { type Arena, asDataView } from '../parquet/arena.js'
import { loadZstd } from '../parquet/codecs.js'
import { decodeBlock } from '../parquet/column-spill.js'
import { isRemote } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import { getMaxCellBytes, type RewriteOptions } from './options.js'
import { ROW_OVERHEAD_BYTES, type Rows } from './rows.js'
import { BLOCK_HEADER_BYTES } from './spill-writer.js'
import type { ScatterResult } from './types.js'

export const CONCURRENT_SPILL_READS = 8

/** The byte range of one cell in one segment of a spill object. */
interface Extent {
  spill: string
  start: number
  end: number
  /** The uncompressed length of its blocks. Only a spill on S3 is compressed. */
  length: number
  rowCount: number
}

function listCellExtents(scatterResults: ScatterResult[], cell: number): Extent[] {
  return scatterResults.flatMap(({ spill, blockIndexes }) =>
    blockIndexes.flatMap((blockIndex, index) => {
      const start = cell > 0 ? blockIndex[3 * cell - 3] : (blockIndexes[index - 1]?.at(-3) ?? 0)
      const [end, length, rowCount] = blockIndex.subarray(3 * cell)
      return rowCount > 0 ? [{ spill, start, end, length, rowCount }] : []
    }),
  )
}

/** Splits `extents` into passes of at most `maxBytes`. Their row groups overlap, but memory stays bounded. */
function splitIntoPasses(extents: Extent[], maxBytes: number): Extent[][] {
  const passes: Extent[][] = []
  let passBytes = Number.POSITIVE_INFINITY
  for (const extent of extents) {
    const extentBytes = extent.length + extent.rowCount * ROW_OVERHEAD_BYTES
    if (passBytes + extentBytes > maxBytes) {
      passes.push([])
      passBytes = 0
    }
    passes[passes.length - 1].push(extent)
    passBytes += extentBytes
  }
  return passes
}

/** Yields the stored bytes and the uncompressed length of each block of a merged extent. */
function* splitMergedExtent(bytes: Uint8Array): Generator<[Uint8Array, number]> {
  const view = asDataView(bytes)
  for (let offset = 0; offset < bytes.length; ) {
    const start = offset + BLOCK_HEADER_BYTES
    const end = start + view.getInt32(offset, true)
    yield [bytes.subarray(start, end), view.getInt32(offset + 4, true)]
    offset = end
  }
}

function assertLength(spill: string, bytes: Uint8Array, expectedLength: number): void {
  if (bytes.length === expectedLength) return
  throw new CorruptError(
    'CORRUPT_STATE',
    `The spill ${spill} is truncated: a block has ${bytes.length} bytes, expected ${expectedLength}.`,
    { file: spill },
  )
}

async function readExtent(storage: Storage, extent: Extent, isMerged: boolean, arena: Arena): Promise<Rows[]> {
  const { spill, start, end } = extent
  const decompress = isRemote(spill) ? (await loadZstd()).decompress : undefined
  const bytes = await storage.read(spill, {
    range: { start, end },
    allocate: decompress ? undefined : (length) => arena.allocateBytes(length),
  })
  assertLength(spill, bytes, end - start)
  const blocks: Iterable<[Uint8Array, number]> = isMerged ? splitMergedExtent(bytes) : [[bytes, extent.length]]
  return Array.from(blocks, ([stored, length]) => {
    const block = decompress?.(stored, length, arena) ?? stored
    assertLength(spill, block, length)
    return decodeBlock(block.byteOffset % 8 === 0 ? block : arena.copy(block))
  })
}

/** Yields the rows of `cell`, in several passes if they exceed the memory of `options`. Each pass resets `arena`. */
export async function* readSpilledCell(
  storage: Storage,
  scatterResults: ScatterResult[],
  cell: number,
  options: RewriteOptions,
  arena: Arena,
): AsyncGenerator<Rows[]> {
  const isMerged = options.stagingBytes !== undefined
  for (const pass of splitIntoPasses(listCellExtents(scatterResults, cell), 1.25 * getMaxCellBytes(options))) {
    arena.used = 0
    const extentRows = await mapConcurrently(pass, CONCURRENT_SPILL_READS, (extent) =>
      readExtent(storage, extent, isMerged, arena),
    )
    yield extentRows.flat()
  }
}
