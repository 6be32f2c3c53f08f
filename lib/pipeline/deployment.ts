import { createHash } from 'node:crypto'
import { NotFoundError, RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import type { Context } from '../table/context.js'
import { readStateValue, updateState } from '../table/state.js'
import { getDeploymentLocation } from './contract/locations.js'
import type { Deployment } from './contract/records.js'
import { deploymentCodec } from './contract/stored-keys.js'
import type { Telemetry } from './contract/telemetry.js'
import type { WarehouseAccess } from './record-store.js'

/** The context of the handlers' jobs. */
export interface Pipeline extends Context {
  deployment: Deployment
  telemetry: Telemetry
}

export async function findDeployment(access: WarehouseAccess): Promise<Deployment | undefined> {
  const stored = await readStateValue(access, getDeploymentLocation(access.warehouse))
  return stored ? deploymentCodec.decode(stored) : undefined
}

export async function readDeployment(access: WarehouseAccess): Promise<Deployment> {
  const deployment = await findDeployment(access)
  if (deployment) return deployment
  throw new NotFoundError('PIPELINE_NOT_FOUND', `No pipeline is deployed for the warehouse ${access.warehouse}.`, {
    fix: buildMessage`Pass the stack's Warehouse output as ${referToOption('warehouse')}.`,
  })
}

/** Stores `deployment`. Throws `RejectedError` if the warehouse belongs to a pipeline of another name. */
export async function recordDeployment(access: WarehouseAccess, deployment: Deployment): Promise<void> {
  const location = getDeploymentLocation(access.warehouse)
  await updateState(access, location, (stored) => {
    const { name } = stored === undefined ? deployment : deploymentCodec.decode(stored)
    if (name === deployment.name) return deploymentCodec.encode(deployment)
    throw new RejectedError(
      'INVALID_SETTINGS',
      buildMessage`${referToOption('warehouse')}: ${access.warehouse} is used by the pipeline ${name}.`,
      { file: location, fix: `Choose another prefix, or delete ${location} if that pipeline no longer exists.` },
    )
  })
}

/** Removes the deployment record if it belongs to the pipeline `name`. */
export async function removeDeployment(access: WarehouseAccess, name: string): Promise<void> {
  if ((await findDeployment(access))?.name === name)
    await access.storage.remove([getDeploymentLocation(access.warehouse)])
}

/** Returns a digest of the settings and KMS keys in their stored form, so that it is stable across releases. */
export function computeSettingsDigest(deployment: Deployment): string {
  const { settings, keys } = deploymentCodec.encode(deployment) as Record<string, unknown>
  return createHash('sha256')
    .update(JSON.stringify([settings, keys]))
    .digest('base64url')
}
