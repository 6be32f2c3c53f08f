import fs from 'node:fs'
import { setImmediate } from 'node:timers/promises'
import { mapConcurrently } from '../common/concurrency.js'
import { computeSha256, parseContentVersion } from './content-version.js'
import { walkDirectory } from './local-listing.js'
import { getFileVersion, PendingFile } from './local-pending-file.js'
import { toLocalPath } from './location.js'
import type { ListOptions, ObjectWriter, ReadOptions, Storage, StoredObject, WriteCondition } from './storage.js'
import { createFileChangedError, createFileNotFoundError } from './storage-errors.js'

const MAX_READ_BYTES = 2 ** 30
const MAX_BLOCKING_MS = 20
const CONCURRENT_REMOVALS = 4
const FILES_PER_YIELD_CHECK = 64

function isNotFoundError(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')
}

function readStats(location: string): fs.BigIntStats | undefined {
  try {
    return fs.statSync(toLocalPath(location), { bigint: true, throwIfNoEntry: false })
  } catch (error) {
    if (isNotFoundError(error)) return undefined
    throw error
  }
}

function toStoredObject(location: string, stats: fs.BigIntStats): StoredObject {
  return { location, size: Number(stats.size), version: getFileVersion(stats), modifiedMs: Number(stats.mtimeMs) }
}

/** The local disk. Calls block, which is ten times cheaper than Node's thread pool for cached files. */
export class LocalStorage implements Storage {
  private lastYieldMs = 0
  /** By location, the digest of each file whose version differed from the one in its content version. */
  private readonly digests = new Map<string, { version: string; sha256: string }>()

  async stat(location: string): Promise<StoredObject | undefined> {
    const stats = readStats(location)
    return stats?.isFile() ? toStoredObject(location, stats) : undefined
  }

  async read(location: string, options: ReadOptions = {}): Promise<Uint8Array> {
    await this.yieldToEventLoop()
    const version = options.version && (await this.resolveVersion(location, options.version))
    let descriptor: number
    try {
      descriptor = fs.openSync(toLocalPath(location), 'r')
    } catch (error) {
      throw isNotFoundError(error) ? createFileNotFoundError(location) : error
    }
    try {
      const size = fs.fstatSync(descriptor).size
      const start = options.range?.start ?? 0
      const length = Math.max(Math.min(options.range?.end ?? size, size) - start, 0)
      const bytes = options.allocate?.(length) ?? new Uint8Array(Buffer.allocUnsafeSlow(length).buffer)
      let offset = 0
      while (offset < length) {
        const bytesRead = fs.readSync(
          descriptor,
          bytes,
          offset,
          Math.min(length - offset, MAX_READ_BYTES),
          start + offset,
        )
        if (bytesRead === 0) break
        offset += bytesRead
      }
      // Checked after the read, so that an overwrite in the middle of it is caught too.
      const isStale = version && getFileVersion(fs.fstatSync(descriptor, { bigint: true })) !== version
      if (isStale || offset < length) throw createFileChangedError(location)
      return bytes
    } finally {
      fs.closeSync(descriptor)
    }
  }

  async write(location: string, bytes: Uint8Array, condition?: WriteCondition): Promise<string> {
    const pendingFile = new PendingFile(toLocalPath(location), true)
    try {
      pendingFile.append(bytes)
      return await pendingFile.commit(condition)
    } finally {
      pendingFile.discard()
    }
  }

  async create(location: string, options: { scratch?: boolean } = {}): Promise<ObjectWriter> {
    const pendingFile = new PendingFile(toLocalPath(location), !options.scratch)
    return {
      write: async (bytes) => pendingFile.append(bytes),
      close: async () => void (await pendingFile.commit()),
      abort: async () => pendingFile.discard(),
    }
  }

  async *list(directory: string, options: ListOptions = {}): AsyncIterable<StoredObject> {
    if (!readStats(directory)?.isDirectory()) return
    let fileCount = 0
    for (const { location, stats, link } of walkDirectory(directory, options)) {
      if (fileCount++ % FILES_PER_YIELD_CHECK === 0) await this.yieldToEventLoop()
      yield link ? { ...toStoredObject(location, stats), link } : toStoredObject(location, stats)
    }
  }

  async remove(locations: string[]): Promise<void> {
    // Freeing the cached pages of a large file takes milliseconds, so the thread pool removes several at once.
    await mapConcurrently(locations, CONCURRENT_REMOVALS, (location) =>
      fs.promises.rm(toLocalPath(location), { force: true }),
    )
  }

  /** Returns the file's current version if its bytes match `contentVersion`, and otherwise the recorded version. */
  private async resolveVersion(location: string, contentVersion: string): Promise<string> {
    const { version, sha256 } = parseContentVersion(contentVersion)
    const current = sha256 === undefined ? undefined : await this.stat(location)
    if (!current || current.version === version) return version
    let digest = this.digests.get(location)
    if (digest?.version !== current.version) {
      digest = { version: current.version, sha256: await computeSha256(this, current) }
      this.digests.set(location, digest)
    }
    return digest.sha256 === sha256 ? current.version : version
  }

  /** Yields after `MAX_BLOCKING_MS`, so that blocking calls do not starve lease renewals and the progress bar. */
  private async yieldToEventLoop(): Promise<void> {
    if (performance.now() - this.lastYieldMs < MAX_BLOCKING_MS) return
    await setImmediate()
    this.lastYieldMs = performance.now()
  }
}
