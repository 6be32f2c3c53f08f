import { InvalidArgumentError } from 'commander'
import type { GeometryChoices } from '../actions/tag/set-geometry.js'
import { getErrorMessage } from '../common/errors.js'
import { parseSize } from '../common/units.js'
import { GEOMETRY_ENCODINGS } from '../types/type.js'

const ENCODING_CHOICES: readonly string[] = [...GEOMETRY_ENCODINGS, 'none']
const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

/** Adds the `column=encoding` in `text` to `previous`. The column's name may contain `=`. */
export function collectGeometry(text: string, previous: GeometryChoices = {}): GeometryChoices {
  const separatorIndex = text.lastIndexOf('=')
  const encoding = text.slice(separatorIndex + 1).toLowerCase()
  if (separatorIndex < 1 || !ENCODING_CHOICES.includes(encoding)) {
    throw new InvalidArgumentError(`Expected column=encoding, with one of ${ENCODING_CHOICES.join(', ')}.`)
  }
  return { ...previous, [text.slice(0, separatorIndex)]: encoding as GeometryChoices[string] }
}

/** Adds the `name=type` in `text` to `previous`. The name may contain `=`. */
export function collectTypes(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const match = /^(.+)=([^=]+)$/s.exec(text)
  if (!match) throw new InvalidArgumentError('Expected name=type, such as zip=string.')
  return { ...previous, [match[1]]: match[2] }
}

/** Appends `text` to the `previous` values of a repeatable flag. */
export function collectValues(text: string, previous: string[] = []): string[] {
  return [...previous, text]
}

export function parseSnapshotId(text: string): bigint {
  if (/^-?\d{1,19}$/.test(text)) return BigInt(text)
  throw new InvalidArgumentError('Expected a snapshot id as `geoberg history` lists it.')
}

export function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Expected a whole number.')
}

export function parseSizeArgument(text: string): number {
  try {
    return parseSize(text)
  } catch (error) {
    throw new InvalidArgumentError(getErrorMessage(error))
  }
}

/** Returns the milliseconds of a duration such as `7d`. */
export function parseDuration(text: string): number {
  const match = /^(\d+(?:\.\d+)?)([smhd])$/.exec(text === '0' ? '0s' : text)
  if (!match) throw new InvalidArgumentError('Expected a duration such as 7d, 12h, 30m, 45s or 0.')
  return Number(match[1]) * UNIT_MS[match[2] as keyof typeof UNIT_MS]
}
