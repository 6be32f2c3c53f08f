import { sumBy } from '../common/collections.js'
import { mapConcurrently } from '../common/concurrency.js'
import type { RowRange } from '../data/read/batch.js'
import { type DataFileReader, openDataFile } from '../data/read/data-file-reader.js'
import { estimateDecodedBytes } from '../data/read/projected-file-reader.js'
import { indexLeavesById } from '../data/read/read-target.js'
import { computeRowBboxes } from '../data/statistics/row-bounds.js'
import { heap } from '../parquet/arena.js'
import type { Column } from '../parquet/column.js'
import { createPartitioning } from '../parquet/partition.js'
import type { Leaf } from '../parquet/schema.js'
import { isRemote } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import { assignCells, buildCellMap } from './cell-map.js'
import { ROW_OVERHEAD_BYTES } from './rows.js'
import type { FileGroup, RewriteTarget } from './types.js'

/** Enough to size cells within about five percent. */
const ROWS_PER_CELL = 400
const FIRST_PROBES = 2
const PROBES_PER_CELL = 8
const MAX_PROBES = 1024
const SAMPLED_FOOTERS = 8

/** Estimated sizes in memory. */
export interface GroupSize {
  decodedBytes: number
  widestLeafBytes: number
}

export interface Sample {
  /** Four numbers per row, for the rows that have bounds. */
  bboxes: Float64Array
  /** Includes the rows without bounds. */
  rowCount: number
}

/** Returns `count` evenly spaced rows of a group, as row positions by file index. */
function selectSpacedRows({ files }: FileGroup, count: number): Map<number, number[]> {
  const step = sumBy(files, (file) => file.rows) / count
  const positions = new Map<number, number[]>()
  let next = step / 2
  files.forEach(({ rows: rowCount }, file) => {
    for (; next < rowCount; next += step) positions.set(file, [...(positions.get(file) ?? []), Math.floor(next)])
    next -= rowCount
  })
  return positions
}

function concatSamples(samples: Sample[]): Sample {
  const bboxes = new Float64Array(sumBy(samples, (sample) => sample.bboxes.length))
  let offset = 0
  for (const sample of samples) {
    bboxes.set(sample.bboxes, offset)
    offset += sample.bboxes.length
  }
  return { bboxes, rowCount: sumBy(samples, (sample) => sample.rowCount) }
}

/** Returns whether each probe is spread evenly over the quadrants of all probes, as in data without spatial order. */
function areEvenlyDistributed(probes: Sample[]): boolean {
  const all = concatSamples(probes)
  if (all.bboxes.length === 0) return false
  const quadrants = buildCellMap(all.bboxes, 4, 1, 0)
  return probes.every(({ bboxes }) => {
    const { starts } = createPartitioning(assignCells(quadrants, bboxes, bboxes.length / 4, 0, heap), 4)
    return [0, 1, 2, 3].every((cell) => Math.abs((starts[cell + 1] - starts[cell]) / starts[4] - 0.25) < 0.05)
  })
}

/** Samples a file group, to estimate its size and split it into cells. */
export class GroupSampler {
  private readonly concurrency: number

  constructor(
    private readonly storage: Storage,
    private readonly target: RewriteTarget,
    private readonly group: FileGroup,
  ) {
    this.concurrency = isRemote(group.files[0].location) ? 8 : 1
  }

  /** Estimates the group's size from a few footers. */
  async estimateSize(): Promise<GroupSize> {
    const leafCount = indexLeavesById(this.target.schema).size
    const sizes = await mapConcurrently(
      selectSpacedRows(this.group, SAMPLED_FOOTERS).keys(),
      this.concurrency,
      async (index) => {
        const { parquet } = await this.openFile(index)
        const stored = parquet.leaves.map((leaf) =>
          sumBy(parquet.rowGroups, (rowGroup) => estimateDecodedBytes(rowGroup, [leaf])),
        )
        const missingLeafBytes = Math.max(leafCount - stored.length, 0) * 4
        const decoded = sumBy(stored, (bytes) => bytes) + parquet.rowCount * (ROW_OVERHEAD_BYTES + missingLeafBytes)
        return { decoded, widest: Math.max(...stored, parquet.rowCount * ROW_OVERHEAD_BYTES), size: parquet.size }
      },
    )
    const scale = sumBy(this.group.files, ({ size }) => size) / (sumBy(sizes, ({ size }) => size) || 1)
    return {
      decodedBytes: Math.ceil(scale * sumBy(sizes, ({ decoded }) => decoded)),
      widestLeafBytes: scale * sumBy(sizes, ({ widest }) => widest),
    }
  }

  /** Samples rows for `cellCount` cells. A probe costs a whole page, so many are read only if the first few differ. */
  async readSample(cellCount: number): Promise<Sample> {
    if (this.target.geometry.length === 0) return { bboxes: new Float64Array(0), rowCount: 1 }
    const rowCount = Math.max(cellCount, 16) * ROWS_PER_CELL
    const first = await this.readProbes(FIRST_PROBES, rowCount)
    return concatSamples(
      areEvenlyDistributed(first)
        ? first
        : await this.readProbes(Math.min(cellCount * PROBES_PER_CELL, MAX_PROBES), rowCount),
    )
  }

  private openFile(index: number): Promise<DataFileReader> {
    return openDataFile(this.storage, this.group.files[index], this.target)
  }

  private async readProbes(count: number, rowCount: number): Promise<Sample[]> {
    const perFile = await mapConcurrently(
      selectSpacedRows(this.group, count),
      this.concurrency,
      async ([index, positions]) => this.probeFile(await this.openFile(index), positions, Math.ceil(rowCount / count)),
    )
    return perFile.flat()
  }

  private async probeFile(file: DataFileReader, positions: number[], length: number): Promise<Sample[]> {
    const [geometry] = this.target.geometry
    const leaf = indexLeavesById(this.target.schema).get(geometry.fieldId) as Leaf
    const samples: Sample[] = []
    for (const rowGroup of file.parquet.rowGroups) {
      const ranges: RowRange[] = []
      for (const position of positions.map((row) => row - rowGroup.firstRow)) {
        const start = Math.max(Math.min(position, rowGroup.rowCount - length), ranges.at(-1)?.end ?? 0)
        if (position >= 0 && Math.max(position, start) < rowGroup.rowCount)
          ranges.push({ start, end: Math.min(start + length, rowGroup.rowCount) })
      }
      if (ranges.length === 0) continue
      for await (const { columns, rowCount } of file.readBatches({
        rowGroup,
        fieldIds: [geometry.fieldId],
        ranges,
      })) {
        const bboxes = computeRowBboxes(columns.get(geometry.fieldId) as Column, leaf, geometry)
        const bounded = bboxes.includes(Number.NaN) ? bboxes.filter((bound) => !Number.isNaN(bound)) : bboxes
        samples.push({ bboxes: bounded, rowCount })
      }
    }
    return samples
  }
}
