import { BBOX_BOUNDS } from '../../../data/statistics/bbox-values.js'
import { findRangeProblem } from '../../../geometry/geography.js'
import { type DeclaredColumn, GEO_KEY, readGeoMetadata } from '../../../geometry/geoparquet.js'
import type { ParquetFile } from '../../../parquet/file.js'
import { getChunkStatistics } from '../../../parquet/statistics.js'

/** Returns the values that the declared `bbox`, and the statistics of the `covering`, give for `bound`. */
function listBoundValues(
  file: ParquetFile,
  { bbox, covering }: DeclaredColumn,
  bound: (typeof BBOX_BOUNDS)[number],
): number[] {
  const leaf = file.leaves.find(({ path }) => path.join('\0') === covering?.[bound].join('\0'))
  const statistics = leaf ? file.rowGroups.map(({ chunks }) => getChunkStatistics(file, leaf, chunks[leaf.index])) : []
  return [bbox?.[bound], ...statistics.flatMap(({ min, max }) => [min, max])].filter(
    (value) => typeof value === 'number',
  )
}

function isOutOfRange(bound: (typeof BBOX_BOUNDS)[number], value: number): boolean {
  const [x, y] = bound.startsWith('x') ? [value, 0] : [0, value]
  return findRangeProblem({ xmin: x, ymin: y, xmax: x, ymax: y }) !== undefined
}

/**
 * Returns why `file` is not imported in place if its GeoParquet metadata shows geography out of range. Such metadata
 * may have been copied from another file, so the rewrite, which checks each value, decides whether to reject it.
 */
export function findRangeIncompatibility(file: ParquetFile): string | undefined {
  for (const [name, column] of readGeoMetadata(file.keyValues.get(GEO_KEY))) {
    if (column.edges === 'planar') continue
    if (BBOX_BOUNDS.some((bound) => listBoundValues(file, column, bound).some((value) => isOutOfRange(bound, value))))
      return `the bounding box of column ${name} exceeds the range of geography`
  }
  return undefined
}
