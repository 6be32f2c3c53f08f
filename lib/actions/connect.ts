import type { Catalog } from '../catalog/catalog.js'
import { CATALOG_FACTORIES, type CatalogName } from '../catalog/registry.js'
import { RejectedError } from '../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../common/message.js'
import { toAbsoluteLocation } from '../storage/location.js'
import { createRoutedStorage } from '../storage/routed.js'
import type { Storage } from '../storage/storage.js'
import type { Context, Progress } from '../table/context.js'
import {
  allowEither,
  allowMethods,
  allowValues,
  FUNCTION,
  type OptionTypes,
  STRING,
  validateOptions,
} from './job-options.js'

export interface ConnectOptions {
  /** A directory or `s3://bucket/prefix`. With a REST catalog, it holds only leases and spill. Default: `./warehouse`. */
  warehouse?: string
  /** Default: `rest` if `catalogUri` is given, and otherwise `directory`. */
  catalog?: CatalogName | Catalog
  /** The URL of a REST catalog, without `/v1`. Its secrets come from the environment. */
  catalogUri?: string
  /** The warehouse to request from a REST catalog, such as the name of a Polaris catalog or a table bucket's ARN. */
  catalogWarehouse?: string
  /** Default: the local disk and S3. With any other storage, every job runs on the calling thread. */
  storage?: Storage
  /** Receives each message that does not stop a job. */
  onWarning?(message: string): void
  onProgress?(progress: Progress): void
}

const OPTION_TYPES: OptionTypes<ConnectOptions> = {
  warehouse: STRING,
  catalog: allowEither(allowValues(...Object.keys(CATALOG_FACTORIES)), allowMethods('load', 'commit')),
  catalogUri: STRING,
  catalogWarehouse: STRING,
  storage: allowMethods('stat', 'read', 'write', 'create', 'list', 'remove'),
  onWarning: FUNCTION,
  onProgress: FUNCTION,
}

function validateCatalogOptions(catalog: ConnectOptions['catalog'], options: ConnectOptions): void {
  const restOption = (['catalogUri', 'catalogWarehouse'] as const).find((name) => options[name] !== undefined)
  if (restOption && catalog !== 'rest')
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption(restOption)} needs ${referToOption('catalog', 'rest')}.`,
    )
  if (options.warehouse?.startsWith('arn:'))
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('warehouse')} takes a directory or an s3:// prefix.`,
      {
        fix: buildMessage`For a table bucket, use ${referToOption('catalogWarehouse', options.warehouse)}.`,
      },
    )
}

/** Returns the context that every job takes as its first argument. */
export async function connect(options: ConnectOptions = {}): Promise<Context> {
  validateOptions('connect', options, OPTION_TYPES)
  const { catalogUri, catalogWarehouse, storage = createRoutedStorage(), onProgress } = options
  const catalog = options.catalog ?? (catalogUri === undefined ? 'directory' : 'rest')
  validateCatalogOptions(catalog, options)
  const onWarning = (message: MessageText): void => options.onWarning?.(message.toString())
  const catalogOptions = { catalogUri, catalogWarehouse, onWarning }
  const warehouse = toAbsoluteLocation(options.warehouse ?? './warehouse')
  return {
    warehouse,
    storage,
    catalog:
      typeof catalog === 'string' ? await CATALOG_FACTORIES[catalog](storage, warehouse, catalogOptions) : catalog,
    onWarning,
    onProgress: (progress) => onProgress?.(progress),
  }
}
