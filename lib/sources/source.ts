import { RejectedError } from '../common/errors.js'
import type { FileScanTask } from '../data/read/file-scan-task.js'
import type { LiveFile } from '../iceberg/data-file.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import type { Type } from '../types/type.js'

/** A source that is not eligible for a target table, as opposed to one whose sync has failed. */
export class SkippedSourceError extends RejectedError {}

/** One data file of a source, as listed. */
export interface SourceFile {
  location: string
  size: number
  /** The stored object's version. Absent for the files of an Iceberg table, which never change. */
  version?: string
  /** Unescaped text, one per partition key. */
  partition: (string | null)[]
  /** Identifies what else determines the file's rows, such as the delete files that apply to it. */
  revision?: string
}

/** A file of a source that is not ingested. */
export interface OmittedFile extends Omit<SourceFile, 'partition'> {
  reason: 'sidecar' | 'excluded' | 'archived'
  /** Present at least for an archived file. */
  partition?: SourceFile['partition']
}

export interface PartitionKey {
  name: string
  /** The type of the key's column in a new table, unless the files have a column of that name. Defaults to text. */
  type?: Type
  /** Absent if a catalog declares `type`. */
  typeOrigin?: 'values' | 'option'
}

/** All files of a source. A listing is complete or it throws, since removals are inferred from it. */
export interface Listing {
  files: SourceFile[]
  omittedFiles?: OmittedFile[]
  partitionKeys: PartitionKey[]
  /** The smallest set of directories that contains every file. */
  directories: string[]
  /** The columns as a catalog declares them, to compare with the footers. Types that do not parse are left out. */
  declaredColumns?: { name: string; type: Type }[]
  /** Present if the source is an Iceberg table. */
  table?: ListedTable
}

export interface ListedTable {
  metadata: TableMetadata
  /** By location. */
  files: Map<string, { entry: LiveFile; input: FileScanTask }>
}

export interface Source {
  /** The canonical name of the source, which the target table records and `resolveSource` accepts. */
  id: string
  /** `Listing.directories`, if they are known without a listing. */
  directories?: string[]
  list(): Promise<Listing>
  /** Returns whether an object below `directory` could be listed. Defaults to being within `Listing.directories`. */
  includesDirectory?(directory: string): boolean
}
