import { isJsonObject } from '../../../geometry/crs.js'

/**
 * Returns the CRS in the `crs` member that GeoJSON had before RFC 7946. A member in an unknown form is returned as
 * JSON, so that it is never taken for the default CRS.
 */
export function getLegacyGeoJsonCrs({ crs }: Record<string, unknown>): string | undefined {
  if (crs === undefined || crs === null) return undefined
  const { type, properties } = isJsonObject(crs) ? crs : ({} as Record<string, unknown>)
  const { name, code, urn, href } = isJsonObject(properties) ? properties : ({} as Record<string, unknown>)
  const text = typeof crs === 'string' ? crs : (name ?? urn ?? href ?? (code && `${type}:${code}`))
  if (typeof text !== 'string') return JSON.stringify(crs)
  return text.replace(/^https?:\/\/www\.opengis\.net\/def\/crs\/(\w+)\/[\d.]+\//, '$1:')
}
