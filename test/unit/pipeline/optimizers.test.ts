import { GlueClient } from '@aws-sdk/client-glue'
import { expect, it } from 'vitest'
import { listOptimizerWarnings } from '../../../lib/pipeline/optimizers.js'
import { getClientSettings } from '../../../lib/storage/aws.js'
import { createStrictGlue } from '../../support/stub-aws.js'

function listWarnings(respond) {
  const glue = createStrictGlue()
  glue.tables.set('db.t', { Name: 't', CatalogId: '111122223333' })
  glue.operations.BatchGetTableOptimizer = ({ Entries }) => respond(Entries, glue)
  return listOptimizerWarnings('db.t', new GlueClient({ ...getClientSettings(), ...glue.settings }))
}

it('warns of the optimizers that are on, and only of those', async () => {
  const buildOptimizer = ({ type, ...table }) => ({
    ...table,
    tableOptimizer: { type, configuration: { enabled: type === 'retention' } },
  })
  expect(await listWarnings((entries) => ({ body: { TableOptimizers: entries.map(buildOptimizer) } }))).toEqual([
    expect.stringMatching(/retention optimizer is on.*Turn it off/),
  ])
})

it('warns if access to the optimizers is denied', async () => {
  expect(await listWarnings((_, glue) => glue.failure('AccessDeniedException'))).toEqual([
    expect.stringMatching(/Could not determine.*AccessDenied/),
  ])
})
