// Float statistics in the IEEE 754 total order, as parquet-java writes them.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { beforeAll, expect, test } from 'vitest'
import { decodeBound } from '../../lib/iceberg/bounds.js'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { query } from '../../lib/index.js'
import { readFileMetaData } from '../../lib/parquet/thrift-structs.js'
import { installOnce, runInstaller } from '../support/install.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { createTargetTable } from './support/source-fixture.js'

const sources = fileURLToPath(new URL('parquet-java', import.meta.url))
/** The values of each file, in pages of two. */
const FILES = ['1,2,NaN,NaN,3,NaN', '-5,-0.0', '0.0,0.0', 'NaN,NaN', '10,Infinity']
let source
let table

beforeAll(async () => {
  const pom = join(sources, 'pom.xml')
  const copyJars = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies'
  const jars = installOnce('interop-parquet-java', pom, (target) =>
    runInstaller('mvn', ['--batch-mode', '--quiet', '--file', pom, copyJars, `-DoutputDirectory=${target}`]),
  )
  source = createTempDirectory()
  const options = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '--class-path', join(jars, '*')]
  execFileSync('java', [...options, join(sources, 'WriteFloats.java'), source, ...FILES], { stdio: 'pipe' })
  table = await createTargetTable()
  await table.migrate(source)
})

test('the manifests of in-place files have the bounds of the values other than NaN', async () => {
  const bytes = readFileSync(join(source, '1.parquet'))
  const footer = bytes.subarray(-8 - bytes.readInt32LE(bytes.length - 8), -8)
  expect(readFileMetaData(footer).columnOrders).toEqual(['type-defined', 'ieee-754-total', 'ieee-754-total'])

  const { data } = await listLiveFiles(table.context.storage, (await table.load()).metadata)
  data.sort((a, b) => a.location.localeCompare(b.location))
  expect(data.map(({ location }) => location)).toEqual(FILES.map((_, index) => join(source, `${index + 1}.parquet`)))
  for (const fieldId of [2, 3]) {
    const decode = (bounds) => bounds.get(fieldId) && decodeBound({ kind: 'float', bits: 64 }, bounds.get(fieldId))
    expect(data.map(({ lowerBounds, upperBounds }) => [decode(lowerBounds), decode(upperBounds)])).toEqual([
      [1, 3],
      [-5, 0],
      [-0, 0],
      [undefined, undefined],
      [10, Number.POSITIVE_INFINITY],
    ])
  }
})

test.each(['= 0', '>= 0', '<= 0', '> 2', '< 2', '!= 0', '= 3', '> 100'])(
  'the filter %s counts the same rows with and without pruning',
  async (comparison) => {
    for (const column of ['wide', 'narrow']) {
      const countRows = async (prune) =>
        (await query(table.context, { table: table.name, where: `${column} ${comparison}`, prune })).count()
      const expectedCount = await countRows(false)
      expect(expectedCount).toBeGreaterThan(0)
      expect(await countRows(true)).toBe(expectedCount)
    }
  },
)
