import type { Arena } from '../../parquet/arena.js'
import { type EncodedChunk, encodeChunk } from '../../parquet/chunk-encoder.js'
import { COMPRESSORS } from '../../parquet/codecs.js'
import type { Column } from '../../parquet/column.js'
import { getLeafField } from '../../parquet/schema.js'
import { RowPicker } from '../../parquet/take.js'
import { type GeometryColumn, listBboxFieldIds } from '../../table/geometry-column.js'
import type { StructType } from '../../types/type.js'
import { indexLeavesById } from '../read/read-target.js'
import {
  BBOX_BOUNDS,
  buildBboxColumn,
  type GeometrySummary,
  summarizeGeometry,
  takeRowBounds,
} from '../statistics/bbox-values.js'
import type { RowBounds } from '../statistics/row-bounds.js'
import { computeZmRanges } from '../statistics/zm-ranges.js'
import { CoveringMatch, computeCoveringMatch, listCoveringCandidates } from './covering.js'
import type { WriteProperties } from './write-properties.js'

/** The schema and settings of the data files to write. It is stored in rewrite plans, so its keys are fixed. */
export interface WriteTarget extends WriteProperties {
  schema: StructType
  geometry: GeometryColumn[]
  /** The column that GeoParquet metadata declares as primary. Default: the first of `geometry`. */
  primaryFieldId?: number
  /** The footer entries that `projjson:<key>` in the native types of `schema` refers to. */
  crsDefinitions?: [key: string, projjson: string][]
  /**
   * Describe tagged WKB columns in GeoParquet's footer key, as native ones always are. DuckDB 1.5 cannot scan a v2
   * table with such a file until its `enable_geoparquet_conversion` is turned off.
   */
  geoparquet?: boolean
  /** By the name of a geometry column, the name of the covering column that the input files declare for it. */
  declaredCoverings?: Map<string, string>
}

/** Rows in memory, from which row groups are picked. */
export interface RowSource {
  /** Is called once for each leaf that is not a bbox column. What it allocates is freed before the next call. */
  getColumn(fieldId: number): Column
  /** One for each of the target's geometry columns. */
  rowBounds: RowBounds[]
}

export interface RowGroupLayout {
  rows: Int32Array
  /** Row counts at which pages may end. */
  pageEnds?: number[]
}

export interface EncodedRowGroup {
  rowCount: number
  /** By leaf index. */
  chunks: EncodedChunk[]
  /** One for each of the target's geometry columns. */
  summaries: GeometrySummary[]
  /** For each of the target's geometry columns, the `CoveringMatch` of each of `listCoveringCandidates`. */
  coveringMatches: number[][]
}

/**
 * Returns the ids of the leaves that are copied from the input rows. The others are bbox columns, which are recomputed.
 */
export function getStoredFieldIds({ schema, geometry }: WriteTarget): number[] {
  const computed = listBboxFieldIds(geometry)
  return [...indexLeavesById(schema).keys()].filter((id) => !computed.has(id))
}

/**
 * Encodes one row group for each of `layouts`, with its pages in `output`. It iterates over leaves first, so that each
 * stays in the CPU cache.
 */
export async function encodeRowGroups(
  target: WriteTarget,
  source: RowSource,
  layouts: RowGroupLayout[],
  arena: Arena,
  output?: Arena,
): Promise<EncodedRowGroup[]> {
  const compressor = COMPRESSORS[target.codec ?? 'zstd']
  const compress = await compressor.load()
  const level = target.compressionLevel ?? compressor.levels?.default ?? 0
  const candidates = listCoveringCandidates(target.schema)
  const rowBounds = layouts.map(({ rows }) => source.rowBounds.map((all) => takeRowBounds(all, rows, arena)))
  const encoded = layouts.map(
    ({ rows }, index): EncodedRowGroup => ({
      rowCount: rows.length,
      chunks: [],
      summaries: rowBounds[index].map(summarizeGeometry),
      coveringMatches: target.geometry.map(() => candidates.map(() => CoveringMatch.matches)),
    }),
  )
  const leafMark = arena.used
  for (const [id, leaf] of indexLeavesById(target.schema)) {
    const geometry = target.geometry.findIndex(({ fieldId }) => fieldId === id)
    const bboxOwnerIndex = target.geometry.findIndex(({ bbox }) => Object.values(bbox ?? {}).includes(id))
    const boundIndex = BBOX_BOUNDS.findIndex((name) => target.geometry[bboxOwnerIndex]?.bbox?.[name] === id)
    const picker = bboxOwnerIndex < 0 ? new RowPicker(source.getColumn(id), leaf.maxDef, arena) : undefined
    const candidate = candidates.findIndex((field) => field.id === leaf.fieldPath[0].id)
    const candidateBoundIndex = candidate < 0 ? -1 : (BBOX_BOUNDS as readonly string[]).indexOf(getLeafField(leaf).name)
    const rowGroupMark = arena.used
    layouts.forEach(({ rows, pageEnds }, index) => {
      const column =
        picker?.take(rows, arena) ?? buildBboxColumn(rowBounds[index][bboxOwnerIndex].bboxes, boundIndex, arena)
      const chunk = encodeChunk(
        column,
        leaf,
        { compress, level, output, pageEnds, indexed: bboxOwnerIndex >= 0, unordered: geometry >= 0 },
        arena,
      )
      if (target.geometry[geometry]?.native) {
        const summary = encoded[index].summaries[geometry]
        summary.zmRanges = computeZmRanges(column, leaf.maxDef, summary.typeCodes)
        const { bbox, zmRanges, typeCodes, isIsoWkb: iso } = summary
        Object.assign(chunk.statistics, { bbox, zmRanges, geometryTypes: iso ? [...typeCodes] : undefined })
      }
      if (candidateBoundIndex >= 0) {
        encoded[index].coveringMatches.forEach((matches, geometryIndex) => {
          const match = computeCoveringMatch(
            column,
            leaf,
            candidateBoundIndex,
            rowBounds[index][geometryIndex].bboxes,
            arena,
          )
          matches[candidate] = Math.min(matches[candidate], match)
        })
      }
      encoded[index].chunks.push(chunk)
      arena.used = rowGroupMark
    })
    arena.used = leafMark
  }
  return encoded
}
