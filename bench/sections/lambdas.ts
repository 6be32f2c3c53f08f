import { readFileSync } from 'node:fs'
import { CreateQueueCommand, SQSClient } from '@aws-sdk/client-sqs'
import { toPipelineSettings, validateProps } from '../../lib/cdk/validate.js'
import { sumBy } from '../../lib/common/collections.js'
import { mapConcurrently } from '../../lib/common/concurrency.js'
import { formatCount } from '../../lib/common/units.js'
import { type Context, connect, query } from '../../lib/index.js'
import { syncRequestCodec } from '../../lib/pipeline/contract/stored-keys.js'
import { getTargetTableName } from '../../lib/pipeline/contract/table-names.js'
import { recordDeployment } from '../../lib/pipeline/deployment.js'
import type { RewriteState } from '../../lib/pipeline/rewrite-steps.js'
import { getClientSettings } from '../../lib/storage/aws.js'
import { createBucket, createDatabase, createTable } from '../../test/aws/cloud.js'
import { startEmulator } from '../../test/support/emulator.js'
import { type DataSet, loadDataSet } from '../data-sets.js'
import { formatMebibytes, formatSeconds, printTable, type Row } from '../markdown.js'
import { assertEqual, listParquetFiles, type Run } from '../run.js'
import { type Invocation, invokeHandler } from '../tools.js'

const SMALL_ROWS = 20_000
/** The rows of 500 small files. */
const SMALL_FILE_ROWS = 150_000
const POINT_COLUMNS = Object.entries({ id: 'bigint', seen_at: 'timestamp', speed: 'float', geometry: 'binary' }).map(
  ([name, type]) => ({ name, type }),
)
const STATE_MACHINE = 'arn:aws:states:us-east-1:000000000000:stateMachine:rewrite'

/** Creates what the handlers need of a stack, with `name` as its database and source bucket. No event invokes them. */
async function createDeployment(name: string): Promise<Context> {
  await Promise.all([createBucket(name), createBucket(`${name}-warehouse`), createDatabase(name)])
  await createDatabase(getTargetTableName(`${name}.t`).split('.')[0])
  const createQueue = async (QueueName: string, Attributes = {}): Promise<string> =>
    (await new SQSClient(getClientSettings()).send(new CreateQueueCommand({ QueueName, Attributes })))
      .QueueUrl as string
  const context = await connect({ warehouse: `s3://${name}-warehouse`, catalog: 'glue' })
  await recordDeployment(context, {
    name,
    settings: toPipelineSettings(validateProps({ databases: [name], buckets: [name] })),
    keys: [],
    eventQueue: await createQueue(name),
    tableQueue: await createQueue(`${name}.fifo`, { FifoQueue: 'true' }),
    stateMachine: STATE_MACHINE,
  })
  return context
}

/** Runs the steps of a clustering as the state machine does, one task at a time. Returns the invocations by step. */
async function invokeRewrite(warehouse: string, table: string): Promise<Record<string, Invocation[]>> {
  const invocations: Record<string, Invocation[]> = { control: [], scatter: [], gather: [] }
  const invokeControl = async (step: string, state?: object): Promise<RewriteState> => {
    const execution = `${STATE_MACHINE.replace('stateMachine', 'execution')}:${table}`
    const invocation = await invokeHandler('control', warehouse, { step, execution, request: { table }, state })
    invocations.control.push(invocation)
    return invocation.output as RewriteState
  }
  let state = await invokeControl('plan')
  while (state.phase === 'scatter' || state.phase === 'gather') {
    for (const index of state.items)
      invocations[state.phase].push(await invokeHandler('task', warehouse, { ...state, index }))
    state = await invokeControl('advance', { ...state, outcomes: state.items })
  }
  assertEqual(`The phase of ${table} after its tasks`, state.phase, 'commit')
  await invokeControl('commit', state)
  return invocations
}

async function measureHandlers(data: DataSet, name: string): Promise<Row[]> {
  const context = await createDeployment(name)
  const { warehouse, storage } = context
  const [source, location] = [`${name}.points`, `s3://${name}/points`]
  await mapConcurrently(listParquetFiles(data.directory), 8, (file, index) =>
    storage.write(`${location}/${index}.parquet`, readFileSync(file)),
  )
  await createTable({ name: source, location, columns: POINT_COLUMNS })
  const invokeCheck = (): Promise<Invocation> => {
    const body = JSON.stringify(syncRequestCodec.encode({ table: source, requestedAtMs: Date.now() }))
    return invokeHandler('check', warehouse, { Records: [{ body }] })
  }
  const table = getTargetTableName(source)
  const steps = {
    'check, a new table': [await invokeCheck()],
    'check again': [await invokeCheck()],
    ...(await invokeRewrite(warehouse, table)),
  }
  assertEqual(`Rows of ${table}`, await (await query(context, { table })).count(), data.rowCount)
  const invoked = Object.entries(steps).filter(([, invocations]) => invocations.length > 0)
  return invoked.map(([step, invocations]) => ({
    Source: `${formatCount(data.rowCount, 'row')}, ${formatCount(data.fileCount, 'file')}`,
    Step: step,
    Invocations: invocations.length,
    Wall: formatSeconds(sumBy(invocations, ({ wall }) => wall)),
    CPU: formatSeconds(sumBy(invocations, ({ cpu }) => cpu)),
    Requests: sumBy(invocations, ({ requests }) => requests),
    'Peak memory': formatMebibytes(Math.max(...invocations.map(({ peakBytes }) => peakBytes))),
  }))
}

export async function runLambdasSection(run: Run): Promise<void> {
  const { stop } = await startEmulator()
  const rows: Row[] = []
  try {
    for (const [name, rowCount] of [
      ['points', SMALL_ROWS] as const,
      ['points', run.settings.rows] as const,
      ['small-files', SMALL_FILE_ROWS] as const,
    ]) {
      console.error(`lambdas: ${formatCount(rowCount, 'row')} of ${name}`)
      rows.push(...(await measureHandlers(await loadDataSet(name, rowCount), `bench${Date.now()}`)))
    }
  } finally {
    await stop()
  }
  printTable(
    'Lambda handlers',
    'The bundles sync and cluster a table on the emulator, whose own work counts in the wall time. Each invocation has a ' +
      'new process, and is timed from after its import. Times are totals of one run.',
    rows,
  )
}
