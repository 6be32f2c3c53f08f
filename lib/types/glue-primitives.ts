import type { PrimitiveType, TimeUnit } from './type.js'

const MAX_PRECISION = 38
const MAX_LENGTH = { char: 255, varchar: 65_535 }

const createIntType = (bits: 8 | 16 | 32 | 64): PrimitiveType => ({ kind: 'int', bits, signed: true })
const createTimestampType = (unit: TimeUnit, utc: boolean): PrimitiveType => ({ kind: 'timestamp', unit, utc })

/** Types without arguments, with their aliases in Hive, Athena, Glue jobs and Iceberg's converters. */
const PARAMETERLESS_TYPES: [PrimitiveType, ...string[]][] = [
  [{ kind: 'boolean' }, 'boolean'],
  [createIntType(8), 'tinyint', 'byte'],
  [createIntType(16), 'smallint', 'short'],
  [createIntType(32), 'int', 'integer'],
  [createIntType(64), 'bigint', 'long'],
  [{ kind: 'float', bits: 32 }, 'float', 'real'],
  [{ kind: 'float', bits: 64 }, 'double', 'double precision'],
  [{ kind: 'string' }, 'string'],
  [{ kind: 'binary' }, 'binary', 'varbinary'],
  [{ kind: 'date' }, 'date'],
  [{ kind: 'null' }, 'void', 'null', 'unknown'],
  [createTimestampType('us', false), 'timestamp_ntz'],
  [createTimestampType('us', true), 'timestamptz'],
  [createTimestampType('ns', false), 'timestamp_ns', 'timestamp_nano'],
  [createTimestampType('ns', true), 'timestamptz_ns'],
  ...['variant', 'json', 'interval_day_time', 'interval_year_month'].map((name): [PrimitiveType, string] => [
    { kind: 'other', name },
    name,
  ]),
]
const TYPES_BY_NAME = new Map(PARAMETERLESS_TYPES.flatMap(([type, ...names]) => names.map((name) => [name, type])))

/**
 * Returns the type for the lower-case `name` and `args`. If they are invalid, returns a description of what is
 * expected.
 */
export function parseGluePrimitive(name: string, args: string[]): PrimitiveType | string {
  const parameterless = TYPES_BY_NAME.get(name)
  if (parameterless) return args.length === 0 ? { ...parameterless } : `${name} without arguments`
  const numbers = args.map((arg) => (/^\d+$/.test(arg) ? Number(arg) : Number.NaN))
  switch (name) {
    case 'decimal':
    case 'numeric': {
      const [precision = 10, scale = 0] = numbers
      const isValid = args.length <= 2 && precision >= 1 && precision <= MAX_PRECISION && scale <= precision
      return isValid
        ? { kind: 'decimal', precision, scale }
        : `a precision of 1 to ${MAX_PRECISION} and a scale no larger`
    }
    case 'char':
    case 'varchar': {
      if (args.length === 0) return { kind: 'string' }
      const [length] = numbers
      const isValid = args.length === 1 && length >= 1 && length <= MAX_LENGTH[name]
      return isValid ? { kind: 'string', sized: { as: name, length } } : `a length of 1 to ${MAX_LENGTH[name]}`
    }
    case 'timestamp':
    case 'timestamp without time zone':
    case 'timestamp with time zone':
    case 'timestamp with local time zone': {
      const utc = name.includes(' with ')
      // Hive may name the session's zone, which does not change the stored instant.
      const precisions = numbers.filter((_, index) => !(utc && /^'.*'$/.test(args[index])))
      const [precision = 6] = precisions
      return precisions.length <= 1 && precision <= 9
        ? createTimestampType(precision > 6 ? 'ns' : 'us', utc)
        : 'a precision of 0 to 9'
    }
    case 'geometry':
    case 'geography': {
      const [crs, algorithm] = args.map((arg) => arg.replace(/^'(.*)'$/, '$1'))
      const maxArgumentCount = name === 'geometry' ? 1 : 2
      if (args.length > maxArgumentCount || args.includes(''))
        return maxArgumentCount === 1 ? 'a CRS' : 'a CRS and an edge algorithm'
      return { kind: name, ...(crs && crs !== 'OGC:CRS84' && { crs }), ...(algorithm && { algorithm }) }
    }
    default:
      return 'a type, such as string, int, array<...>, map<...> or struct<...>'
  }
}
