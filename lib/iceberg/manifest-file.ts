export interface FieldSummary {
  contains_null: boolean
  contains_nan?: boolean | null
  lower_bound: Uint8Array | null
  upper_bound: Uint8Array | null
}

export interface StatusCounts {
  added: number
  existing: number
  deleted: number
}

/** A manifest, as its list describes it. */
export interface ManifestFile {
  location: string
  size: number
  specId: number
  content: 'data' | 'deletes'
  /** The snapshot that added the manifest. */
  snapshotId: bigint
  sequenceNumber: number
  minSequenceNumber: number
  files: StatusCounts
  rows: StatusCounts
  partitions?: FieldSummary[]
  firstRowId?: number
}

export const getLiveCount = (counts: StatusCounts): number => counts.added + counts.existing

export interface Totals {
  fileCount: number
  /** Before deletes. */
  rowCount: number
  deleteFileCount: number
}

export function computeManifestTotals(manifests: Pick<ManifestFile, 'content' | 'files' | 'rows'>[]): Totals {
  const totals = { fileCount: 0, rowCount: 0, deleteFileCount: 0 }
  for (const { content, files, rows } of manifests) {
    totals[content === 'data' ? 'fileCount' : 'deleteFileCount'] += getLiveCount(files)
    if (content === 'data') totals.rowCount += getLiveCount(rows)
  }
  return totals
}
