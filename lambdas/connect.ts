import { connect } from '../lib/actions/connect.js'
import { GeobergError, getErrorText, RejectedError } from '../lib/common/errors.js'
import type { MessageText } from '../lib/common/message.js'
import { FINAL_ERROR, UPLOAD_PART_BYTES } from '../lib/pipeline/contract/task-batches.js'
import { type Pipeline, readDeployment } from '../lib/pipeline/deployment.js'
import { renderPipelineText } from '../lib/pipeline/notation.js'
import { S3Storage } from '../lib/storage/s3.js'
import { warehouseAccess } from './environment.js'
import { logger, telemetry } from './telemetry.js'

/** Connects for `table`. Reads the settings on every call, since a warm handler outlives a change of settings. */
export async function connectPipeline(table: string): Promise<Pipeline> {
  logger.resetKeys()
  logger.appendKeys({ table })
  const deployment = await readDeployment(warehouseAccess)
  const storage = new S3Storage({
    partBytes: UPLOAD_PART_BYTES,
    keys: Object.fromEntries(deployment.keys.map(({ directory, key }) => [directory, key])),
  })
  const { warehouse } = warehouseAccess
  const onWarning = (message: MessageText): void =>
    logger.warn(renderPipelineText({ warehouse, deployment }, table, message))
  // The `onWarning` of `connect` receives rendered text, so the context's own is replaced.
  return { ...(await connect({ warehouse, catalog: 'glue', storage })), onWarning, deployment, telemetry }
}

/** Runs a step of the state machine for `table`. A `RejectedError` is rethrown as `FINAL_ERROR`, which is not retried. */
export async function runStep<T>(table: string, step: (pipeline: Pipeline) => Promise<T>): Promise<T> {
  const pipeline = await connectPipeline(table)
  try {
    return await step(pipeline)
  } catch (error) {
    logger.error('The step failed', error as Error)
    if (!(error instanceof GeobergError)) throw error
    const name = error instanceof RejectedError ? FINAL_ERROR : error.name
    throw Object.assign(new Error(renderPipelineText(pipeline, table, getErrorText(error))), { name })
  }
}
