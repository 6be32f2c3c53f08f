import { sumBy } from '../../common/collections.js'
import type { BoundingBox } from '../../geometry/bounding-box.js'
import { heap } from '../../parquet/arena.js'
import { TAIL_BYTES } from '../../parquet/file.js'
import type { RewriteOptions } from '../../rewrite/options.js'
import { layOutCell } from '../../rewrite/row-groups.js'
import type { FileLayout, RowGroupLayout } from './layout.js'
import { computeEnclosingBbox, selectEvenly } from './sample.js'

/** Fewer sampled rows give a poor estimate of a row group's bounding box. */
const MIN_SAMPLES_PER_BBOX = 16
/** The approximate size of a column chunk's metadata in a footer. */
const FOOTER_BYTES_PER_CHUNK = 100

/** The rows of one partition that have yet to be clustered. */
export interface Backlog {
  rowCount: number
  sizeBytes: number
  leafCount: number
  sample: BoundingBox[]
}

/** Splits `bbox` into `partCount` equal parts, for row groups that are finer than the sample. */
function splitBbox(bbox: BoundingBox, partCount: number): BoundingBox[] {
  if (partCount === 1) return [bbox]
  const lowerCount = partCount >> 1
  const [min, max] =
    bbox.xmax - bbox.xmin > bbox.ymax - bbox.ymin ? (['xmin', 'xmax'] as const) : (['ymin', 'ymax'] as const)
  const boundary = bbox[min] + ((bbox[max] - bbox[min]) * lowerCount) / partCount
  return [
    ...splitBbox({ ...bbox, [max]: boundary }, lowerCount),
    ...splitBbox({ ...bbox, [min]: boundary }, partCount - lowerCount),
  ]
}

/**
 * Estimates the files that clustering `backlog` would write, by applying the rewrite's splits to its sample. A
 * partition without sampled rows is assumed to be distributed like `wholeSample`, which underestimates the gain.
 */
export function estimateFiles(
  backlog: Backlog,
  wholeSample: BoundingBox[],
  rewriteOptions: RewriteOptions,
): FileLayout[] {
  const groupCount = Math.ceil(backlog.rowCount / rewriteOptions.rowGroupRows)
  const sample =
    backlog.sample.length > 0 ? backlog.sample : selectEvenly(wholeSample, groupCount * MIN_SAMPLES_PER_BBOX)
  const bounds = Float64Array.from(sample.flatMap(({ xmin, ymin, xmax, ymax }) => [xmin, ymin, xmax, ymax]))
  const samplesPerBbox = Math.max(Math.ceil(sample.length / groupCount), MIN_SAMPLES_PER_BBOX)
  const rowGroups = layOutCell(bounds, sample.length, samplesPerBbox, true, heap).bounded.flatMap(({ rows }) => {
    const fraction = rows.length / sample.length
    const partCount = Math.max(Math.round(groupCount * fraction), 1)
    const bbox = computeEnclosingBbox(Array.from(rows, (row) => sample[row])) as BoundingBox
    return splitBbox(bbox, partCount).map(
      (part): RowGroupLayout => ({ bbox: part, readBytes: Math.round((backlog.sizeBytes * fraction) / partCount) }),
    )
  })
  const groupsPerFile = Math.ceil(rowGroups.length / Math.ceil(backlog.sizeBytes / rewriteOptions.targetFileBytes))
  return Array.from({ length: Math.ceil(rowGroups.length / groupsPerFile) }, (_, file) => {
    const members = rowGroups.slice(file * groupsPerFile, (file + 1) * groupsPerFile)
    const bbox = computeEnclosingBbox(members.map((member) => member.bbox as BoundingBox))
    const footerBytes = members.length * backlog.leafCount * FOOTER_BYTES_PER_CHUNK
    const fileBytes = sumBy(members, ({ readBytes }) => readBytes) + footerBytes
    if (fileBytes > TAIL_BYTES) return { bbox, openBytes: Math.max(footerBytes, TAIL_BYTES), rowGroups: members }
    // Opening a small file reads all of it.
    return { bbox, openBytes: fileBytes, rowGroups: members.map((member) => ({ ...member, readBytes: 0 })) }
  })
}
