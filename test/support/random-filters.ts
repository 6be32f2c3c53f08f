import fc from 'fast-check'
import { expect } from 'vitest'
import { query } from '../../lib/index.js'
import { duckdb, quoteSqlString } from './duckdb.js'

const LONG_PREFIX = 'a prefix longer than a bound '
const TEXTS = ['', '%', 'A', 'a', LONG_PREFIX, `${LONG_PREFIX}1`, `${LONG_PREFIX}2`, 'a_c', 'abc', 'é', '\uffee', '😀']
const quoteAll = (texts) => texts.map(quoteSqlString)

/** For each column: its type, its values in ascending order, and literals that are not among them. */
const COLUMNS = {
  flag: ['BOOLEAN', ['false', 'true'], []],
  small: ['INTEGER', ['-2147483648', '-7', '0', '1', '2', '2147483647'], ['1.5', '-0.5', '3000000000', '-3000000000']],
  big: [
    'BIGINT',
    ['-9223372036854775808', '-4294967296', '-1', '2147483648', '9007199254740992', '9007199254740993'],
    ['0', '9007199254740992.5', '9223372036854775808'],
  ],
  single: ['FLOAT', ["'-Infinity'", '-1.5', "'-0.0'", '0.0', '0.1', "'Infinity'", "'NaN'"], ['0.2', '-2']],
  wide: ['DOUBLE', ['-1e300', "'-0.0'", '0.0', '0.1', '2.5', "'NaN'", "'Infinity'"], ['1', '1e-300']],
  price: ['DECIMAL(9,2)', ['-9999999.99', '-0.01', '0', '1.5', '2'], ['1.505', '-0.001', '100000000']],
  amount: [
    'DECIMAL(30,3)',
    ['-123456789012345678901234.567', '-0.001', '0', '0.128', '2', '1e20::HUGEINT'],
    ['0.1275'],
  ],
  day: [
    'DATE',
    quoteAll(['1969-12-31', '1970-01-01', '2024-02-29', '2024-03-01']),
    ["TIMESTAMP '2024-02-29 12:00:00'"],
  ],
  clock: ['TIME', quoteAll(['00:00:00', '12:00:00.000001', '23:59:59.999999']), ["'12:00:00'"]],
  moment: [
    'TIMESTAMP',
    quoteAll(['1969-12-31 23:59:59.999999', '1970-01-01 00:00:00', '2024-02-29 12:00:00', '2024-03-01 00:00:00']),
    ["DATE '2024-02-29'", "'9999-12-31 00:00:00'"],
  ],
  label: ['VARCHAR', quoteAll(TEXTS), quoteAll(['a p', 'b', `${LONG_PREFIX}15`])],
  token: [
    'UUID',
    quoteAll(['0', '7', '8', 'f'].map((digit) => `${digit}0000000-0000-0000-0000-000000000001`)),
    ["'90000000-0000-0000-0000-000000000000'"],
  ],
}
const NESTED = { 'place.label': 'label', 'place.depth.small': 'small', "tags['k']": 'label' }

export const ROW_COUNT = 2400

/** Returns the SQL for a column that has runs of one value, of neighboring values and of nulls, so statistics differ. */
function buildValueSql(name, salt) {
  const [type, values] = COLUMNS[name]
  const hashRun = (seed) => `(hash(i // 200, ${salt}, ${seed}) % 1000)::INT`
  const index = `(${hashRun(1)} + (hash(i // 25, ${salt}) % (1 + ${hashRun(2)} % 3))::INT) % ${values.length}`
  const isNull = `${hashRun(3)} < 120 OR (${hashRun(3)} < 400 AND hash(i, ${salt}) % 5 = 0)`
  return `CASE WHEN NOT (${isNull}) THEN [${values.map((value) => `(${value})::${type}`)}][1 + ${index}] END`
}

/** Creates the DuckDB table `samples`. Its points lie along the x axis in the order of `id`, in 6 values of `batch`. */
export function createSampleTable() {
  const columns = Object.keys(COLUMNS).map((name, salt) => `${buildValueSql(name, salt)} AS ${name}`)
  return duckdb(`CREATE OR REPLACE TABLE samples AS SELECT i::INT AS id, (i // 400)::INT AS batch, ${columns},
    CASE WHEN i % 700 > 90 THEN { label: ${buildValueSql('label', 20)},
      depth: CASE WHEN i % 11 > 0 THEN { small: ${buildValueSql('small', 21)} } END } END AS place,
    CASE i % 4 WHEN 0 THEN NULL WHEN 1 THEN MAP { 'j': 'a' } ELSE MAP { 'j': 'b', 'k': ${buildValueSql('label', 22)} } END AS tags,
    CASE i % 3 WHEN 0 THEN NULL WHEN 1 THEN [] ELSE [NULL, i] END AS items,
    CASE WHEN i % 900 > 20 THEN ST_AsWKB(('POINT (' || i / 100 || ' ' || i % 2 / 100 || ')')::GEOMETRY) END AS geom
    FROM range(${ROW_COUNT}) t(i)`)
}

const fromText = (text) => ({ text, sql: text })
const OPERATOR = fc.constantFrom('=', '!=', '<', '<=', '>', '>=')
const NOT = fc.constantFrom('', 'NOT ')

