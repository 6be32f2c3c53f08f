import picomatch from 'picomatch'
import { joinLocation } from '../storage/location.js'

export const GLOB_OPTIONS = { dot: true, noextglob: true, nonegate: true }

/** Escapes parentheses and `|`, which are literal in a file name but special to picomatch. */
export const escapeGroups = (pattern: string): string => pattern.replace(/[()|]/g, '\\$&')

/** Returns a glob that matches only `path`. */
export const escapeGlob = (path: string): string => path.replace(/[*?[\]{}\\]/g, '\\$&')

const isAbsolute = (pattern: string): boolean => /^(\/|s3:\/\/)/.test(pattern)

/** Returns the globs for the paths that `pattern` matches, and for everything below them. */
function expandPattern(pattern: string): string[] {
  const trimmed = escapeGroups(pattern).replace(/\/+$/, '')
  const anchored = trimmed.includes('/') ? trimmed.replace(/^\.\//, '') : `**/${trimmed}`
  // In a Glue crawler's `**.txt` and `logs**`, `**` crosses directories without being a whole segment.
  const glob = anchored.replace(/([^/])\*\*/g, '$1*/**').replace(/\*\*([^/])/g, '**/*$1')
  return [glob, `${glob}/**`]
}

/**
 * Returns a function that tests whether one of `patterns` matches a location or one of its parent directories. A
 * pattern without `/` matches a name at any depth below `directory`, and any other a relative or an absolute path.
 */
export function createExclusionMatcher(directory: string, patterns: string[] = []): (location: string) => boolean {
  if (patterns.length === 0) return () => false
  const prefix = joinLocation(directory, '')
  const compileGlobs = (selected: string[]) =>
    picomatch(selected.flatMap(expandPattern), { ...GLOB_OPTIONS, posix: true })
  const matchesAbsolute = compileGlobs(patterns.filter(isAbsolute))
  const matchesRelative = compileGlobs(patterns.filter((pattern) => !isAbsolute(pattern)))
  return (location) =>
    matchesAbsolute(location) ||
    matchesRelative(location.startsWith(prefix) ? location.slice(prefix.length) : location.replace(/^(s3:)?\/+/, ''))
}
