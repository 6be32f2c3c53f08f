import { sumBy } from '../../common/collections.js'
import { MiB } from '../../common/units.js'
import { type GeometrySummary, summarizeGeometry } from '../../data/statistics/bbox-values.js'
import { computeRowBounds } from '../../data/statistics/row-bounds.js'
import { unionBboxes } from '../../geometry/bounding-box.js'
import { formatCrs } from '../../geometry/crs.js'
import { GEO_KEY, readGeoMetadata, type WrittenColumn, writeGeoMetadata } from '../../geometry/geoparquet.js'
import { Arena } from '../../parquet/arena.js'
import { releaseBuffer } from '../../parquet/buffer-pool.js'
import { type EncodedChunk, encodeChunk } from '../../parquet/chunk-encoder.js'
import { type Compress, loadZstd, ZSTD } from '../../parquet/codecs.js'
import type { Column } from '../../parquet/column.js'
import { encodeFileEnd, encodeRowGroupMetadata, MAGIC, type WrittenChunk } from '../../parquet/footer-writer.js'
import { buildLeaves, getLeafField } from '../../parquet/schema.js'
import { DEFAULT_COMPRESSION_LEVEL } from '../../parquet/writer.js'
import type { RowBatch, RowStream } from '../../scan/row-stream.js'
import type { Context } from '../../table/context.js'
import { mapFields } from '../../types/map-fields.js'
import { buildCoveringColumns, buildCoveringField } from './covering-column.js'
import { createBatchArena, type Encoding, joinBytes, type Part } from './encoding.js'
import { groupBatches, joinColumn } from './group-batches.js'
import { requireTopLevelGeometry } from './top-level-geometry.js'
import { convertStreamToWkb, convertToIsoWkb } from './wkb-conversion.js'

/** A row group is written on reaching either limit. Those of a clustered table reach one, and so are not copied. */
const ROW_GROUP_ROWS = 20_000
const ROW_GROUP_BYTES = 8 * MiB
/** Holds the batches of one row group. */
const BATCH_ARENA_BYTES = 16 * MiB

/** One row group. The ranges of `chunks` are within its one buffer. */
interface RowGroupPart extends Part {
  rowCount: number
  chunks: WrittenChunk[]
  /** For each geometry column. */
  summaries: GeometrySummary[]
}

/** Allocates from two arenas in turn, so that one row group stays valid while the next is read. */
class AlternatingArena extends Arena {
  private readonly arenas = [new Arena(BATCH_ARENA_BYTES), new Arena(BATCH_ARENA_BYTES)]

  constructor() {
    super(0)
  }

  override allocateBytes(length: number): Uint8Array {
    return this.arenas[0].allocateBytes(length)
  }

  /** Frees what was allocated before the previous call. */
  freeOlder(): void {
    this.arenas.reverse()[0].used = 0
  }
}

/**
 * Joins the batches of `stream` into row groups, and the remainder to the last of them. A clustered table ends with its null
 * geometries, and a row group of only those has no covering statistics, which GeoParquet validators require.
 */
async function* splitRowGroups(stream: RowStream, arena: AlternatingArena): AsyncGenerator<RowBatch[]> {
  let previous: RowBatch[] = []
  arena.freeOlder()
  for await (const { batches, isRemainder } of groupBatches(
    stream.readBatches(arena),
    ROW_GROUP_ROWS,
    ROW_GROUP_BYTES,
  )) {
    if (isRemainder) previous.push(...batches)
    else {
      if (previous.length > 0) yield previous
      previous = batches
      arena.freeOlder()
    }
  }
  if (previous.length > 0) yield previous
}

/**
 * Returns the encoding of `source` as GeoParquet 1.1, with every top-level geometry column as ISO WKB, and a covering of
 * the first.
 */
