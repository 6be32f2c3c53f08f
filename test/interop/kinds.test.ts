// A file that any reader would misread must not be imported in place, and must be read correctly once rewritten.
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { RejectedError } from '../../lib/common/errors.js'
import { windowSql } from '../../lib/index.js'
import { corpus, listCorpusFiles } from '../support/corpus.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { findMisreads } from './support/misreads.js'
import { callPython } from './support/programs.js'
import { readParquetRows } from './support/readers.js'
import { createPlacesSource, createTargetTable, REQUIRED_READERS } from './support/source-fixture.js'

const catchRejection = (job) =>
  job.then(
    () => undefined,
    (error) => {
      if (error instanceof RejectedError) return error
      throw error
    },
  )

/** The files whose conversion would lose a value. No other file may be rejected. */
const EXPECTED_REJECTIONS = {
  'parquet/hive-impala/int64_timestamps_nano.parquet': {
    code: 'LOSSY_CONVERSION',
    message: expect.stringContaining('microseconds'),
  },
  'parquet/types/int96_from_spark.parquet': { code: 'INVALID_VALUE', message: expect.stringContaining('too large') },
}

/** Converting every file would also satisfy the readers, so these kinds must be imported in place. */
const COMMON_KINDS =
  /^(int\d|float[36]|.*in us|date|decimal|binary|codec [ngz]|lists of|map of|GeoParquet|columns|partition)/

/** pyarrow rejects this file, so its expected rows are listed here. */
const KNOWN_ROWS = {
  'parquet/nested/incorrect_map_schema.parquet': [
    {
      my_map: [
        ['name', 'report'],
        ['parent', 'another'],
      ],
    },
  ],
}

/** Migrates `source` with no options, and checks every reader before and after clustering. */
async function expectReadable(kind, source, rows) {
  const table = await createTargetTable()
  const { conversion } = await table.migrate(source)
  if (COMMON_KINDS.test(kind)) expect(conversion).toBeUndefined()

  const stage = conversion ? 'converted' : 'in place'
  expect.soft(await findMisreads(table, rows, { readers: [...REQUIRED_READERS, 'Trino'] }), stage).toEqual([])
  // Spark has readers of its own for what other software wrote, but no type for a time of day.
  if (!conversion && !kind.startsWith('time in')) {
    expect.soft(await findMisreads(table, rows, { readers: ['Spark'], filteredColumns: [] }), stage).toEqual([])
  }

  if (!(await table.cluster()).changed) return
  expect.soft(await findMisreads(table, rows, { readers: [...REQUIRED_READERS, 'Trino'] }), 'clustered').toEqual([])
}

describe('files written by pyarrow', async () => {
  const kinds = await callPython('write_kinds', { directory: createTempDirectory() })

  test.each(Object.keys(kinds))('%s', async (kind) => {
    let rows = []
    for (const { file, partition } of kinds[kind].files) {
      rows.push(...(await readParquetRows(file)).map((row) => ({ ...row, ...partition })))
    }
    if (kind === 'names in two cases') rows = JSON.parse(JSON.stringify(rows).toLowerCase())
    await expectReadable(kind, kinds[kind].directory, rows)
  })
})

describe('files written by DuckDB', () => {
  async function writeFile(expression, options) {
    const file = join(createTempDirectory(), 'a.parquet')
    await duckdb(
      `COPY (SELECT ${expression} AS v, 'POINT (1 2)' AS geometry FROM range(300) t(i)) TO ${quoteSqlString(file)} (${options})`,
    )
    return file
  }

  test.each([
    [
      'deltas of a wide range',
      (row) => (row % 2 ? 2 ** 31 - 1 - row : row - 2 ** 31),
      'if(i % 2, 2147483647 - i, i - 2147483648)',
    ],
    [
      'deltas of the narrowest wide range',
      (row) => (row % 2 ? 2 ** 31 - row : 1 - row),
      'if(i % 2, 2147483648 - i, 1 - i)',
    ],
    ['int32 deltas of a narrow range', (row) => (row % 2 ? 2 ** 31 - row : row), 'if(i % 2, 2147483648 - i, i)'],
  ])('%s', async (kind, computeValue, expression) => {
    const rows = Array.from({ length: 300 }, (_, row) => ({ v: String(computeValue(row)), geometry: 'POINT (1 2)' }))
    await expectReadable(kind, await writeFile(`(${expression})::INT`, 'PARQUET_VERSION v2'), rows)
  })

  test('statistics whose min is above their max', async () => {
    const file = await writeFile('(1000000 + i)::INT', 'FORMAT parquet')
    const rows = await readParquetRows(file)
    const bytes = readFileSync(file)
    const footer = bytes.subarray(-8 - bytes.readInt32LE(bytes.length - 8))
    const min = Buffer.from(Int32Array.of(1_000_000).buffer)
    for (let offset = footer.indexOf(min); offset >= 0; offset = footer.indexOf(min))
      footer.writeInt32LE(2_000_000, offset)
    writeFileSync(file, bytes)
    await expectReadable('min above max', file, rows)
  })
})

describe.skipIf(!corpus)('unusual types and legacy layouts in the corpus', () => {
  test.each(listCorpusFiles('parquet'))('%s', async (file) => {
    const directory = createTempDirectory()
    copyFileSync(join(corpus, file), join(directory, 'odd.parquet'))
    const point = await readParquetRows(await callPython('write_point_file', { directory }))
    if (EXPECTED_REJECTIONS[file]) {
      expect(await catchRejection((await createTargetTable()).migrate(directory))).toMatchObject(
        EXPECTED_REJECTIONS[file],
      )
    } else {
      await expectReadable(file, directory, [
        ...(KNOWN_ROWS[file] ?? (await readParquetRows(join(corpus, file)))),
        ...point,
      ])
    }
  })
})

describe.skipIf(!corpus)('real geodata', () => {
  test.each([
    'geo/overture-places-tiny.parquet',
    'geo/overture-buildings-soma.parquet',
    'geo/overture-infrastructure-100.parquet',
    'geo/overture-places-central-america/Nicaragua.parquet',
    'geo/foursquare-places.parquet',
    'geo/osm-buildings-two-geometries.parquet',
    'geo/austria-fields-epsg31287.parquet',
    'geo/wkt/censusblock.parquet',
    'geo-spec/geoparquet/data-point-encoding_wkb.parquet',
  ])('%s', async (file) => {
    await expectReadable(file, join(corpus, file), await readParquetRows(join(corpus, file)))
  })
})

test('a source column that arrives under the name of a bbox column is not taken for one', async () => {
  const places = createPlacesSource()
  const first = await places.add(20)
  const table = await createTargetTable()
  await table.migrate(places.directory, { convert: true })
  await table.cluster()
  const second = join(places.directory, 'second.parquet')
  await duckdb(
    `COPY (SELECT *, 999::DOUBLE AS geometry_xmin FROM ${quoteSqlString(first)}) TO ${quoteSqlString(second)}`,
  )
  await table.sync()

  for (const reader of REQUIRED_READERS) {
    const values = (await table.read(reader)).rows.map((row) => row.geometry_xmin).sort()
    expect(values, reader).toEqual([...Array(20).fill(999), ...Array(20).fill(null)])
  }
  const { sql } = await windowSql(table.context, { table: table.name, engine: 'duckdb', bbox: [-180, -90, 180, 90] })
  expect((await callPython('run_duckdb_sql', { sql })).rows).toHaveLength(40)
})
