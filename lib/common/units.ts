import { RejectedError } from './errors.js'

export const KiB = 1024
export const MiB = 1024 * KiB
export const GiB = 1024 * MiB

const PREFIXES = 'KMGT'

/** Parses `512MB`, `1.5 GiB`, `64k` or a number as bytes. Every prefix is a power of 1024, as in Iceberg. */
export function parseSize(text: string): number {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?$/i.exec(text.trim())
  if (!match)
    throw new RejectedError('INVALID_OPTION', `"${text}" is not a size.`, { fix: 'Write it like 512MB or 2GB.' })
  return Math.round(Number(match[1]) * KiB ** (match[2] ? PREFIXES.indexOf(match[2].toUpperCase()) + 1 : 0))
}

export function formatSize(sizeBytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(sizeBytes, 1)) / 10), PREFIXES.length)
  return power === 0
    ? `${Math.round(sizeBytes)} B`
    : `${(sizeBytes / KiB ** power).toFixed(1)} ${PREFIXES[power - 1]}iB`
}

/** Returns `value` with thousands separators. `toLocaleString` takes longer to load its locale than most commands run. */
export function formatInteger(value: number): string {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ',')
}

/** Returns text such as `1 file` or `12,345 rows`. */
export function formatCount(count: number, noun: string): string {
  return `${formatInteger(count)} ${noun}${count === 1 ? '' : 's'}`
}
