import { createHash } from 'node:crypto'

/**
 * An in-memory bucket with S3's object versions (ETags) that can be dumped and restored.
 * `writes` keeps every object ever written, including those that were later replaced or removed.
 */
export class RecordingStorage {
  writes = []

  /** `errors` holds the `ConflictError` and `NotFoundError` classes of the build that uses this storage. */
  constructor(errors, objects = []) {
    this.errors = errors
    this.objects = new Map(objects.map((object) => [object.location, object]))
  }

  dumpObjects() {
    return [...this.objects.values()]
  }

  async stat(location) {
    const object = this.objects.get(location)
    return object && { location, size: object.size, version: object.version, modifiedMs: object.modifiedMs }
  }

  async read(location, { range, version } = {}) {
    const object = this.objects.get(location)
    if (!object)
      throw new this.errors.NotFoundError('FILE_NOT_FOUND', `${location} does not exist.`, { file: location })
    if (version && version !== object.version) {
      throw new this.errors.ConflictError(
        'FILE_CHANGED',
        `${location} has version ${object.version}, expected ${version}.`,
        { file: location },
      )
    }
    return new Uint8Array(Buffer.from(object.base64, 'base64').subarray(range?.start, range?.end))
  }

  async write(location, bytes, condition) {
    if (condition && this.objects.get(location)?.version !== condition.ifVersion) {
      throw new this.errors.ConflictError('FILE_CHANGED', `${location} was changed by another writer.`, {
        file: location,
      })
    }
    const version = `"${createHash('md5').update(bytes).digest('hex')}"`
    const base64 = Buffer.from(bytes).toString('base64')
    const object = { location, size: bytes.length, version, modifiedMs: Date.now(), base64 }
    this.objects.set(location, object)
    this.writes.push(object)
    return version
  }

  async create(location) {
    const parts = []
    return {
      write: async (bytes) => void parts.push(Buffer.from(bytes)),
      close: async () => void (await this.write(location, Buffer.concat(parts))),
      abort: async () => {},
    }
  }

  async *list(prefix) {
    const directory = prefix.replace(/\/?$/, '/')
    const locations = [...this.objects.keys()].filter((location) => location.startsWith(directory))
    yield* await Promise.all(locations.map((location) => this.stat(location)))
  }

  async remove(locations) {
    for (const location of locations) this.objects.delete(location)
  }
}