export function createGeoParquetEncoding(
  source: RowStream,
  { onWarning }: Pick<Context, 'onWarning'>,
): Encoding<RowGroupPart> {
  const stream = convertStreamToWkb(source, ({ fieldId }) => source.schema.fields.some(({ id }) => id === fieldId))
  const geometryColumns = requireTopLevelGeometry(stream, 'GeoParquet').map(({ column, nesting }) => {
    // `column.bbox` holds the field ids of the bbox columns, which must not be taken for coordinates.
    const written: WrittenColumn = { ...column, name: nesting.field.name, bbox: undefined, typeCodes: [], isoWkb: true }
    return { column, field: nesting.field, leaf: nesting.firstLeaf, written }
  })
  const [primary] = geometryColumns
  const covering = buildCoveringField(stream.schema, primary.field)
  primary.written.coveringColumn = covering.name

  // Field ids are omitted, since they would be wrong in any other table that imports the file.
  const schema = mapFields({ ...stream.schema, fields: [...stream.schema.fields, covering] }, (field) => ({
    ...field,
    id: undefined,
  }))
  const leaves = buildLeaves(schema)
  const [batchArena, arena] = [new AlternatingArena(), createBatchArena()]

  function encodeRowGroup(batches: RowBatch[], compress: Compress): RowGroupPart {
    arena.used = 0
    /** By leaf index, the columns that are not copied from `batches` as they are. */
    const columns: (Column | undefined)[] = []
    const summaries = geometryColumns.map(({ column, leaf, written }) => {
      const values = joinColumn(batches, leaf, arena)
      const rowBounds = computeRowBounds(values, leaves[leaf], column, arena)
      const bounds = written.coveringColumn
        ? buildCoveringColumns(rowBounds, leaves[leaves.length - 1].maxDef, arena)
        : []
      for (const [index, bound] of bounds.entries()) columns[leaves.length - bounds.length + index] = bound
      const summary = summarizeGeometry(rowBounds)
      // A `wkb` column may contain some EWKB values.
      columns[leaf] = summary.isIsoWkb ? values : { ...values, values: convertToIsoWkb(values.values, column) }
      return summary
    })
    const sharedBytes = arena.used
    const pages: Uint8Array[] = []
    const encoded = new Map<Column, EncodedChunk>()
    let end = 0
    const chunks = leaves.map((leaf): WrittenChunk => {
      const options = { compress, level: DEFAULT_COMPRESSION_LEVEL, unordered: Boolean(getLeafField(leaf).geometry) }
      arena.used = sharedBytes
      const column = columns[leaf.index] ?? joinColumn(batches, leaf.index, arena)
      const result = encoded.get(column) ?? encodeChunk(column, leaf, options, arena)
      if (columns[leaf.index]) encoded.set(column, result)
      const { parts, ...chunk } = result
      const start = end
      end += sumBy(parts, ({ length }) => length)
      pages.push(...parts)
      return Object.assign(chunk, { start, end, codec: ZSTD })
    })
    const buffers = [joinBytes(pages)]
    new Set(pages).forEach(releaseBuffer)
    return { rowCount: sumBy(batches, ({ rowCount }) => rowCount), buffers, chunks, summaries }
  }

  return {
    async *encodeParts() {
      const { compress } = await loadZstd()
      for await (const batches of splitRowGroups(stream, batchArena)) yield encodeRowGroup(batches, compress)
    },
    async *writeFile(parts) {
      // Page indexes are omitted, since they would have to be held until the end.
      const rowGroups: Uint8Array[] = []
      const totals = { rowCount: 0, sizeBytes: MAGIC.length }
      yield Buffer.from(MAGIC)
      for await (const { rowCount, buffers, chunks, summaries } of parts) {
        for (const [index, { written }] of geometryColumns.entries()) {
          const { bbox, typeCodes } = summaries[index]
          written.bbox = bbox ? unionBboxes(written.bbox, bbox) : written.bbox
          written.typeCodes = new Set([...written.typeCodes, ...typeCodes])
        }
        for (const chunk of chunks) {
          chunk.start += totals.sizeBytes
          chunk.end += totals.sizeBytes
        }
        rowGroups.push(encodeRowGroupMetadata(leaves, rowCount, chunks))
        totals.rowCount += rowCount
        totals.sizeBytes += buffers[0].length
        yield buffers[0]
      }
      const geo = buildGeoMetadata(
        geometryColumns.map(({ written }) => written),
        onWarning,
      )
      const keyValues = new Map(geo ? [[GEO_KEY, geo]] : [])
      yield encodeFileEnd({ schema, leaves, rowCount: totals.rowCount, keyValues }, rowGroups)
    },
  }
}

/** Returns the `geo` metadata of `columns`, and warns of what it cannot declare. */
function buildGeoMetadata(columns: WrittenColumn[], onWarning: Context['onWarning']): string | undefined {
  const geo = writeGeoMetadata(columns)
  const declared = readGeoMetadata(geo)
  for (const { name, crs } of columns) {
    const declaration = declared.get(name)
    if (!declaration)
      onWarning(`GeoParquet 1.1 cannot describe the M values or edges of ${name}, so it is written as plain WKB.`)
    else if (crs !== null && declaration.crs === null) {
      onWarning(
        `GeoParquet needs PROJJSON to declare that ${name} is in ${formatCrs(crs)}, so its CRS is written as unknown.`,
      )
    }
  }
  return geo
}
