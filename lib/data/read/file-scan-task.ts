import type { LiveFile } from '../../iceberg/data-file.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getIdentityValues } from '../../iceberg/partition.js'
import type { Scalar } from '../../types/type.js'
import type { DurationChange } from '../convert/casts.js'
import type { TextLayout } from '../text/text-layout.js'

/** Everything needed to read a data file as rows of its table. It is stored in rewrite plans, so its keys are fixed. */
export interface FileScanTask {
  location: string
  size: number
  rows: number
  /** The object version that reads are pinned to. */
  version?: string
  /** Upper case. Absent means `PARQUET`. */
  format?: string
  /** Set for a CSV or JSON file of a source. */
  text?: TextLayout
  /** Identity partition values by field id. As in Iceberg Java, they take precedence over a column in the file. */
  constants: Map<number, Scalar | null>
  /** The delete files that apply to it. */
  deletes: LiveFile[]
  sequenceNumber: number
  firstRowId?: number
  /** By field id, the durations that the file stores in another unit than the table. */
  durationChanges?: Map<number, DurationChange>
}

export function createFileScanTask(
  metadata: TableMetadata,
  file: LiveFile,
  deletes: LiveFile[] = [],
  version?: string,
): FileScanTask {
  const { location, size, rows, format, sequenceNumber, firstRowId } = file
  return {
    location,
    size,
    rows,
    version,
    format,
    constants: getIdentityValues(metadata, file),
    deletes,
    sequenceNumber,
    firstRowId,
  }
}
