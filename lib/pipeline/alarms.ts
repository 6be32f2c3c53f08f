import type { GlueTable } from '../catalog/glue-api.js'
import type { ErrorCode } from '../common/error-codes.js'
import type { StatusRecord } from './contract/records.js'
import { hasGeometryName } from './geometry-hints.js'

const CODES_WITHOUT_GEOMETRY: (ErrorCode | undefined)[] = ['NO_GEOMETRY', 'SOURCE_EMPTY']
/** A table is skipped with these before any of its files is read. */
const CODES_BEFORE_DETECTION: (ErrorCode | undefined)[] = [
  'SOURCE_NOT_ALLOWED',
  'UNSUPPORTED_SOURCE',
  'LAKE_FORMATION_GOVERNED',
  'INVALID_TABLE_NAME',
  'BUCKET_NOT_VERSIONED',
]

/** Returns whether `status` skips a table that has geometry, or some of its files. */
export function skipsGeometry({ state, code, skippedFiles }: StatusRecord, glueTable: GlueTable | undefined): boolean {
  if (state !== 'skipped') return state === 'following' && skippedFiles !== undefined
  if (CODES_WITHOUT_GEOMETRY.includes(code) || glueTable?.TableType === 'VIRTUAL_VIEW') return false
  return !CODES_BEFORE_DETECTION.includes(code) || hasGeometryName(glueTable)
}
