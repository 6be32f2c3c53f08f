import { GeobergError } from '../../common/errors.js'
import { getDataDirectory, getMetadataDirectory, type TableMetadata } from '../../iceberg/metadata.js'
import { isWithin, toAbsoluteLocation } from '../../storage/location.js'
import type { S3Credentials, Storage } from '../../storage/storage.js'
import type { Properties } from './client.js'
import { ExpiringValue } from './expiring-value.js'

/** Assumed for credentials that state no expiry. It is the shortest session that STS issues. */
const DEFAULT_LIFETIME_MS = 15 * 60_000
const S3_LOCATION = /^s3[an]?:\/\/[^/]/

/** The part of a response that gives access to a table's files. */
export interface StorageConfig {
  config?: Properties
  'storage-credentials'?: { prefix: string; config: Properties }[]
}

const normalizeScheme = (location: string): string => location.replace(/^s3[an]\b/, 's3')

function parseCredentials(config: Properties): S3Credentials | undefined {
  const { 's3.access-key-id': accessKeyId, 's3.secret-access-key': secretAccessKey } = config
  if (!accessKeyId || !secretAccessKey) return undefined
  const statedMs = Number(config['s3.session-token-expires-at-ms'] ?? config['expiration-time'])
  const expiresMs = statedMs || Date.now() + DEFAULT_LIFETIME_MS
  return { accessKeyId, secretAccessKey, sessionToken: config['s3.session-token'], expiresMs }
}

/** Returns the settings for `directory`: those of the longest matching credential, over the table's `config`. */
function selectConfig(response: StorageConfig, directory: string): Properties {
  const [longest] = (response['storage-credentials'] ?? [])
    .filter(({ prefix }) => `${directory}/`.startsWith(normalizeScheme(prefix)))
    .sort((a, b) => b.prefix.length - a.prefix.length)
  return { ...response.config, ...longest?.config }
}

/**
 * Returns the directories to which the credentials of `response` apply. A prefix as wide as `s3://` is narrowed to the
 * table's directories, since a source or the warehouse may be below it and the credentials are for one table.
 */
function listDirectories(response: StorageConfig, metadata: TableMetadata): string[] {
  const toDirectories = (locations: string[]): string[] =>
    locations.filter((location) => S3_LOCATION.test(location)).map(toAbsoluteLocation)
  const outside = [getDataDirectory(metadata), getMetadataDirectory(metadata)].filter(
    (directory) => !isWithin(directory, metadata.location),
  )
  const tableDirectories = toDirectories([metadata.location, ...outside])
  const prefixes = toDirectories((response['storage-credentials'] ?? []).map(({ prefix }) => prefix))
  const otherPrefixes = prefixes.filter((prefix) => !tableDirectories.some((directory) => directory.startsWith(prefix)))
  return [...tableDirectories, ...otherPrefixes]
}

/**
 * Makes `storage` use the credentials of `response` for the files of `metadata`, and call `reload` before they expire.
 * Returns whether there were any. An endpoint without credentials is ignored, so the user's own never go to it.
 */
export function grantVendedAccess(
  storage: Storage,
  metadata: TableMetadata,
  response: StorageConfig,
  reload: () => Promise<StorageConfig>,
): boolean {
  let isVended = false
  for (const directory of listDirectories(response, metadata)) {
    const config = selectConfig(response, directory)
    const initial = parseCredentials(config)
    if (!initial) continue
    const credentials = new ExpiringValue(async () => {
      const renewed = parseCredentials(selectConfig(await reload(), directory))
      if (renewed) return renewed
      throw new GeobergError('SERVICE_ERROR', `The catalog no longer vends credentials for ${directory}.`)
    })
    credentials.set(initial)
    const pathStyle = config['s3.path-style-access']
    storage.grantAccess?.({
      directory,
      region: config['s3.region'] ?? config['client.region'],
      endpoint: config['s3.endpoint'],
      forcePathStyle: pathStyle === undefined ? undefined : pathStyle === 'true',
      getCredentials: () => credentials.get(),
    })
    isVended = true
  }
  return isVended
}
