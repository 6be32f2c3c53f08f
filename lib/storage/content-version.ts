import { createHash } from 'node:crypto'
import { ConflictError } from '../common/errors.js'
import { MiB } from '../common/units.js'
import type { Storage, StoredObject } from './storage.js'

// A local file's version includes its change time, which `chmod`, `chown` and a new hard link alter as an overwrite does.
// A content version adds the digest of the file, and so also matches any other version with the same bytes.
const SEPARATOR = '+sha256:'
const CHUNK_BYTES = 4 * MiB

export function formatContentVersion(version: string, sha256: string): string {
  return version + SEPARATOR + sha256
}

/** Splits a content version. `sha256` is undefined for a plain version. */
export function parseContentVersion(contentVersion: string): { version: string; sha256?: string } {
  const [version, sha256] = contentVersion.split(SEPARATOR)
  return { version, sha256 }
}

/** Returns the hexadecimal digest of `object`. Throws `ConflictError` if it no longer has that version. */
export async function computeSha256(storage: Storage, { location, size, version }: StoredObject): Promise<string> {
  const hash = createHash('sha256')
  const buffer = new Uint8Array(Math.min(size, CHUNK_BYTES))
  const allocate = (length: number): Uint8Array => buffer.subarray(0, length)
  for (let start = 0; start < size; start += CHUNK_BYTES) {
    const range = { start, end: Math.min(start + CHUNK_BYTES, size) }
    hash.update(await storage.read(location, { range, version, allocate }))
  }
  return hash.digest('hex')
}

/** Returns whether `stored` matches `version`, which may be a content version. */
export async function matchesVersion(storage: Storage, stored: StoredObject, version: string): Promise<boolean> {
  if (parseContentVersion(version).sha256 === undefined) return stored.version === version
  try {
    await storage.read(stored.location, { range: { start: 0, end: 0 }, version })
    return true
  } catch (error) {
    if (error instanceof ConflictError) return false
    throw error
  }
}
