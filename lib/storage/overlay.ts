import { MemoryStorage } from './memory.js'
import type { Storage } from './storage.js'

/** Returns a storage for dry runs, which keeps new objects readable in memory and never changes `base`. */
export function createOverlayStorage(base: Storage): Storage {
  const overlay = new MemoryStorage()
  return {
    stat: async (location) => (await overlay.stat(location)) ?? base.stat(location),
    read: async (location, options) => ((await overlay.stat(location)) ? overlay : base).read(location, options),
    write: (location, bytes) => overlay.write(location, bytes),
    create: (location) => overlay.create(location),
    list: (directory, options) => base.list(directory, options),
    remove: (locations) => overlay.remove(locations),
  }
}
