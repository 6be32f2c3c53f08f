import { readFileSync } from 'node:fs'
import { beforeAll, expect, it } from 'vitest'
import * as geoberg from '../../lib/index.js'
import { createTargetTable, DIAGONAL, table } from '../support/query-sources.js'

let context
beforeAll(async () => {
  ;({ context } = await createTargetTable(`${DIAGONAL} limit 3`))
})

it.each([
  ['query', { table, snapshotId: 1n }, 'snapshotId'],
  ['query', { table, snapshot: 1 }, 'snapshot'],
  ['query', { table, columns: 'id' }, 'columns'],
  ['query', { table, invalid: 'skip' }, 'invalid'],
  ['query', {}, 'table'],
  ['cluster', { table, by: 'g' }, 'by'],
  ['cluster', { table, memoryBytes: '1GB' }, 'memoryBytes'],
  ['cluster', { table, memoryBytes: 5 }, 'memoryBytes'],
  ['migrate', { source: 'x', geometry: { g: 'shape' } }, 'geometry'],
  ['sync', { table, deferConversion: true }, 'deferConversion'],
  ['clean', { table, dryRun: 'false' }, 'dryRun'],
  ['windowSql', { table, bbox: [0, 0, 1, 1] }, 'engine'],
])('%s rejects case %#, naming the option', async (job, options, option) => {
  await expect(Reflect.get(geoberg, job)(context, options)).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    context: { option },
  })
})

it.each([{ catalog: 'x' }, { storage: {} }, { warehouse: 1 }, { notify() {} }])(
  'connect rejects %j',
  async (options) => {
    const [option] = Object.keys(options)
    await expect(geoberg.connect(options)).rejects.toMatchObject({ code: 'INVALID_OPTION', context: { option } })
  },
)

it("rejects an unknown option of a result's encode", async () => {
  const result = await geoberg.query(context, { table })
  expect(() => result.encode('csv', { limit: 1 })).toThrow(expect.objectContaining({ context: { option: 'limit' } }))
})

it('rejects a context that was not awaited', async () => {
  await expect(geoberg.history(geoberg.connect(), { table })).rejects.toMatchObject({ code: 'INVALID_OPTION' })
})

it('uses the geometry column that cluster is given', async () => {
  await expect(geoberg.cluster(context, { table, geometry: 'other' })).rejects.toMatchObject({
    code: 'COLUMN_NOT_FOUND',
  })
})

it('documents every export', () => {
  const page = readFileSync('docs/library.md', 'utf8')
  expect(Object.keys(geoberg).filter((name) => !new RegExp(`\`${name}[\`(]`).test(page))).toEqual([])
})
