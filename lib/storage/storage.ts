/** An object at one version. `location` is an absolute path, a `file:` location or `s3://bucket/key`. */
export interface StoredObject {
  location: string
  size: number
  /** Changes whenever the content does: the ETag on S3. */
  version: string
  modifiedMs: number
  /** In an archive storage class, so it cannot be read. */
  archived?: boolean
  /** The KMS key that encrypts it. Only `stat` on S3 sets it. */
  kmsKey?: string
  /** Set by a listing that reached the file through a symbolic link. `target` is its resolved path. */
  link?: { target: string; isDirectoryLink: boolean }
}

/** An entry of a local directory that a listing omits, with any files below it. */
export interface SkippedEntry {
  location: string
  kind: 'unresolved' | 'inaccessible' | 'cycle'
  /** A predicate of `location`, followed by the suggested fix. */
  reason: string
}

export interface ListOptions {
  /** Called for each omitted entry. Without it, an inaccessible entry makes the listing throw. */
  onSkipped?(entry: SkippedEntry): void
}

export interface ReadOptions {
  /** `end` is exclusive and may lie past the end of the object. */
  range?: { start: number; end: number }
  /** The expected version. The read throws `ConflictError` if the object has another. */
  version?: string
  /** Provides the buffer for the result, to avoid an allocation. A storage may ignore it. */
  allocate?: (length: number) => Uint8Array
}

/** A failed condition throws `ConflictError`. */
export type WriteCondition = { ifAbsent: true } | { ifVersion: string }

/** Streams one new object. Nothing is visible at its location until `close` succeeds. */
export interface ObjectWriter {
  /** The caller may reuse `bytes` once the promise settles. */
  write(bytes: Uint8Array): Promise<void>
  close(): Promise<void>
  abort(): Promise<void>
}

export interface S3Credentials {
  accessKeyId: string
  secretAccessKey: string
  sessionToken?: string
  expiresMs: number
}

/** How to reach the objects below one S3 directory with credentials that a catalog has vended. */
export interface AccessGrant {
  /** In the form of `toAbsoluteLocation`. */
  directory: string
  region?: string
  endpoint?: string
  forcePathStyle?: boolean
  /** Returns credentials that have not expired. */
  getCredentials(): Promise<S3Credentials>
}

/** Local disk or S3. Reading a missing object throws `NotFoundError`. */
export interface Storage {
  stat(location: string): Promise<StoredObject | undefined>
  read(location: string, options?: ReadOptions): Promise<Uint8Array>
  /** Writes `bytes` atomically and durably, and returns the new version. */
  write(location: string, bytes: Uint8Array, condition?: WriteCondition): Promise<string>
  /** Opens a writer for a new object. A `scratch` object need not survive a power failure. */
  create(location: string, options?: { scratch?: boolean }): Promise<ObjectWriter>
  /** Yields every object below `directory`, at any depth and in any order. A missing directory is empty. */
  list(directory: string, options?: ListOptions): AsyncIterable<StoredObject>
  /** Deletes `locations`, ignoring missing objects. */
  remove(locations: string[]): Promise<void>
  /** Returns whether a deleted object at `location` can be restored, or undefined if the check is denied. S3 only. */
  isVersioned?(location: string): Promise<boolean | undefined>
  /** Returns whether the bucket of `location` notifies EventBridge, or undefined if the check is denied. S3 only. */
  sendsEvents?(location: string): Promise<boolean | undefined>
  /** Returns whether an object written to `location` is known to be encrypted with a KMS key. S3 only. */
  writesWithKmsKey?(location: string): Promise<boolean>
  /** Uses `grant` for the objects below its directory, in place of the process's own credentials. */
  grantAccess?(grant: AccessGrant): void
}
