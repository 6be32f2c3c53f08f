import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import { hostname } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { MiB } from '../common/units.js'
import { isProcessRunning } from './process.js'
import type { WriteCondition } from './storage.js'
import { createWriteConflictError } from './storage-errors.js'

const FLUSH_BYTES = 16 * MiB

const fsync = promisify(fs.fsync)

// The change time catches an overwrite that keeps the size and restores the modification time, as `cp -p` does.
export function getFileVersion(stats: fs.BigIntStats): string {
  return [stats.size, stats.mtimeNs, stats.ctimeNs, stats.ino].map((part) => part.toString(36)).join('-')
}

/** Returns whether two results of `getFileVersion` differ at most in the change time and the inode. */
export function hasSameSizeAndModificationTime(version: string, otherVersion: string): boolean {
  const getPrefix = (text: string): string => text.replace(/-\w+-\w+$/, '')
  return getPrefix(version) === getPrefix(otherVersion)
}

function getHiddenSiblingPath(path: string, suffix: string): string {
  return join(dirname(path), `.${basename(path)}.${suffix}`)
}

function tryCreateExclusively(create: () => void): boolean {
  try {
    create()
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false
    throw error
  }
}

/** A file that is written under a hidden temporary name, and renamed to `path` atomically. */
export class PendingFile {
  private readonly temporaryPath: string
  private readonly descriptor: number
  private isOpen = true
  private unflushedBytes = 0
  private flushing: Promise<void> = Promise.resolve()

  constructor(
    private readonly path: string,
    private readonly isDurable: boolean,
  ) {
    fs.mkdirSync(dirname(path), { recursive: true })
    this.temporaryPath = getHiddenSiblingPath(path, `${randomBytes(6).toString('hex')}.tmp`)
    this.descriptor = fs.openSync(this.temporaryPath, 'wx')
  }

  append(bytes: Uint8Array): void {
    fs.writeFileSync(this.descriptor, bytes)
    this.unflushedBytes += bytes.length
    if (!this.isDurable || this.unflushedBytes < FLUSH_BYTES) return
    // The flush overlaps with later writes. Its failure is kept for `commit`, because Linux reports it only once.
    this.unflushedBytes = 0
    this.flushing = Promise.all([this.flushing, fsync(this.descriptor)]).then(() => {})
    this.flushing.catch(() => {})
  }

  /** Moves the file to `path` and returns its version. Throws `ConflictError` if `condition` fails. */
  async commit(condition?: WriteCondition): Promise<string> {
    try {
      if (this.isDurable) await Promise.all([this.flushing, fsync(this.descriptor)])
      if (!condition) fs.renameSync(this.temporaryPath, this.path)
      else if ('ifVersion' in condition) this.replaceVersion(condition.ifVersion)
      else if (tryCreateExclusively(() => fs.linkSync(this.temporaryPath, this.path))) fs.unlinkSync(this.temporaryPath)
      else throw createWriteConflictError(this.path)
      const version = getFileVersion(fs.fstatSync(this.descriptor, { bigint: true }))
      if (this.isDurable) await syncDirectory(dirname(this.path))
      return version
    } finally {
      this.discard()
    }
  }

  discard(): void {
    if (!this.isOpen) return
    this.isOpen = false
    fs.closeSync(this.descriptor)
    fs.rmSync(this.temporaryPath, { force: true })
  }

  /**
   * Replaces the file if it has `version`. File systems have no compare-and-swap, so the writer first creates a lock
   * file for that version. A stale lock is skipped and not removed, since two writers that removed it concurrently
   * could both proceed.
   */
  private replaceVersion(version: string): void {
    const ownerPath = `${this.temporaryPath}.owner`
    const lockPaths: string[] = []
    try {
      fs.writeFileSync(ownerPath, `${process.pid} ${hostname()}`)
      for (;;) {
        const lockPath = getHiddenSiblingPath(this.path, `${encodeURIComponent(version)}.${lockPaths.length}.claim`)
        lockPaths.push(lockPath)
        if (tryCreateExclusively(() => fs.linkSync(ownerPath, lockPath))) break
        if (!isStaleLock(lockPath)) throw createWriteConflictError(this.path)
      }
    } finally {
      fs.rmSync(ownerPath, { force: true })
    }
    try {
      const current = fs.statSync(this.path, { bigint: true, throwIfNoEntry: false })
      if (!current || getFileVersion(current) !== version) throw createWriteConflictError(this.path)
      fs.renameSync(this.temporaryPath, this.path)
    } finally {
      for (const lockPath of lockPaths) fs.rmSync(lockPath, { force: true })
    }
  }
}

/** A lock is held for microseconds, so a lock of this age from another host is stale. */
const OTHER_HOST_LOCK_TIMEOUT_MS = 10 * 60_000

function isStaleLock(lockPath: string): boolean {
  try {
    const [pid, host] = fs.readFileSync(lockPath, 'utf8').split(' ')
    return host === hostname()
      ? !isProcessRunning(Number(pid))
      : Date.now() - fs.statSync(lockPath).mtimeMs > OTHER_HOST_LOCK_TIMEOUT_MS
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false
    throw error
  }
}

async function syncDirectory(directory: string): Promise<void> {
  // Windows cannot open a directory, and needs no flush after a rename.
  if (process.platform === 'win32') return
  const descriptor = fs.openSync(directory, 'r')
  await fsync(descriptor).finally(() => fs.closeSync(descriptor))
}
