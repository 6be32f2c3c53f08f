// A large file is converted on several threads, and a stream on one.
import { createReadStream, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { convertOnThreads } from '../../../../lib/actions/insert/threaded-text.js'
import { listLiveFiles } from '../../../../lib/iceberg/live-files.js'
import { insert } from '../../../../lib/index.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createTable } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

vi.mock('../../../../lib/actions/insert/threaded-text.js', async (importOriginal) => {
  const original = await importOriginal()
  return { ...original, countTextThreads: () => 2, convertOnThreads: vi.fn(original.convertOnThreads) }
})

const table = 'db.t'
const ROW_COUNT = 20_000
const LATE_ROW = 15_000
const padding = 'é'.repeat(100)

const formatPoint = (id) => `{"type":"Point","coordinates":[${id % 90},1]}`
const formatMembers = (id) => `"id":${id},"name":"${padding}","tags":[${id % 3 || ''}]${id % 7 ? '' : ',"extra":1'}`
const formatRow = (id) => `{${formatMembers(id)},"g":${formatPoint(id)}}\n`
const formatCsv = (id) => `${id},"${padding}",[${id % 3 || ''}],POINT (${id % 90} 1),${id % 7 ? '' : 1}\r\n`
const formatFeature = (id) =>
  `{"type":"Feature","geometry":${id < 5000 ? null : formatPoint(id)},"properties":{${formatMembers(id)}}},\n`
const CSV_HEADER = 'id,name,tags,g,extra\r\n'
const COLLECTION_START = '{"type":"FeatureCollection","features":[\n'

/** Returns a line for each id. `replaceLate` changes the one at `LATE_ROW`. */
const formatLines = (formatLine, replaceLate = (line) => line) =>
  Array.from({ length: ROW_COUNT }, (_, id) => (id === LATE_ROW ? replaceLate(formatLine(id)) : formatLine(id))).join(
    '',
  )

/** Returns the stored rows in their order and the ignored values, or the error. */
async function insertInput(input) {
  const context = await connect({ warehouse: createTempDirectory() })
  await createTable(context, table, 'id:bigint,name:string,tags:array<int>,g:binary', { geometry: { g: 'wkb' } })
  try {
    const { inserted, ignoredColumns } = await insert(context, { table, ignoreUnknown: true, ...input })
    const { data } = await listLiveFiles(context.storage, (await context.catalog.load(table)).metadata)
    const files = data.sort((a, b) => a.rows - b.rows).map(({ location }) => quoteSqlString(location))
    const rows = await duckdb(`select md5(list((id, name, tags, g))::varchar) from read_parquet([${files}])`)
    return { inserted, ignoredColumns, rows }
  } catch ({ code, message, context }) {
    return { code, line: context.line, message: message.replace(input.file, 'The input') }
  }
}

const ALL_ROWS = { inserted: ROW_COUNT, ignoredColumns: { extra: Math.ceil(ROW_COUNT / 7) } }

test.each([
  ['NDJSON', () => formatLines(formatRow), ALL_ROWS],
  ['CSV', () => CSV_HEADER + formatLines(formatCsv), ALL_ROWS],
  ['a FeatureCollection', () => `${COLLECTION_START}${formatLines(formatFeature)}]}`, ALL_ROWS],
  [
    'a quoted field whose lines look like records',
    () => CSV_HEADER + formatLines(formatCsv, (line) => line.replace('é', '\n1,a,[],POINT (1 1),'.repeat(60_000))),
    ALL_ROWS,
  ],
  ['a long line', () => formatLines(formatRow, (line) => line.replace('é', 'a'.repeat(1_200_000))), ALL_ROWS],
  ['an array among the rows', () => formatLines(formatRow, (line) => `[${line}]`), ALL_ROWS],
  [
    'an invalid JSON value',
    () => formatLines(formatRow, (line) => line.replace('"id":', '"id":0.')),
    { code: 'INVALID_VALUE', line: LATE_ROW + 1 },
  ],
  [
    'a short CSV record',
    () => CSV_HEADER + formatLines(formatCsv, () => '1\r\n'),
    { code: 'INVALID_RECORD', line: LATE_ROW + 2 },
  ],
  [
    'another CRS after the features',
    () => `${COLLECTION_START}${formatLines(formatFeature)}],"crs":"EPSG:3857"}`,
    { code: 'CRS_MISMATCH', line: 1 },
  ],
])('%s gives the result of one thread', async (_, createText, expected) => {
  const file = join(createTempDirectory(), 'input')
  writeFileSync(file, createText())
  convertOnThreads.mockClear()
  const result = await insertInput({ file })
  expect(result).toMatchObject(expected)
  expect(result).toEqual(await insertInput({ stream: createReadStream(file) }))
  expect(convertOnThreads.mock.settledResults).toHaveLength(1)
  expect(convertOnThreads.mock.settledResults[0].value.line).toBeGreaterThan(LATE_ROW - 3000)
})
