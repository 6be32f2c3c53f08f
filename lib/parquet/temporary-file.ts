import { randomUUID } from 'node:crypto'
import fs from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { GeobergError, getErrorMessage } from '../common/errors.js'
import { heap } from './arena.js'
import type { ByteRange } from './footer.js'

/** An append-only file in the system's temporary directory. It is unlinked on creation, so a crash leaves nothing. */
export class TemporaryFile {
  private descriptor: number | undefined
  private sizeBytes = 0
  private isClosed = false

  /** Appends `bytes`, creating the file on first use, and returns their range. */
  append(bytes: Uint8Array): ByteRange {
    if (this.isClosed) throw new Error('The temporary file is closed.')
    try {
      if (this.descriptor === undefined) {
        const path = join(tmpdir(), `geoberg-${randomUUID()}`)
        this.descriptor = fs.openSync(path, 'wx+', 0o600)
        fs.unlinkSync(path)
      }
      fs.writeFileSync(this.descriptor, bytes)
    } catch (cause) {
      throw new GeobergError('IO_ERROR', `Cannot write a temporary file in ${tmpdir()}: ${getErrorMessage(cause)}.`, {
        fix: 'Set TMPDIR to a writable directory with space for one uncompressed row group, and for any stagingBytes.',
        cause,
      })
    }
    this.sizeBytes += bytes.length
    return { start: this.sizeBytes - bytes.length, end: this.sizeBytes }
  }

  /** Returns the bytes of a range that `append` returned. */
  read({ start, end }: ByteRange): Uint8Array {
    const bytes = heap.allocateBytes(end - start)
    const length = fs.readSync(this.descriptor as number, bytes, 0, bytes.length, start)
    if (length !== bytes.length) throw new Error(`Read ${length} bytes of a temporary file, expected ${bytes.length}.`)
    return bytes
  }

  close(): void {
    if (this.descriptor !== undefined) fs.closeSync(this.descriptor)
    this.descriptor = undefined
    this.isClosed = true
  }
}
