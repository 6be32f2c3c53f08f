import { joinLocation } from './location.js'
import type { ObjectWriter, ReadOptions, Storage, StoredObject, WriteCondition } from './storage.js'
import { createFileChangedError, createFileNotFoundError, createWriteConflictError } from './storage-errors.js'

/** Objects held in this thread's memory. */
export class MemoryStorage implements Storage {
  private readonly objects = new Map<string, { object: StoredObject; bytes: Uint8Array }>()
  private writeCount = 0

  async stat(location: string): Promise<StoredObject | undefined> {
    return this.objects.get(location)?.object
  }

  async read(location: string, { range, version }: ReadOptions = {}): Promise<Uint8Array> {
    const entry = this.objects.get(location)
    if (!entry) throw createFileNotFoundError(location)
    if (version && version !== entry.object.version) throw createFileChangedError(location)
    return entry.bytes.slice(range?.start, range?.end)
  }

  async write(location: string, bytes: Uint8Array, condition?: WriteCondition): Promise<string> {
    const expectedVersion = condition && 'ifVersion' in condition ? condition.ifVersion : undefined
    if (condition && this.objects.get(location)?.object.version !== expectedVersion) {
      throw createWriteConflictError(location)
    }
    const object = { location, size: bytes.length, version: String(++this.writeCount), modifiedMs: Date.now() }
    this.objects.set(location, { object, bytes: new Uint8Array(bytes) })
    return object.version
  }

  async create(location: string): Promise<ObjectWriter> {
    const parts: Uint8Array[] = []
    return {
      write: async (bytes) => void parts.push(new Uint8Array(bytes)),
      close: async () => void (await this.write(location, Buffer.concat(parts))),
      abort: async () => void parts.splice(0),
    }
  }

  async *list(directory: string): AsyncIterable<StoredObject> {
    const prefix = joinLocation(directory, '')
    for (const { object } of [...this.objects.values()]) if (object.location.startsWith(prefix)) yield object
  }

  async remove(locations: string[]): Promise<void> {
    for (const location of locations) this.objects.delete(location)
  }
}
