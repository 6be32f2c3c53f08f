import fc from 'fast-check'
import { duckdb, quoteSqlString } from './duckdb.js'

// Each makes a SQL value from `h`, an expression for a hash.
const PRIMITIVES = [
  (h) => `${h} % 2 = 0`,
  (h) => `((${h} % 4294967296)::BIGINT - 2147483648)::INT`,
  (h) => `(${h}::HUGEINT - 9223372036854775808)::BIGINT`,
  (h) => `(${h} % 5)::BIGINT`,
  (h) => `['nan', '-0.0', '0.0', 'inf', '1.5', '-1e300'][1 + (${h} % 6)::INT]::DOUBLE`,
  (h) => `((${h} % 1000)::INT / 7 - 50)::FLOAT`,
  (h) => `(((${h} % 100000)::INT - 50000) / 100)::DECIMAL(7, 2)`,
  (h) => `((${h}::HUGEINT - 9223372036854775808) * 1000)::DECIMAL(30, 3)`,
  (h) => `DATE '1960-01-01' + (${h} % 30000)::INT`,
  (h) => `make_timestamp((${h} % 4000000000000000)::BIGINT - 1000000000000000)`,
  (h) => `['', 'a', 'é', '日本', 'a' || chr(0), repeat('z', 40)][1 + (${h} % 6)::INT]`,
  (h) => `repeat('é' || md5(${h}::VARCHAR), 4)[:(${h} % 130)::INT]`,
  (h) => `unhex(md5(${h}::VARCHAR)[:2 * (${h} % 12)::INT])`,
  (h) => `md5(${h}::VARCHAR)::UUID`,
]

const { shape } = fc.letrec((tie) => ({
  shape: fc.record({
    nullEvery: fc.constantFrom(0, 0, 2, 9, 400),
    type: fc.oneof(
      { maxDepth: 3 },
      { weight: 2, arbitrary: fc.nat(PRIMITIVES.length - 1) },
      fc.record({ list: tie('shape') }),
      fc.record({ map: tie('shape') }),
      fc.record({ struct: fc.array(tie('shape'), { minLength: 1, maxLength: 3 }) }),
    ),
  }),
}))

function buildSql({ nullEvery, type }, h, depth = 0) {
  const addSalt = (salt) => `hash(${h}, ${salt})`
  const item = `x${depth}`
  const buildList = (sql) => `list_transform(range((${addSalt(1)} % 4)::INT), lambda ${item}: ${sql})`
  const buildChild = (child, salt) => buildSql(child, addSalt(salt), depth + 1)
  let sql
  if (typeof type === 'number') sql = PRIMITIVES[type](addSalt(2))
  else if (type.list) sql = buildList(buildChild(type.list, `${item} + 3`))
  else if (type.map) sql = `map(${buildList(`'k' || ${item}`)}, ${buildList(buildChild(type.map, `${item} + 3`))})`
  else sql = `{${type.struct.map((child, index) => `f${index}: ${buildChild(child, index + 3)}`)}}`
  return nullEvery ? `CASE WHEN ${addSalt(0)} % ${nullEvery} > 0 THEN ${sql} END` : sql
}

/** SQL expressions over a row number `i` for a few randomly nested columns. */
export const generateRandomColumns = fc
  .array(shape, { minLength: 1, maxLength: 4 })
  .map((shapes) => shapes.map((shape, index) => `${buildSql(shape, `hash(i, ${index})`)} AS c${index}`).join(', '))

/** Returns SQL for a number from 0 to 1 that is fixed for each row number `i`. */
export const createUniformRandom = (salt) => `(hash(hash(i) + ${salt}::UHUGEINT) % 1000003 / 1000003)`
export const formatPoint = (x, y) => `'POINT (' || ${x} || ' ' || ${y} || ')'`
export const encodeWkb = (text) => `ST_AsWKB((${text})::GEOMETRY)`

export async function writeParquet(path, select, options = 'FORMAT parquet') {
  await duckdb(`COPY (${select}) TO ${quoteSqlString(path)} (${options})`)
  return path
}
