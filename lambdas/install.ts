import type { CloudFormationCustomResourceEvent } from 'aws-lambda'
import { getErrorMessage } from '../lib/common/errors.js'
import { getDeploymentLocation } from '../lib/pipeline/contract/locations.js'
import { deploymentCodec } from '../lib/pipeline/contract/stored-keys.js'
import { recordDeployment, removeDeployment } from '../lib/pipeline/deployment.js'
import { sendRequest } from '../lib/pipeline/queues.js'
import type { WarehouseAccess } from '../lib/pipeline/record-store.js'
import { S3Storage } from '../lib/storage/s3.js'
import { logger } from './telemetry.js'

/**
 * Throws if an update would move the pipeline from `oldWarehouse` to a generated bucket that it has never used, which
 * rolls the stack back. A rollback to a generated bucket finds the deployment record there.
 */
async function assertWarehouseKept({ storage, warehouse }: WarehouseAccess, oldWarehouse: string): Promise<void> {
  if (warehouse === oldWarehouse || (await storage.stat(getDeploymentLocation(warehouse)))) return
  throw new Error(
    `The tables of this pipeline are in ${oldWarehouse}, and this update would replace it with an empty bucket. Add the setting "warehouse": "${oldWarehouse}" and deploy again.`,
  )
}

async function applyEvent(event: CloudFormationCustomResourceEvent): Promise<void> {
  const { Deployment, Warehouse, WarehouseOrigin } = event.ResourceProperties
  const deployment = deploymentCodec.decode(JSON.parse(Deployment))
  const keys = Object.fromEntries(deployment.keys.map(({ directory, key }) => [directory, key]))
  const access = { storage: new S3Storage({ keys }), warehouse: Warehouse }
  if (event.RequestType === 'Delete') {
    // The role can no longer reach a warehouse that was replaced, and that must not keep the stack from being updated.
    await removeDeployment(access, deployment.name).catch((error) => logger.warn(getErrorMessage(error)))
    return
  }
  if (event.RequestType === 'Update') {
    const old = event.OldResourceProperties
    if (WarehouseOrigin === 'generated') await assertWarehouseKept(access, old.Warehouse)
    // The resource is the same, so a record under its previous name is its own.
    const oldName = deploymentCodec.decode(JSON.parse(old.Deployment)).name
    if (oldName !== deployment.name) await removeDeployment(access, oldName)
  }
  await recordDeployment(access, deployment)
  await sendRequest(deployment, { request: 'sweep' })
}

/** Handles the custom resource: stores the settings, and starts the full resync that finds existing tables. */
export async function handler(event: CloudFormationCustomResourceEvent): Promise<void> {
  const outcome = await applyEvent(event).then(
    () => ({ Status: 'SUCCESS' }),
    (error) => ({ Status: 'FAILED', Reason: getErrorMessage(error) }),
  )
  const { StackId, RequestId, LogicalResourceId, ResponseURL, ResourceProperties } = event
  // A new id means a replacement, after which CloudFormation deletes one of the two. A failed update replaces nothing.
  const isFailedUpdate = event.RequestType === 'Update' && outcome.Status === 'FAILED'
  const PhysicalResourceId = isFailedUpdate ? event.PhysicalResourceId : ResourceProperties.Warehouse
  const reply = { ...outcome, StackId, RequestId, LogicalResourceId, PhysicalResourceId }
  // The URL is signed for a request without a content type, and fetch gives bytes none.
  const response = await fetch(ResponseURL, { method: 'PUT', body: Buffer.from(JSON.stringify(reply)) })
  if (!response.ok) throw new Error(`CloudFormation did not accept the reply: ${response.status}`)
}
