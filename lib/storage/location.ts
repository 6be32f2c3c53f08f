import { resolve, sep } from 'node:path'

// Locations are never percent-decoded: Iceberg stores the raw key or path.
const FILE_SCHEME = /^file:(\/\/)?/

export function isRemote(location: string): boolean {
  return /^[a-z][a-z0-9+.-]+:\/\//i.test(location) && !FILE_SCHEME.test(location)
}

export function toLocalPath(location: string): string {
  return location.replace(FILE_SCHEME, '')
}

/** Returns the canonical form of `location`: an absolute path or `s3://bucket/key`, without a trailing slash. */
export function toAbsoluteLocation(location: string): string {
  if (isRemote(location)) return location.replace(/^s3[an]:/, 's3:').replace(/\/+$/, '')
  return resolve(toLocalPath(location)).replaceAll(sep, '/')
}

export function joinLocation(directory: string, ...names: string[]): string {
  return [directory.replace(/\/+$/, ''), ...names].join('/')
}

export function getParentLocation(location: string): string {
  return location.slice(0, Math.max(location.lastIndexOf('/'), 0))
}

export function getBaseName(location: string): string {
  return location.slice(location.lastIndexOf('/') + 1)
}

/** Returns whether `location` is `directory` or a descendant of it. */
export function isWithin(location: string, directory: string): boolean {
  return `${toAbsoluteLocation(location)}/`.startsWith(joinLocation(toAbsoluteLocation(directory), ''))
}
