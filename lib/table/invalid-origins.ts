import { createHash } from 'node:crypto'
import type { TableMetadata } from '../iceberg/metadata.js'
import { setGeobergProperties } from './properties.js'

const ORIGINS_KEY = 'geoberg.invalid-values'

/** Where an invalid value was before `cluster` copied it. Stored as JSON in a table property. */
export interface InvalidOrigin {
  /** The sorted run that holds the value now, as `getSortedRunId` returns it. */
  run: string
  fieldId: number
  /** Identifies the value among the rows of the run, which clustering has reordered. */
  digest: string
  file: string
  row: number
  problem: string
}

export function computeValueDigest(value: Uint8Array): string {
  return createHash('sha256').update(value).digest('hex').slice(0, 16)
}

/** Returns the origins that `metadata` records. They only improve messages, so a corrupt property counts as none. */
export function getInvalidOrigins(metadata: TableMetadata): InvalidOrigin[] {
  try {
    return (JSON.parse(metadata.properties[ORIGINS_KEY] ?? '[]') as InvalidOrigin[]).map(pickStoredKeys)
  } catch {
    return []
  }
}

export function setInvalidOrigins(metadata: TableMetadata, origins: InvalidOrigin[]): TableMetadata {
  const text = origins.length > 0 ? JSON.stringify(origins.map(pickStoredKeys)) : undefined
  return setGeobergProperties(metadata, { [ORIGINS_KEY]: text })
}

function pickStoredKeys({ run, fieldId, digest, file, row, problem }: InvalidOrigin): InvalidOrigin {
  return { run, fieldId, digest, file, row, problem }
}
