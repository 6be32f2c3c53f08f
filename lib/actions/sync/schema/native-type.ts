import { createHash } from 'node:crypto'
import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import {
  type Crs,
  formatCrs,
  getCrsCode,
  isDefaultCrs,
  isJsonObject,
  parseCrs,
  UNKNOWN_CRS,
} from '../../../geometry/crs.js'
import type { Type } from '../../../types/type.js'

const EDGE_ALGORITHMS = ['spherical', 'vincenty', 'thomas', 'andoyer', 'karney']

/** Parses the `crs` option. A bare number is an EPSG code, and `srid:0` gives null. */
export function parseCrsOption(text: string): Crs {
  const crs = parseCrs(/^\d+$/.test(text) ? `srid:${text}` : text)
  if (crs === null || isJsonObject(crs)) return crs
  const code = getCrsCode(crs)
  if (code) return code
  throw new RejectedError(
    'INVALID_OPTION',
    buildMessage`${referToOption('crs')} must be a code such as EPSG:4326, or PROJJSON text, got "${text}".`,
  )
}

/** Returns the Iceberg v3 type of `column`, and the table properties that the type refers to. */
export function createNativeType(
  column: string,
  crs: Crs,
  edges: string,
): { type: Type; properties: Record<string, string> } {
  const properties: Record<string, string> = {}
  let text = crs === null ? UNKNOWN_CRS : getCrsCode(crs)
  if (!text && isJsonObject(crs)) {
    // Iceberg does not allow PROJJSON in the type itself.
    const json = JSON.stringify(crs)
    const key = `geoberg.crs.${createHash('sha256').update(json).digest('hex').slice(0, 12)}`
    properties[key] = json
    text = `projjson:${key}`
  }
  if (!text) {
    throw new RejectedError(
      'CRS_REQUIRED',
      `Column ${column} has the CRS ${formatCrs(crs)}, which is neither a code nor PROJJSON, so Iceberg v3 cannot state it.`,
      { column, fix: buildMessage`Pass its code or PROJJSON with ${referToOption('crs')}.` },
    )
  }
  // Spark cannot open `geometry(EPSG:4326)`. Stored coordinates are x then y, so the default describes the same values.
  const stated = isDefaultCrs(crs) ? {} : { crs: text }
  if (edges === 'planar') return { type: { kind: 'geometry', ...stated }, properties }
  if (EDGE_ALGORITHMS.includes(edges)) return { type: { kind: 'geography', ...stated, algorithm: edges }, properties }
  throw new RejectedError(
    'UNSUPPORTED_TYPE',
    `Column ${column} has ${edges} edges, which Iceberg v3 does not support.`,
    { column, fix: buildMessage`Use ${referToOption('formatVersion', 2)}.` },
  )
}
