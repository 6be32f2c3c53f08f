import { isUtf8 } from 'node:buffer'
import { sumBy } from '../../common/collections.js'
import { TextBuffer } from '../../common/text-buffer.js'
import { KiB, MiB } from '../../common/units.js'
import { Arena } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import { advanceCursor, START_CURSOR, sliceColumn } from '../../parquet/levels.js'
import { getScalar } from '../../parquet/scalars.js'
import { buildLeaves, getLeafField, type Leaf } from '../../parquet/schema.js'
import { computePlainBytes } from '../../parquet/value-sizes.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { formatScalar } from '../../types/format-scalar.js'
import { createBatchArena, type Encoding, type Part } from './encoding.js'
import type { FieldWriter, TextTarget } from './field-writer.js'
import { ROW_SLOTS } from './slot-layout.js'
import { ValueReader } from './value-reader.js'

/** The size of a block's values, such that its text stays in the processor's cache until it is joined. */
const BLOCK_BYTES = 192 * KiB
/** The blocks of a wide table are larger, since each leaf has a fixed cost per block. */
const MIN_BLOCK_BYTES_PER_LEAF = 4 * KiB
const BLOCK_ARENA_BYTES = 4 * MiB

/** The rows of a stream as the target of field writers. */
export class TextRows implements TextTarget {
  readonly buffer = new TextBuffer()
  readonly leaves: Leaf[]
  readonly readers: ValueReader[]
  readonly arena = new Arena(BLOCK_ARENA_BYTES)
  columns: Column[] = []
  private readonly batchArena = createBatchArena()

  constructor(private readonly stream: RowStream) {
    this.leaves = buildLeaves(stream.schema)
    this.readers = this.leaves.map(() => new ValueReader())
  }

  findGeometry(leaf: Leaf): GeometryColumn | undefined {
    return this.stream.geometry.find(({ fieldId }) => fieldId === getLeafField(leaf).id)
  }

  /** Returns the text of the value at `index` of `leaf` in the current block. */
  formatValue(leaf: Leaf, index: number): string {
    return formatScalar(getScalar(this.readers[leaf.index].values, index, leaf), leaf.type)
  }

  /** Yields the row count of each block, once it is the current one and `buffer` is empty. */
  async *readBlocks(): AsyncGenerator<number> {
    const blockBytes = Math.max(BLOCK_BYTES, this.leaves.length * MIN_BLOCK_BYTES_PER_LEAF)
    for await (const { rowCount, columns } of this.stream.readBatches(this.batchArena)) {
      const sizeBytes = sumBy(columns, ({ entryCount, values }) => 4 * entryCount + computePlainBytes(values))
      const blockRowCount = Math.ceil(rowCount / Math.max(Math.round(sizeBytes / blockBytes), 1))
      const cursors = columns.map(() => START_CURSOR)
      for (let row = 0; row < rowCount; row += blockRowCount) {
        this.columns = columns.map((column, index) => {
          const from = cursors[index]
          cursors[index] = advanceCursor(column, this.leaves[index].maxDef, from, blockRowCount)
          const block = sliceColumn(column, from, cursors[index])
          this.readers[index].setValues(block.values)
          return block
        })
        this.buffer.length = this.arena.used = 0
        yield Math.min(blockRowCount, rowCount - row)
      }
      this.batchArena.used = 0
    }
  }

  /** Returns the encoding of a file with the text of `row` for each row. Invalid UTF-8 becomes U+FFFD. */
  createEncoding(row: FieldWriter, header: Uint8Array | string = '', footer = ''): Encoding {
    const rows = this
    return {
      async *encodeParts() {
        for await (const rowCount of rows.readBlocks()) {
          const [start] = row.write(rowCount, ROW_SLOTS)
          yield toPart(rows.buffer.takeBytes(start))
        }
      },
      async *writeFile(parts) {
        if (header.length > 0) yield header
        for await (const { buffers } of parts) yield* buffers
        if (footer) yield footer
      },
    }
  }
}

function toPart(chunk: Buffer): Part {
  return { buffers: [isUtf8(chunk) ? chunk : new TextEncoder().encode(chunk.toString())] }
}
