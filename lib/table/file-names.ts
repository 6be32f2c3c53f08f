import { randomBytes } from 'node:crypto'
import { hashMurmur3 } from '../iceberg/transforms.js'
import { getBaseName, joinLocation } from '../storage/location.js'

/**
 * geoberg-<table uuid>-<run>-<random>.parquet. A run is `k<id>.<file group>` for the output files of one file group,
 * and `i` for inserted rows. A killed process on a local disk leaves a hidden temporary file of the same name. The
 * object-storage layout may put the last 8 bits of its hash before the name.
 */
const FILE_NAME_PATTERN =
  /^\.?(?:[01]{8}-)?geoberg-([0-9a-f-]{36})-(k[0-9a-f]+\.\d+|i)-[0-9a-f]{16}\.parquet(\.[0-9a-f]+\.tmp)?$/i

export interface Run {
  rewriteId: string
  group: number
}

/** Iceberg's object-storage layout, which spreads data files over prefixes by a hash of their names. */
export interface ObjectStorageLayout {
  /** The directories between the hash and the file name. */
  tablePath?: string
  /** `write.object-storage.partitioned-paths`. If false, a hyphen joins the hash and the file name. */
  partitionedPaths: boolean
}

function getHashedPath(name: string, { tablePath, partitionedPaths }: ObjectStorageLayout): string {
  const bits = (hashMurmur3(Buffer.from(name)) & 0xfffff).toString(2).padStart(20, '0')
  const hash = [bits.slice(0, 4), bits.slice(4, 8), bits.slice(8, 12), bits.slice(12)].join('/')
  if (tablePath) return `${hash}/${tablePath}/${name}`
  return `${hash}${partitionedPaths ? '/' : '-'}${name}`
}

/** Returns how the name of each data file starts that geoberg writes for the table `tableUuid`. */
export function getManagedFilePrefix(tableUuid: string): string {
  return `geoberg-${tableUuid}-`
}

/** Returns a unique location, so two attempts at one task never share a file. `run` is given for clustered rows. */
export function createDataFileLocation(
  directory: string,
  tableUuid: string,
  run?: Run,
  objectStorage?: ObjectStorageLayout,
): string {
  const label = run ? `k${run.rewriteId}.${run.group}` : 'i'
  const name = `${getManagedFilePrefix(tableUuid)}${label}-${randomBytes(8).toString('hex')}.parquet`
  return joinLocation(directory, objectStorage ? getHashedPath(name, objectStorage) : name)
}

function parseRunLabel(tableUuid: string | undefined, location: string): string | undefined {
  const match = FILE_NAME_PATTERN.exec(getBaseName(location))
  return match && match[1] === tableUuid ? match[2] : undefined
}

/**
 * Returns whether geoberg wrote the file for this table, so that its bbox values are trusted and `clean` may remove it.
 */
export function isManagedDataFile(tableUuid: string | undefined, location: string): boolean {
  return parseRunLabel(tableUuid, location) !== undefined
}

/** Returns an id shared by the output files of one file group, which do not overlap, or undefined if not clustered. */
export function getSortedRunId(tableUuid: string | undefined, location: string): string | undefined {
  const label = parseRunLabel(tableUuid, location)
  return label === 'i' ? undefined : label
}

export function isClustered(tableUuid: string | undefined, location: string): boolean {
  return getSortedRunId(tableUuid, location) !== undefined
}
