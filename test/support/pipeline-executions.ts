import { toPipelineSettings, validateProps } from '../../lib/cdk/validate.js'
import { connect, migrate } from '../../lib/index.js'
import { readDeployment, recordDeployment } from '../../lib/pipeline/deployment.js'
import { runControlStep } from '../../lib/pipeline/rewrite-steps.js'
import { runTask } from '../../lib/pipeline/task.js'
import { createIdRange, encodePointFile } from '../aws/points.js'

export const WAREHOUSE = 's3://warehouse'

/** Records a deployment with the props `clustering` in `storage`, and returns a pipeline that uses the stub `aws`. */
export async function deployPipeline(aws, storage, clustering) {
  aws.restoreState()
  const context = await connect({ warehouse: WAREHOUSE, catalog: 'glue', storage })
  await recordDeployment(context, {
    name: 'test',
    settings: toPipelineSettings(validateProps({ databases: ['db'], buckets: ['lake'], clustering })),
    keys: [],
    eventQueue: 'https://sqs.invalid/111122223333/events',
    tableQueue: 'https://sqs.invalid/111122223333/tables',
    stateMachine: 'arn:aws:states:us-east-1:111122223333:stateMachine:rewrite',
  })
  return { ...context, deployment: await readDeployment(context), telemetry: { log() {}, count() {} } }
}

/** Creates the table `db_geo.<name>` from `fileCount` files of `rowCount` points each, and returns its name. */
export async function createPointTable(pipeline, name, fileCount, rowCount) {
  for (const file of createIdRange(0, fileCount)) {
    const bytes = encodePointFile(createIdRange(file * rowCount, rowCount))
    await pipeline.storage.write(`s3://lake/${name}/${file}.parquet`, bytes)
  }
  return (await migrate(pipeline, { source: `s3://lake/${name}`, table: `db_geo.${name}` })).table
}

/** Runs the next state of the stub's `execution` as the state machine does. `isThrottled` selects tasks by index. */
export async function runNextState(pipeline, execution, isThrottled = (_index) => false) {
  const { executionArn, input, step, state } = execution
  const reconnect = async () => ({ ...pipeline, deployment: await readDeployment(pipeline) })
  if (step === 'tasks') {
    const outcomes = []
    for (const index of state.items) {
      if (!isThrottled(index)) await runTask(await reconnect(), { ...state, index })
      outcomes.push(isThrottled(index) ? { throttledIndex: index } : index)
    }
    return Object.assign(execution, { step: 'advance', state: { ...state, outcomes } })
  }
  const event = { step, execution: executionArn, request: input, state, canWait: true }
  execution.state = JSON.parse(JSON.stringify(await runControlStep(await reconnect(), event)))
  const { phase, waitSeconds } = execution.state
  execution.step = waitSeconds ? 'advance' : { scatter: 'tasks', gather: 'tasks', commit: 'commit' }[phase]
  return execution
}

export async function finishExecution(pipeline, execution) {
  while (execution.step) await runNextState(pipeline, execution)
  return execution.state
}
