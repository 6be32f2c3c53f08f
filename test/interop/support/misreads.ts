import { type Condition, normalizeRows } from './readers.js'
import { getFields, REQUIRED_READERS } from './source-fixture.js'

/**
 * Returns a description of each reader's difference from `rows`, or an empty list if all agree. The filters select a
 * column's nulls, minimum and maximum, which is where wrong statistics lose rows.
 */
export async function findMisreads(table, rows, { readers = REQUIRED_READERS, filteredColumns = undefined } = {}) {
  const columns = getFields((await table.load()).metadata).filter(
    ({ name, type }) => typeof type === 'string' && name !== 'geometry' && rows.some((row) => name in row),
  )
  const selectedColumns = filteredColumns
    ? columns.filter(({ name }) => filteredColumns.includes(name))
    : columns.slice(0, 2)
  const filters = selectedColumns.flatMap((column) => buildConditions(column, rows))
  const misreads = []
  for (const reader of readers) {
    const normalize = { PyIceberg: normalizeWithoutEmptyLists, Trino: normalizeLowerCase }[reader] ?? normalizeRows
    const supported = filters.filter((condition) => reader !== 'PyIceberg' || canPyIcebergFilter(condition))
    for (const where of [[], ...supported.map((condition) => [condition])]) {
      const expected = normalize(rows.filter((row) => where.every((condition) => matchesCondition(condition, row))))
      const problem = await table.read(reader, where).then(
        (result) => describeDifference(normalize(result.rows), expected),
        (error) => error.message.slice(0, 500),
      )
      if (!problem) continue
      misreads.push(`${reader}${where.length ? ` where ${JSON.stringify(where[0])}` : ''}: ${problem}`)
      break
    }
  }
  return misreads
}

/** PyIceberg raises an error for a filter on a uuid or on a name with a dot, in any table. */
const canPyIcebergFilter = ({ column, type }) => type !== 'uuid' && !column.includes('.')

/** PyIceberg turns a null list or map of structs into an empty one, in any table. */
const normalizeWithoutEmptyLists = (rows) => normalizeRows(rows.map(replaceEmptyLists))

const normalizeLowerCase = (rows) =>
  normalizeRows(
    rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name.toLowerCase(), value]))),
  )

function replaceEmptyLists(value) {
  if (Array.isArray(value)) return value.length > 0 ? value.map(replaceEmptyLists) : null
  if (value === null || typeof value !== 'object') return value
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, replaceEmptyLists(field)]))
}

function buildConditions({ name: column, type }, rows): Condition[] {
  // Java's expressions take no nanoseconds or geometry, and engines differ on whether NaN and -0 equal anything.
  if (/_ns$|^geo|^unknown/.test(type)) return []
  const isFloat = type === 'float' || type === 'double'
  const isUsable = (value) => value !== null && value !== undefined && (!isFloat || (Number.isFinite(value) && value))
  const values = rows.map((row) => row[column]).filter(isUsable)
  values.sort(/^(string|binary|fixed|uuid)/.test(type) ? compareBytes : (a, b) => a - b)
  const minAndMax = new Set(values.length ? [values[0], values.at(-1)] : [])
  return [{ column, type, op: 'null' }, ...[...minAndMax].map((value): Condition => ({ column, type, op: '=', value }))]
}

const compareBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))

const matchesCondition = ({ column, op, value }, row) => (row[column] ?? null) === (op === 'null' ? null : value)

function describeDifference(actual, expected) {
  if (actual.length !== expected.length) return `${actual.length} rows, not ${expected.length}`
  const index = actual.findIndex((row, position) => row !== expected[position])
  if (index < 0) return undefined
  const start = Math.max(
    0,
    actual[index].split('').findIndex((unit, position) => unit !== expected[index][position]) - 60,
  )
  return `${actual[index].slice(start, start + 200)}, not ${expected[index].slice(start, start + 200)}`
}
