import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { setProperties, type TableMetadata } from '../iceberg/metadata.js'
import { VERIFIED_BOUNDS_KEY } from './bounds-trust.js'

const VERSION_KEY = 'geoberg.format-version'
/** Version 1 is a subset of version 2, whose additions a build that knows only version 1 would ignore or invalidate. */
const VERSION = '2'
const READABLE_VERSIONS = ['1', VERSION]

/** The settings in a table's properties, apart from its geometry columns. Undefined means never set. */
export interface TableProperties {
  /** The source of a target table. A table without one is user-managed. */
  source?: string
  /** True for a target table until it is detached. */
  syncEnabled?: boolean
  /** When unset, manifests have Havasu bounds only if the table's already do. */
  havasuBounds?: boolean
  /** When unset, true for a target table and false for a user-managed table. */
  bboxColumns?: boolean
  /** Whether new data files get GeoParquet's `geo` key. When unset, only if the files they replace had it. */
  geoparquet?: boolean
  /** The reason for which the pipeline skips the table until it is resumed. */
  paused?: string
}

const KEYS: { [Name in keyof Required<TableProperties>]: string } = {
  source: 'geoberg.source',
  syncEnabled: 'geoberg.following',
  havasuBounds: 'geoberg.havasu-bounds',
  bboxColumns: 'geoberg.bbox-columns',
  geoparquet: 'geoberg.geoparquet',
  paused: 'geoberg.paused',
}

/** Returns the table's properties, or throws `RejectedError` if `geoberg.format-version` is not supported. */
export function getValidatedProperties(metadata: TableMetadata): Record<string, string> {
  const version = metadata.properties[VERSION_KEY] ?? VERSION
  if (READABLE_VERSIONS.includes(version)) return metadata.properties
  throw new RejectedError(
    'UNSUPPORTED_VERSION',
    `The table at ${metadata.location} has ${VERSION_KEY}=${version}, expected ${READABLE_VERSIONS.join(' or ')}.`,
    { fix: 'Upgrade geoberg.' },
  )
}

/** Applies `changes` like `setProperties`, and sets `geoberg.format-version` if any property changed. */
export function setGeobergProperties(
  metadata: TableMetadata,
  changes: Record<string, string | undefined>,
): TableMetadata {
  getValidatedProperties(metadata)
  const changed = setProperties(metadata, changes)
  return changed === metadata ? metadata : setProperties(changed, { [VERSION_KEY]: VERSION })
}

export function getTableSettings(metadata: TableMetadata): TableProperties {
  const properties = getValidatedProperties(metadata)
  const parseBoolean = (key: string): boolean | undefined => {
    const text = properties[key]?.toLowerCase()
    if (text === undefined) return undefined
    if (text === 'true' || text === 'false') return text === 'true'
    throw new RejectedError('INVALID_PROPERTY', `The table property ${key} is "${properties[key]}".`, {
      fix: 'Set it to true or false.',
    })
  }
  return {
    source: properties[KEYS.source],
    syncEnabled: parseBoolean(KEYS.syncEnabled),
    // Havasu does not cover v3, to which another engine may have upgraded the table.
    havasuBounds: metadata['format-version'] > 2 ? false : parseBoolean(KEYS.havasuBounds),
    bboxColumns: parseBoolean(KEYS.bboxColumns),
    geoparquet: parseBoolean(KEYS.geoparquet),
    paused: properties[KEYS.paused],
  }
}

/** Applies `changes`: undefined keeps a setting, and null removes it. Returns `metadata` itself if nothing differs. */
export function setTableSettings(
  metadata: TableMetadata,
  changes: { [Name in keyof TableProperties]: TableProperties[Name] | null },
): TableMetadata {
  if (changes.havasuBounds && metadata['format-version'] > 2) {
    throw new RejectedError(
      'INVALID_OPTION',
      'Havasu bounds exist only in Iceberg v1 and v2, and this is a v3 table.',
      { fix: buildMessage`Omit ${referToOption('havasuBounds')}.` },
    )
  }
  const changedNames = (Object.keys(KEYS) as (keyof TableProperties)[]).filter((name) => changes[name] !== undefined)
  const properties = Object.fromEntries(changedNames.map((name) => [KEYS[name], changes[name]?.toString()]))
  // A table that never had the setting has no bounds from an unchecked covering.
  if (changes.havasuBounds && !(KEYS.havasuBounds in metadata.properties)) properties[VERIFIED_BOUNDS_KEY] = '0'
  return setGeobergProperties(metadata, properties)
}
