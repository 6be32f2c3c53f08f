import { formatScalar } from '../../types/format-scalar.js'
import type { Scalar, Type } from '../../types/type.js'
import { DIALECTS, formatDouble, isSpark, type SqlEngine } from './dialects.js'

function getTimestampKeyword(engine: SqlEngine, { utc, unit }: Extract<Type, { kind: 'timestamp' }>): string {
  if (engine === 'duckdb') return utc ? 'TIMESTAMPTZ' : unit === 'ns' ? 'TIMESTAMP_NS' : 'TIMESTAMP'
  return isSpark(engine) && !utc ? 'TIMESTAMP_NTZ' : 'TIMESTAMP'
}

/** Returns `value` as a literal that `engine` compares exactly with a column of `type`. */
export function formatLiteral(engine: SqlEngine, value: Scalar, type: Type): string {
  const text = formatScalar(value, type)
  switch (type.kind) {
    case 'boolean':
    case 'int':
      return text
    case 'float':
      return Number.isFinite(value) ? formatDouble(value as number) : `CAST('${text}' AS DOUBLE)`
    case 'decimal':
      return `CAST('${text}' AS DECIMAL(${type.precision}, ${type.scale}))`
    case 'date':
    case 'time':
      return `${type.kind.toUpperCase()} '${text}'`
    case 'timestamp':
      return `${getTimestampKeyword(engine, type)} '${text.replace('T', ' ')}'`
    case 'uuid':
      return isSpark(engine) ? `'${text}'` : `UUID '${text}'`
    case 'binary':
    case 'fixed':
      return engine === 'duckdb' ? `unhex('${text}')` : `X'${text}'`
    default:
      return DIALECTS[engine].quoteString(text)
  }
}
