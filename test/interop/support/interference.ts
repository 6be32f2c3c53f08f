import { createTargetTable, getFields } from './source-fixture.js'

/** Returns the geometry tags in the current schema of `table`, by column. */
export async function getGeometryTags(table) {
  const tags = getFields((await table.load()).metadata).map((field) => [field.name, field['havasu.geometry-encoding']])
  return Object.fromEntries(tags.filter(([, tag]) => tag))
}

/** Returns `table` with a catalog that runs `concurrentWrite` before the first attempt to commit a snapshot. */
export function createInterruptingContext(table, concurrentWrite) {
  const { catalog, warehouse } = table.context
  let pending = true
  const commit = async (name, base, metadata) => {
    if (pending && metadata['current-snapshot-id'] !== base.metadata['current-snapshot-id']) {
      pending = false
      await concurrentWrite()
    }
    return catalog.commit(name, base, metadata)
  }
  return createTargetTable({ warehouse, catalog: Object.assign(Object.create(catalog), { commit }) }, table.name)
}
