import { execFileSync } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { beforeAll, describe, expect, test } from 'vitest'
import { connect } from '../../lib/actions/connect.js'
import { getCrsCode, isProjectedCrs } from '../../lib/geometry/crs.js'
import { cluster, insert, migrate, query, validate } from '../../lib/index.js'
import { corpus, listCorpusFiles } from '../support/corpus.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTable } from '../support/tables.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { buildBboxFilter, readers } from './support/readers.js'

const table = 'db.t'

function callOracle(...calls) {
  const bin = installPythonEnvironment('interop-python', new URL('python/requirements.txt', import.meta.url))
  const script = fileURLToPath(new URL('python/query_oracle.py', import.meta.url))
  return JSON.parse(execFileSync(join(bin, 'python'), [script], { input: JSON.stringify(calls), maxBuffer: 2 ** 28 }))
}

async function createMigratedTable(source) {
  const context = await connect({ warehouse: createTempDirectory() })
  await migrate(context, { source, table, convert: true })
  return { context, geometry: (await query(context, { table })).geometry }
}

/** Returns `options` with the code of a projected `crs` in its shape, since GeoJSON without one is in degrees. */
function addShapeCrs(options, crs) {
  const name = isProjectedCrs(crs) && getCrsCode(crs)
  if (!options.intersects || !name) return options
  const shape = { ...JSON.parse(options.intersects), crs: { type: 'name', properties: { name } } }
  return { ...options, intersects: JSON.stringify(shape) }
}

// Shapely supports neither GeoArrow layouts nor spherical edges, and throws on a line with a NaN coordinate.
const files = [...listCorpusFiles('geo'), ...listCorpusFiles('geo-spec')].filter(
  (file) => !/no-geometry|_native|geoarrow-encoding|geography|spherical|with-nan/.test(file),
)

describe.skipIf(!corpus)('counts agree with Shapely', () => {
  const tables = new Map()
  let cases
  beforeAll(async () => {
    const calls = []
    for (const file of files) {
      const path = join(corpus, file)
      const { context, geometry } = await createMigratedTable(path)
      tables.set(file, { context, geometry, firstCall: calls.length })
      for (const { name, encoding } of geometry) calls.push(['generate_window_cases', { path, column: name, encoding }])
    }
    cases = callOracle(...calls)
  })

  test.each(files)('%s, before and after clustering', async (file) => {
    const { context, geometry, firstCall } = tables.get(file)
    const expected = geometry.flatMap(({ name, crs }, index) =>
      cases[firstCall + index].map(({ options, rows }) => ({
        options: { ...addShapeCrs(options, crs), geometry: name },
        rows,
      })),
    )
    const countAllCases = async () => {
      const results = []
      for (const { options } of expected)
        results.push({ options, rows: await (await query(context, { table, ...options })).count() })
      return results
    }

    expect(geometry).not.toHaveLength(0)
    expect(await countAllCases()).toEqual(expected)
    await cluster(context, { table, rowGroupRows: 100, workers: 1 })
    expect(await countAllCases()).toEqual(expected)
    expect((await validate(context, { table })).faults).toEqual([])
  })
})

async function findExportDifferences(source) {
  const { context, geometry } = await createMigratedTable(source)
  const [{ name: column, encoding }] = geometry
  const calls = []
  for (const format of ['arrow', 'geoparquet']) {
    const exported = join(createTempDirectory(), `rows.${format}`)
    await writeFile(exported, (await query(context, { table })).encode(format))
    calls.push(['find_differing_columns', { source, exported, column, encoding }])
  }
  return callOracle(...calls).flat()
}

describe('pyarrow reads the same values from Arrow and GeoParquet exports as from the source', () => {
  test('with every type and kind of nesting', async () => {
    const path = join(createTempDirectory(), 'types.parquet')
    callOracle(['write_all_types', { path }])
    expect(await findExportDifferences(path)).toEqual([])
  })

  test.skipIf(!corpus).each(['overture-places-soma', 'osm-monaco', 'osm-moscow-buildings-geojson'])(
    '%s',
    async (name) => {
      expect(await findExportDifferences(join(corpus, 'geo', `${name}.parquet`))).toEqual([])
    },
  )
})

test.each(['PyIceberg', 'Iceberg Java', 'DuckDB'])(
  '%s finds inserted rows by partition and bbox column',
  async (name) => {
    const context = await connect({ warehouse: createTempDirectory() })
    await createTable(context, table, 'id:int,name:string,day:date,g:string', {
      geometry: { g: 'wkt' },
      partitionBy: { id: 'bucket[3]', name: 'truncate[1]', day: 'month' },
      bboxColumns: true,
    })
    const rows = Array.from({ length: 12 }, (_, id) => ({
      id,
      name: [null, 'ab', 'éa'][id % 3],
      day: `1969-0${1 + (id % 2)}-28`,
      g: id === 11 ? null : { type: 'Point', coordinates: [id, 0] },
    }))
    const { metadataLocation } = await insert(context, { table, rows })
    const readIds = async (where) =>
      (await readers[name](metadataLocation, where)).rows.map(({ id }) => Number(id)).sort((a, b) => a - b)

    const buildEqualsFilter = (column, type, value) => [{ column, type, op: '=', value }]

    expect(await readIds([])).toEqual(rows.map(({ id }) => id))
    expect(await readIds(buildEqualsFilter('id', 'int', '7'))).toEqual([7])
    expect(await readIds(buildEqualsFilter('name', 'string', 'éa'))).toEqual([2, 5, 8, 11])
    expect(await readIds(buildEqualsFilter('day', 'date', '-338'))).toEqual([0, 2, 4, 6, 8, 10])
    expect(await readIds(buildBboxFilter([3, 0, 4, 0], { geometry: 'g' }))).toEqual([3, 4, 11])
  },
)
