import type { Arena } from '../parquet/arena.js'
import type { Column } from '../parquet/column.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import type { StructType } from '../types/type.js'

/** A batch of result rows: one column for each leaf of `buildLeaves(schema)`, in that order. */
export interface RowBatch {
  rowCount: number
  columns: Column[]
}

/** The result of a query, as the input of an output format. */
export interface RowStream {
  table: string
  /** The selected columns. A nested path is a top-level field with the path as its name. */
  schema: StructType
  /** The geometry columns of `schema`, matched by field id, the queried one first. Every value is validated. */
  geometry: GeometryColumn[]
  /** Batches may be allocated in `arena`, which the caller may reset once it is done with those it has received. */
  readBatches(arena?: Arena): AsyncIterable<RowBatch>
}