const valueTests = fc.constantFrom(...Object.keys(COLUMNS), ...Object.keys(NESTED)).chain((path) => {
  const [, values, others] = COLUMNS[NESTED[path] ?? path]
  const literal = fc.constantFrom(...values.filter((value) => !value.includes('::')), ...others)
  const nullable = fc.oneof({ arbitrary: literal, weight: 9 }, fc.constant('NULL'))
  return fc.oneof(
    { arbitrary: fc.tuple(OPERATOR, nullable).map(([operator, value]) => `${path} ${operator} ${value}`), weight: 4 },
    fc
      .tuple(NOT, fc.array(nullable, { minLength: 1, maxLength: 3 }))
      .map(([not, list]) => `${path} ${not}IN (${list})`),
    fc.tuple(NOT, literal, literal).map(([not, low, high]) => `${path} ${not}BETWEEN ${low} AND ${high}`),
    NOT.map((not) => `${path} IS ${not}NULL`),
  )
})

const patterns = ['%', '_', 'a%', 'a_c', 'a!_c', '%c', '%!%%', `${LONG_PREFIX}_`, 'a p%2', '😀%', 'É', '%a%b%', '']
const otherTests = fc.oneof(
  fc
    .tuple(
      fc.constantFrom('label', 'place.label', "tags['k']"),
      NOT,
      fc.constantFrom('LIKE', 'ILIKE'),
      fc.constantFrom(...patterns),
    )
    .map(([path, not, operator, pattern]) => {
      const escapeClause = pattern.includes('!') ? " ESCAPE '!'" : ''
      return `${path} ${not}${operator} '${pattern}'${escapeClause}`
    }),
  fc
    .tuple(fc.constantFrom('place', 'place.depth', 'tags', 'items', 'geom'), NOT)
    .map(([path, not]) => `${path} IS ${not}NULL`),
  fc
    .tuple(
      fc.constantFrom('small big', 'price amount', 'small price', 'single wide', 'day moment', 'place.label label'),
      OPERATOR,
    )
    .map(([pair, operator]) => pair.replace(' ', ` ${operator} `)),
  fc
    .tuple(fc.constantFrom('id', 'batch'), OPERATOR, fc.constantFrom(2, 399, 400, 1500))
    .map((parts) => parts.join(' ')),
)

const spatialTests = fc.tuple(fc.nat(23), fc.integer({ min: 1, max: 12 }), fc.boolean()).map(([x, width, isWithin]) => {
  const envelope = `ST_MakeEnvelope(${x}, -1, ${x + width}, 1)`
  const margin = isWithin ? 1 : 0
  return {
    text: `${isWithin ? 'ST_Within' : 'ST_Intersects'}(geom, ${envelope})`,
    sql: `CASE WHEN geom IS NOT NULL THEN id BETWEEN ${100 * x + margin} AND ${100 * (x + width) - margin} END`,
  }
})

/** Generates a filter as `text` for geoberg, and as `sql` for DuckDB, which has no spatial functions here. */
const filters = fc.letrec((tie) => ({
  filter: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: valueTests.map(fromText), weight: 5 },
    { arbitrary: otherTests.map(fromText), weight: 3 },
    spatialTests,
    { arbitrary: tie('filter').map(({ text, sql }) => ({ text: `NOT (${text})`, sql: `NOT (${sql})` })), weight: 2 },
    {
      weight: 4,
      arbitrary: fc
        .tuple(tie('filter'), fc.constantFrom('AND', 'OR'), tie('filter'))
        .map(([left, junction, right]) => ({
          text: `(${left.text}) ${junction} (${right.text})`,
          sql: `(${left.sql}) ${junction} (${right.sql})`,
        })),
    },
  ),
})).filter

export async function readSortedIds(context, options) {
  const result = await query(context, { columns: ['id'], ...options })
  const ids = []
  for await (const { id } of result.rows()) ids.push(Number(id))
  return { ids: ids.sort((a, b) => a - b), stats: result.stats, result }
}

/**
 * Asserts that `table`, which has the rows of `samples`, gives DuckDB's rows for random filters, pruned and unpruned.
 * Returns the statistics of the pruned and the unpruned query for each filter.
 */
export async function assertFiltersMatchDuckdb(context, table, { seed, numRuns }) {
  const statistics = []
  const property = fc.asyncProperty(filters, async ({ text, sql }) => {
    // As a selected value, the filter is evaluated on each row instead of against DuckDB's own statistics.
    const [{ ids }] = await duckdb(
      `SELECT list(id ORDER BY id) FILTER (is_match) AS ids FROM (SELECT id, (${sql}) AS is_match FROM samples)`,
    )
    const pruned = await readSortedIds(context, { table, where: text })
    const unpruned = await readSortedIds(context, { table, where: text, prune: false })
    expect(unpruned.ids.join()).toBe((ids ?? []).join())
    expect(pruned.ids.join()).toBe(unpruned.ids.join())
    expect(await pruned.result.count()).toBe(pruned.ids.length)
    statistics.push({ pruned: pruned.stats, unpruned: unpruned.stats })
  })
  await fc.assert(property, { seed, numRuns, endOnFailure: true })
  return statistics
}
