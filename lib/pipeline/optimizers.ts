import { BatchGetTableOptimizerCommand, type GlueClient } from '@aws-sdk/client-glue'
import { getGlueClient, getGlueTable, splitGlueName } from '../catalog/glue-api.js'
import { getErrorCode } from '../storage/aws.js'

const RISK_BY_OPTIMIZER = {
  retention: 'can delete source files that the table no longer uses',
  orphan_file_deletion: 'can delete the source index and the output of a running rewrite',
  compaction: 'undoes clustering and stops syncing',
} as const

/** Returns a warning for each Glue optimizer that is enabled for `name`, possibly through a catalog-wide setting. */
export async function listOptimizerWarnings(name: string, client: GlueClient = getGlueClient()): Promise<string[]> {
  const { DatabaseName: databaseName, Name: tableName } = splitGlueName(name)
  const catalogId = (await getGlueTable(client, name))?.CatalogId
  const Entries = (Object.keys(RISK_BY_OPTIMIZER) as (keyof typeof RISK_BY_OPTIMIZER)[]).map((type) => ({
    catalogId,
    databaseName,
    tableName,
    type,
  }))
  const describeFailure = (code: string | undefined): string[] => [
    `Could not determine whether Glue's optimizers are on (${code}).`,
  ]
  try {
    const { TableOptimizers = [], Failures = [] } = await client.send(new BatchGetTableOptimizerCommand({ Entries }))
    const denied = Failures.find(({ error }) => error?.ErrorCode?.startsWith('AccessDenied'))
    if (denied) return describeFailure(denied.error?.ErrorCode)
    return TableOptimizers.flatMap(({ tableOptimizer: { type, configuration } = {} }) =>
      type && configuration?.enabled
        ? [`Glue's ${type} optimizer is on, and ${RISK_BY_OPTIMIZER[type]}. Turn it off for this table.`]
        : [],
    )
  } catch (error) {
    return describeFailure(getErrorCode(error))
  }
}
