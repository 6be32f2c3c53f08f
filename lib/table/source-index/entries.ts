/** A source file that has been ingested. */
export interface SourceEntry {
  location: string
  /** Absent for the files of an Iceberg table, which never change. */
  version?: string
  /** A fingerprint of everything besides its bytes that determined its rows, such as its partition values. */
  fingerprint: string
  rowCount: number
  /** The file group whose output files hold its rows. Absent for an in-place file, and for a file without rows. */
  group?: string
  /** Set if an external writer's deletes were applied to its group, which then cannot be rebuilt from the source. */
  hasExternalDeletes?: true
}

/** A data file that geoberg wrote from the source files of one group. */
export interface OutputEntry {
  location: string
  group: string
}

/** An immutable, gzipped JSON array of records in location order. */
export interface Shard {
  location: string
  firstLocation: string
  sha256: string
}

export interface ShardList {
  sources: Shard[]
  outputs: Shard[]
}
