import { AsyncByteQueue, makeData, RecordBatch, RecordBatchStreamWriter, Struct } from 'apache-arrow'
import { MiB } from '../../common/units.js'
import { buildNesting } from '../../parquet/nesting.js'
import type { RowStream } from '../../scan/row-stream.js'
import { toArrowSchema } from '../../types/arrow.js'
import { buildArrowData } from './arrow-data.js'
import { createBatchArena, type Encoding, joinBytes } from './encoding.js'
import { groupBatches, joinColumn } from './group-batches.js'
import { ROW_SLOTS } from './slot-layout.js'
import { convertStreamToWkb } from './wkb-conversion.js'

const BATCH_ROWS = 4096
const BATCH_BYTES = 4 * MiB

/** Buffers chunks until `take` is called, so that the consumer applies backpressure. */
class ChunkSink extends AsyncByteQueue {
  private readonly chunks: Uint8Array[] = []

  override write(chunk: Uint8Array): void {
    this.chunks.push(chunk)
  }

  take(): Uint8Array {
    return joinBytes(this.chunks.splice(0))
  }
}

/** Returns the encoding of `source` as an Arrow IPC stream. GeoArrow has no GeoJSON encoding, so such columns become WKB. */
export function createArrowEncoding(source: RowStream): Encoding {
  const stream = convertStreamToWkb(source, ({ encoding }) => encoding === 'geojson')
  const schema = toArrowSchema(stream.schema, (field) => stream.geometry.find(({ fieldId }) => fieldId === field.id))
  const fields = buildNesting(stream.schema).children
  const type = new Struct(schema.fields)
  const sink = new ChunkSink()
  const writer = new RecordBatchStreamWriter().reset(sink, schema)
  const header = sink.take()
  const arena = createBatchArena()
  return {
    async *encodeParts() {
      for await (const { batches, rowCount } of groupBatches(stream.readBatches(arena), BATCH_ROWS, BATCH_BYTES)) {
        const batch = { rowCount, columns: batches[0].columns.map((_, leaf) => joinColumn(batches, leaf, arena)) }
        const children = fields.map((field, index) =>
          buildArrowData(field, schema.fields[index].type, batch, ROW_SLOTS, arena),
        )
        writer.write(new RecordBatch(schema, makeData({ type, length: rowCount, nullCount: 0, children })))
        yield { buffers: [sink.take()] }
        arena.used = 0
      }
    },
    async *writeFile(parts) {
      yield header
      for await (const { buffers } of parts) yield* buffers
      writer.finish()
      yield sink.take()
    },
  }
}
