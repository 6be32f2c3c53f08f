import { expect, test } from 'vitest'
import { runGeoberg } from '../../support/cli.js'
import { createTargetTable } from '../../support/target-table.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const runWithVariables = (variables, ...args) => runGeoberg(args, { env: { ...process.env, ...variables } })

test('GEOBERG_WAREHOUSE selects the warehouse, yields to the flag, and appears in suggested commands', async () => {
  const { context, table } = await createTargetTable()
  const { stderr } = runWithVariables({ GEOBERG_WAREHOUSE: context.warehouse }, 'rollback', table)
  expect(stderr).toContain(`\`geoberg history ${table} --warehouse ${context.warehouse}\``)
  const variables = { GEOBERG_WAREHOUSE: createTempDirectory() }
  expect(runWithVariables(variables, 'history', table, '--warehouse', context.warehouse).status).toBe(0)
})

test('GEOBERG_CATALOG is checked like the flag', () => {
  const { status, stderr } = runWithVariables({ GEOBERG_CATALOG: 'hive' }, 'status')
  expect([status, stderr]).toEqual([2, expect.stringContaining('GEOBERG_CATALOG')])
})
