import { DirectoryCatalog } from '../../lib/catalog/directory.js'
import { createTableMetadata } from '../../lib/iceberg/metadata.js'
import { parseTypeJson } from '../../lib/iceberg/schema.js'
import { MemoryStorage } from '../../lib/storage/memory.js'

/** Returns a struct from `{name: Iceberg type}`, with optional fields numbered from 1. */
export function parseSchema(columns) {
  const fields = Object.entries(columns).map(([name, type], index) => ({ id: index + 1, name, required: false, type }))
  return parseTypeJson({ type: 'struct', fields })
}

export function createMetadata(location, columns = { id: 'long', geom: 'binary' }, options = {}) {
  return createTableMetadata({ location, schema: parseSchema(columns), ...options })
}

/** Returns a job context with a directory catalog, in memory by default. `messages` collects its warnings. */
export function createDirectoryContext(storage = new MemoryStorage(), warehouse = '/warehouse') {
  const messages = []
  const catalog = new DirectoryCatalog(storage, warehouse)
  return {
    storage,
    warehouse,
    catalog,
    messages,
    onWarning: (message) => messages.push(String(message)),
    onProgress() {},
  }
}

/** Returns a manifest entry for a file that no test reads. */
export function createFileEntry(location, overrides = {}) {
  return { content: 'data', location, specId: 0, partition: [], rows: 10, size: 100, ...overrides }
}

/** Returns `storage` with `methods` in place of its own. */
export function overrideMethods(storage, methods) {
  return new Proxy(storage, { get: (target, name) => methods[name] ?? target[name]?.bind(target) })
}
