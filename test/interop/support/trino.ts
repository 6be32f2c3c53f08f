// Trino as one of the readers of readers.ts, with values in their plain form.
import { basename, dirname } from 'node:path'
import { runTrinoStatement } from './trino-server.js'

const quoteString = (value) => `'${value.replaceAll("'", "''")}'`

function parseNanoseconds(timestamp) {
  const [, whole, fraction] = /^(.*?)(?:\.(\d+))?(?: UTC)?$/.exec(timestamp)
  const iso = whole.replace(' ', 'T').replace(/^[+-]\d+/, (year) => year[0] + year.slice(1).padStart(6, '0'))
  return BigInt(Date.parse(`${iso}Z`)) * 1_000_000n + BigInt((fraction ?? '').padEnd(9, '0'))
}

function toPlain(value, { rawType, arguments: parts }) {
  if (value === null) return null
  const [first, second] = parts.map((part) => part.value)
  if (rawType === 'array') return value.map((item) => toPlain(item, first))
  if (rawType === 'row') {
    const toEntry = ({ value: { fieldName, typeSignature } }, index) => [
      fieldName.name,
      toPlain(value[index], typeSignature),
    ]
    return Object.fromEntries(parts.map(toEntry))
  }
  if (rawType === 'map') {
    const pairs = Object.entries(value).map(([key, item]) => [toPlain(key, first), toPlain(item, second)])
    return pairs.sort(([a], [b]) => (String(a) < String(b) ? -1 : 1))
  }
  if (rawType === 'varbinary') return Buffer.from(value, 'base64').toString('hex')
  if (rawType === 'date') return String(parseNanoseconds(`${value} 00:00:00`) / 86_400_000_000_000n)
  if (rawType === 'time') return String(parseNanoseconds(`1970-01-01 ${value}`))
  if (rawType.startsWith('timestamp')) return String(parseNanoseconds(value))
  if (rawType !== 'real' && rawType !== 'double') return value
  if (!Number.isFinite(Number(value))) return value
  return rawType === 'real' ? Math.fround(Number(value)) : Number(value)
}

function formatLiteral(type, value) {
  if (/^(binary|fixed)/.test(type)) return `X'${value}'`
  if (type === 'string') return quoteString(value)
  if (type === 'date') return `date_add('day', ${value}, DATE '1970-01-01')`
  if (!type.startsWith('time'))
    return `CAST(${quoteString(String(value))} AS ${{ long: 'bigint', float: 'real' }[type] ?? type})`
  const timestamp = `from_unixtime_nanos(DECIMAL '${value}')`
  return type === 'timestamptz' ? timestamp : `CAST(${timestamp} AS ${type}(6))`
}

let registered

/** Runs a query in which `lake.places` is the table at a metadata location. */
export async function runTrinoSql(metadata, sql) {
  if (registered !== metadata) {
    if (registered) await runTrinoStatement(`CALL system.unregister_table('lake', 'places')`)
    registered = undefined
    const location = [dirname(dirname(metadata)), basename(metadata)].map(quoteString)
    await runTrinoStatement(`CALL system.register_table('lake', 'places', ${location})`)
    registered = metadata
  }
  const { columns, data, bytes } = await runTrinoStatement(sql)
  const toEntries = (values) =>
    columns.map(({ name, typeSignature }, index) => [name, toPlain(values[index], typeSignature)])
  return { rows: data.map((values) => Object.fromEntries(toEntries(values))), bytes }
}

export function scanWithTrino(metadata, where = []) {
  const conditions = where.map(({ column, type, op, value, orNull }) => {
    const name = `"${column.replaceAll('"', '""')}"`
    if (op === 'null') return `${name} IS NULL`
    return `(${orNull ? `${name} IS NULL OR ` : ''}${name} ${op} ${formatLiteral(type, value)})`
  })
  return runTrinoSql(metadata, `SELECT * FROM lake.places WHERE ${['true', ...conditions].join(' AND ')}`)
}
