import { getErrorMessage, RejectedError } from '../common/errors.js'
import { getParentLocation, toAbsoluteLocation } from '../storage/location.js'

/** The inverse of Athena's partition projection: maps a file's path to its partition values. */
export interface PartitionProjection {
  /** The deepest directory that contains every partition. */
  directory: string
  /** Returns the values of `path`, which is relative to `directory`, or undefined if Athena would not read the file. */
  parseValues(path: string): string[] | undefined
}

interface GlueKey {
  Name?: string
  Type?: string
}

interface KeyProjection {
  pattern: string
  /** Returns the partition value for `text`, or undefined if the projection excludes it. */
  parseValue(text: string): string | undefined
}

type GetSetting = (name: string) => string | undefined

const escapeRegExp = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&')

function parseEnumProjection(getSetting: GetSetting): KeyProjection {
  return { pattern: (getSetting('values') ?? '').split(',').map(escapeRegExp).join('|'), parseValue: (text) => text }
}

function parseIntegerProjection(getSetting: GetSetting): KeyProjection {
  const [min, max] = (getSetting('range') ?? '').split(',').map((bound) => BigInt(bound))
  if (max === undefined) throw new Error('its range needs two numbers')
  const step = BigInt(getSetting('interval') ?? 1)
  const digits = Number(getSetting('digits') ?? 0)
  return {
    pattern: '-?\\d+',
    parseValue(text) {
      const value = BigInt(text)
      const isProjected = value >= min && value <= max && (value - min) % step === 0n
      return isProjected && String(value).padStart(digits, '0') === text ? text : undefined
    },
  }
}

const DATE_FIELDS = 'yMdHms'
const UNITS = ['YEAR', 'MONTH', 'DAY', 'HOUR', 'MINUTE', 'SECOND']

function toEpochMs([year, month, ...rest]: number[]): number {
  return Date.UTC(year, month - 1, ...rest)
}

/** Parses `NOW`, `NOW-3YEARS` or `NOW + 1 DAY` to epoch milliseconds. Returns undefined for other `text`. */
function parseRelativeTime(text: string, now: Date): number | undefined {
  const match = /^NOW(?:([+-]\d+)(YEAR|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND)S?)?$/.exec(
    text.replaceAll(' ', '').toUpperCase(),
  )
  if (!match) return undefined
  const [, amount = 0, unit = 'DAY'] = match
  const fields = now.toISOString().split(/\D/).slice(0, UNITS.length).map(Number)
  if (unit === 'WEEK') fields[UNITS.indexOf('DAY')] += 7 * Number(amount)
  else fields[UNITS.indexOf(unit)] += Number(amount)
  return toEpochMs(fields)
}

function parseDateProjection(getSetting: GetSetting, type: string, now: Date): KeyProjection {
  const tokens = (getSetting('format') ?? '').match(/'[^']*'|([a-z])\1*|./gi) ?? []
  const fields = tokens.filter((token) => /^[a-z]/i.test(token))
  const unknown = fields.find((token) => !/^([yu]{4}|MM?|dd?|HH?|mm?|ss?)$/.test(token))
  if (unknown || fields.length === 0) throw new Error('its format may use only yyyy, MM, dd, HH, mm and ss')
  const buildPattern = (open: string): string =>
    tokens
      .map((token) => {
        if (!fields.includes(token)) return escapeRegExp(token.replaceAll("'", ''))
        return `${open}\\d{${token.length === 1 ? '1,2' : token.length}})`
      })
      .join('')
  const datePattern = new RegExp(`^${buildPattern('(')}$`)
  const parseTime = (text: string): number => {
    const numbers = datePattern.exec(text)?.slice(1) ?? []
    const values = [Number.NaN, 1, 1, 0, 0, 0]
    for (const [index, token] of fields.entries()) {
      values[DATE_FIELDS.indexOf(token[0].replace('u', 'y'))] = Number(numbers[index])
    }
    return toEpochMs(values)
  }
  const [min, max] = (getSetting('range') ?? '')
    .split(',')
    .map((bound) => parseRelativeTime(bound, now) ?? parseTime(bound.trim()))
  if (Number.isNaN(min + max)) throw new Error('its range needs two dates in its format, or NOW')
  return {
    pattern: buildPattern('(?:'),
    parseValue(text) {
      const time = parseTime(text)
      if (!(time >= min && time <= max)) return undefined
      const iso = new Date(time).toISOString()
      return type === 'date' ? iso.slice(0, 10) : type === 'timestamp' ? iso.slice(0, 19).replace('T', ' ') : text
    },
  }
}

function parseKeyProjection(table: string, key: GlueKey, parameters: Record<string, string>, now: Date): KeyProjection {
  const getSetting: GetSetting = (name) => parameters[`projection.${key.Name}.${name}`.toLowerCase()]
  const kind = getSetting('type')?.trim().toLowerCase()
  try {
    if (kind === 'enum') return parseEnumProjection(getSetting)
    if (kind === 'integer') return parseIntegerProjection(getSetting)
    if (kind === 'date') return parseDateProjection(getSetting, key.Type?.toLowerCase() ?? 'string', now)
    if (kind === 'injected') return { pattern: '[^/]+', parseValue: (text) => text }
    throw new Error('its type must be enum, integer, date or injected')
  } catch (error) {
    throw new RejectedError(
      'INVALID_PARTITION',
      `The partition projection of ${key.Name} in ${table} is not supported: ${getErrorMessage(error)}.`,
      { table, column: key.Name },
    )
  }
}

export function parsePartitionProjection(
  table: { name: string; location: string; keys: GlueKey[]; parameters: Record<string, string> },
  now = new Date(),
): PartitionProjection {
  const { name, location, keys } = table
  const parameters = Object.fromEntries(
    Object.entries(table.parameters).map(([key, text]) => [key.toLowerCase(), text]),
  )
  const hiveLayout = [location, ...keys.map(({ Name }) => `${Name}=\${${Name}}`)].join('/')
  const template = toAbsoluteLocation(parameters['storage.location.template'] ?? hiveLayout)
  const directory = getParentLocation(template.split('${')[0])
  const projections = keys.map((key) => parseKeyProjection(name, key, parameters, now))

  const usedKeyIndexes = new Set<number>()
  const segments = template.slice(directory.length + 1).split(/\$\{([^}]*)\}/)
  const source = segments.map((segment, position) => {
    if (position % 2 === 0) return escapeRegExp(segment)
    const index = keys.findIndex((key) => key.Name?.toLowerCase() === segment.toLowerCase())
    if (index < 0) return escapeRegExp(`\${${segment}}`)
    if (usedKeyIndexes.has(index)) return `\\k<key${index}>`
    usedKeyIndexes.add(index)
    return `(?<key${index}>${projections[index].pattern})`
  })
  if (usedKeyIndexes.size < keys.length || !/^s3:\/\/./.test(directory)) {
    throw new RejectedError(
      'INVALID_PARTITION',
      `The storage.location.template of ${name} must name one bucket and every partition key, but it is ${template}.`,
      { table: name },
    )
  }
  const layout = new RegExp(`^${source.join('')}/`)
  return {
    directory,
    parseValues(path) {
      const texts = layout.exec(path)?.groups
      const values = texts && projections.map((key, index) => key.parseValue(texts[`key${index}`]))
      return values?.every((value) => value !== undefined) ? values : undefined
    },
  }
}
