import type { FileScanTask } from '../../../data/read/file-scan-task.js'
import type { ReadTarget } from '../../../data/read/read-target.js'
import type { DataFile } from '../../../iceberg/data-file.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import type { Listing, SourceFile } from '../../../sources/source.js'
import type { Context } from '../../../table/context.js'
import type { GeometryEncoding } from '../../../types/type.js'
import type { UnversionedBucket } from '../bucket-checks.js'
import type { RewriteScope } from '../schema/column-change.js'
import type { IngestionSettings } from './settings.js'

export type GeometryOverrides = Record<string, GeometryEncoding | 'none'>

/** The files that a target table is to ingest. */
export interface IngestionRequest {
  context: Context
  table: string
  source: string
  /** The current metadata. A new table has no columns. */
  metadata: TableMetadata
  /** Names the files that are already ingested, in messages. */
  origin: string
  listing: Listing
  files: SourceFile[]
  settings: IngestionSettings
  overrides: GeometryOverrides
  /** `files` is the whole source, and the table keeps none of its rows. */
  rebuild: boolean
  /** The ingested files that `files` includes so that columns can change their type. */
  rewriteScope?: RewriteScope
  /** Accept files without geometry, for a plan that is only read. */
  allowsNoGeometry?: boolean
}

export interface FileToConvert extends Pick<DataFile, 'specId' | 'partition'> {
  input: FileScanTask
  /** Why the file is rewritten. Files are grouped by this text, so it does not name the file. */
  reason: string
  /** The file could be imported in place if the table had no bbox columns. `convert` does not apply to it. */
  onlyForBboxColumns?: boolean
  /** Present if the file could be imported in place from a versioned bucket. */
  unversionedBucket?: UnversionedBucket
}

/** How the files are ingested. Files without rows are in neither `inPlaceFiles` nor `filesToConvert`. */
export interface IngestionPlan {
  /** The table with the schema, tags and settings that the files need, and no new snapshot. */
  pendingMetadata: TableMetadata
  getRowCount(file: SourceFile): number
  inPlaceFiles: SourceFile[]
  /** Yields the manifest entries of `inPlaceFiles`, each with the version to pin reads to. */
  readEntries(): AsyncIterable<DataFile & { version?: string }>
  filesToConvert: FileToConvert[]
  /** How the columns of `filesToConvert` are matched and converted. */
  readOptions: Omit<ReadTarget, 'schema'>
}
