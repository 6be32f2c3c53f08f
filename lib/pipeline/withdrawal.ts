import type { Table } from '../catalog/catalog.js'
import { getGlueClient, isDeniedByLakeFormation } from '../catalog/glue-api.js'
import { buildMessage, referToOption } from '../common/message.js'
import { getTableSettings } from '../table/properties.js'
import type { CheckOutcome, ReconcileRequest } from './check-outcome.js'
import type { Pipeline } from './deployment.js'
import { writeStatus } from './record-store.js'

/** Returns whether Lake Formation governs the source, or hides it, and the settings do not accept that. */
async function isGoverned({ deployment }: Pipeline, { name, glueTable }: ReconcileRequest): Promise<boolean> {
  if (deployment.settings.lakeFormationTables.includes(name)) return false
  return glueTable ? glueTable.IsRegisteredWithLakeFormation === true : isDeniedByLakeFormation(getGlueClient(), name)
}

function buildWithdrawnOutcome({ name, target }: ReconcileRequest, withdrawnLocation: string): CheckOutcome {
  const reason = buildMessage`Lake Formation governs or hides ${name}, and ${target} would not have its row and column filters, so it has been removed from the catalog. Its files are kept, with the metadata file ${withdrawnLocation}. To restore it without the filters, add ${referToOption('allowLakeFormation', true)}.`
  return { state: 'stopped', code: 'LAKE_FORMATION_GOVERNED', reason, withdrawnLocation }
}

/**
 * Drops the synced `targetTable` from the catalog while Lake Formation governs its source, and registers it again
 * afterwards. Returns undefined if neither applies.
 */
export async function reconcileWithdrawal(
  pipeline: Pipeline,
  request: ReconcileRequest,
  targetTable: Table | undefined,
): Promise<CheckOutcome | undefined> {
  const { name, target, status, glueTable } = request
  const withdrawnLocation = targetTable?.metadataLocation ?? status.withdrawnLocation
  if (!withdrawnLocation || pipeline.deployment.settings.reportOnly) return undefined
  if (targetTable && !getTableSettings(targetTable.metadata).syncEnabled) return undefined
  if (await isGoverned(pipeline, request)) {
    if (targetTable) {
      // Stored first, so that a crash cannot lose the only reference to the table.
      status.withdrawnLocation = withdrawnLocation
      await writeStatus(pipeline, name, status)
      await pipeline.catalog.drop(targetTable)
    }
    return buildWithdrawnOutcome(request, withdrawnLocation)
  }
  status.withdrawnLocation = targetTable ? undefined : withdrawnLocation
  if (targetTable || !glueTable) return undefined
  await pipeline.catalog.register(target, withdrawnLocation)
  return { state: 'checking', reason: 'It has been restored.', withdrawnLocation: undefined, dueAtMs: Date.now() }
}
