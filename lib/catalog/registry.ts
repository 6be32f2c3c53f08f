import { RejectedError } from '../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../common/message.js'
import type { Storage } from '../storage/storage.js'
import type { Catalog } from './catalog.js'

export interface CatalogOptions {
  catalogUri?: string
  catalogWarehouse?: string
  onWarning(message: MessageText): void
}

export type CatalogFactory = (storage: Storage, warehouse: string, options: CatalogOptions) => Promise<Catalog>

/** The built-in catalogs by name. Each factory imports its module on demand, so that listing them loads no SDK. */
export const CATALOG_FACTORIES = {
  directory: async (storage, warehouse) => new (await import('./directory.js')).DirectoryCatalog(storage, warehouse),
  glue: async (storage, warehouse) => new (await import('./glue.js')).GlueCatalog(storage, warehouse),
  async rest(storage, warehouse, { catalogUri: uri, catalogWarehouse, onWarning }) {
    if (!uri)
      throw new RejectedError('INVALID_OPTION', buildMessage`A REST catalog needs ${referToOption('catalogUri')}.`)
    const { RestCatalog } = await import('./rest/rest.js')
    return RestCatalog.connect(storage, warehouse, { uri, warehouse: catalogWarehouse, onWarning })
  },
} satisfies Record<string, CatalogFactory>

export type CatalogName = keyof typeof CATALOG_FACTORIES
