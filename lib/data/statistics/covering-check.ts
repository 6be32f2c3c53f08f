import { type Arena, heap } from '../../parquet/arena.js'
import { ChunkReader } from '../../parquet/chunk-reader.js'
import type { Column } from '../../parquet/column.js'
import type { ParquetFile } from '../../parquet/file.js'
import type { RowGroup } from '../../parquet/footer.js'
import { getDefinitionLevels } from '../../parquet/nesting.js'
import { decodeNumbers } from '../../parquet/numbers.js'
import type { Leaf } from '../../parquet/schema.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { computeRowBboxes } from './row-bounds.js'

const SAMPLE_ROW_COUNT = 64
const BATCH_ROW_COUNT = 65_536
/** Twice the rounding error of a float, since not every writer rounds its bounding boxes outward. */
const FLOAT_TOLERANCE = 2 ** -23

/** Returns `value`, a bound stored in `leaf`, moved by its possible rounding error in the direction of `sign`. */
export function widenBound(value: number, sign: number, leaf: Leaf): number {
  return leaf.physical === 'DOUBLE' ? value : value + sign * FLOAT_TOLERANCE * Math.abs(value)
}

/** Returns one number per row of `column`, NaN for null. The result may share memory with `column`. */
export function decodeRowNumbers(column: Column, leaf: Leaf, arena: Arena = heap): Float64Array {
  const numbers = decodeNumbers(column.values, leaf, arena)
  if (numbers.length === column.entryCount) return numbers
  const levels = getDefinitionLevels(column)
  const rows = arena.allocateDoubles(levels.length)
  for (let row = 0, index = 0; row < rows.length; row++)
    rows[row] = levels[row] === leaf.maxDef ? numbers[index++] : Number.NaN
  return rows
}

/** The results of checking the covering that a file's GeoParquet metadata declares for one column. */
export class CoveringCheck {
  private static readonly cache = new WeakMap<RowGroup[], Map<string, CoveringCheck>>()
  /** Whether the covering contains the sampled geometries. Undefined until `readSample` has run. */
  matchesSample: boolean | undefined
  /** For each row group that `readLongitudes` has read, whether some row has `xmin > xmax`. */
  readonly hasWrappingRow = new Map<RowGroup, boolean>()

  private constructor(
    private readonly geometry: Leaf,
    private readonly bounds: Leaf[],
    private readonly column: GeometryColumn,
  ) {}

  /** `bounds` has the leaves of xmin, ymin, xmax and ymax. The result lives as long as the footer of `file`. */
  static getOrCreate(file: ParquetFile, geometry: Leaf, bounds: Leaf[], column: GeometryColumn): CoveringCheck {
    const checks = CoveringCheck.cache.get(file.rowGroups) ?? new Map<string, CoveringCheck>()
    CoveringCheck.cache.set(file.rowGroups, checks)
    const key = `${geometry.index} ${column.encoding}`
    const check = checks.get(key) ?? new CoveringCheck(geometry, bounds, column)
    checks.set(key, check)
    return check
  }

  /** Compares the first rows of the first, middle and last row group of `file` with their covering values. */
  async readSample(file: ParquetFile): Promise<void> {
    const rowGroups = file.rowGroups.filter(({ rowCount }) => rowCount > 0)
    const sampled = new Set([0, rowGroups.length >> 1, rowGroups.length - 1].flatMap((index) => rowGroups[index] ?? []))
    const results = await Promise.all([...sampled].map((rowGroup) => this.coversFirstRows(file, rowGroup)))
    this.matchesSample = results.every(Boolean)
  }

  /** Reads xmin and xmax of every row of `rowGroup`, and records the result in `hasWrappingRow`. */
  async readLongitudes(file: ParquetFile, rowGroup: RowGroup): Promise<void> {
    const leaves = [this.bounds[0], this.bounds[2]]
    const readers = leaves.map((leaf) => new ChunkReader(file, rowGroup, leaf))
    let wraps = false
    for (let row = 0; row < rowGroup.rowCount && !wraps; row += BATCH_ROW_COUNT) {
      const [xmin, xmax] = await Promise.all(
        readers.map(async (reader, index) => decodeRowNumbers(await reader.read(BATCH_ROW_COUNT), leaves[index])),
      )
      wraps = xmin.some((value, index) => value > xmax[index])
    }
    this.hasWrappingRow.set(rowGroup, wraps)
  }

  private async coversFirstRows(file: ParquetFile, rowGroup: RowGroup): Promise<boolean> {
    const [geometries, ...columns] = await Promise.all(
      [this.geometry, ...this.bounds].map((leaf) => new ChunkReader(file, rowGroup, leaf).read(SAMPLE_ROW_COUNT)),
    )
    const bboxes = computeRowBboxes(geometries, this.geometry, this.column)
    const [xmin, ymin, xmax, ymax] = this.bounds.map((leaf, index) =>
      decodeRowNumbers(columns[index], leaf).map((value) => widenBound(value, index < 2 ? -1 : 1, leaf)),
    )
    return xmin.every((_, row) => {
      const [west, south, east, north] = bboxes.subarray(4 * row, 4 * row + 4)
      if (Number.isNaN(west)) return true
      // Null bounds are found by their count in the statistics, but NaN bounds are in no statistic.
      if (Number.isNaN(xmin[row])) return getDefinitionLevels(columns[0])[row] < this.bounds[0].maxDef
      if (!(ymin[row] <= south && north <= ymax[row])) return false
      if (xmin[row] > xmax[row]) this.hasWrappingRow.set(rowGroup, true)
      return xmin[row] > xmax[row] || (xmin[row] <= west && east <= xmax[row])
    })
  }
}
