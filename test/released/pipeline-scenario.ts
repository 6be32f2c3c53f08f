// The events that wrote the pipeline fixture. The tests replay them on the current code to compare the stored keys.
import assert from 'node:assert'
import { getDeploymentJson } from './pipeline-driver.js'
import { getSourceLocation, S3_ROOT, WAREHOUSE, writeSourceFile } from './table-scenarios.js'
import { PIPELINE_PROPS, synthesizeTemplates } from './templates.js'

/** Writes the source files with the ids 0 to 19, and enters them in Glue as `fleet.<name>`. */
async function createGlueSource({ storage, aws }, name, columns) {
  const describeStorage = (path) => ({
    Location: `${S3_ROOT}/sources/${path}`,
    InputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat',
    Columns: Object.entries({ id: 'int', name: 'string', ...columns }).map(([Name, Type]) => ({ Name, Type })),
  })
  for (const fileIndex of [0, 1]) await writeSourceFile(storage, S3_ROOT, name, fileIndex)
  aws.glue.databases.add('fleet')
  aws.glue.tables.set(`fleet.${name}`, {
    DatabaseName: 'fleet',
    Name: name,
    StorageDescriptor: describeStorage(name),
    PartitionKeys: [{ Name: 'region', Type: 'string' }],
  })
  aws.glue.partitions.set(
    `fleet.${name}`,
    ['even', 'odd'].map((region) => ({
      Values: [region],
      StorageDescriptor: describeStorage(`${name}/region=${region}`),
    })),
  )
}

/** Deploys a pipeline and takes four tables through it. Calls `saveCheckpoint(name)` wherever an upgrade could happen. */
export async function runPipelineScenario(driver, saveCheckpoint = () => {}) {
  const { build, storage, aws } = driver
  const { Geoberg: template } = synthesizeTemplates(build, { ...PIPELINE_PROPS.all_options, warehouse: WAREHOUSE })
  await build.recordDeployment(await driver.connect(), JSON.parse(getDeploymentJson(template)))
  const finishLastExecution = (name) => {
    const execution = aws.executions.at(-1)
    const saveState = () =>
      saveCheckpoint(
        `${name}: ${execution.step ? `before ${execution.step}` : 'ended'}, phase ${execution.state.phase ?? 'unset'}`,
      )
    saveState()
    return driver.finishExecution(execution, saveState)
  }

  await createGlueSource(driver, 'wide', { geometry: 'binary', padding: 'string' })
  await driver.notifyTableChanged('fleet.wide', 0)
  saveCheckpoint('wide: importing')
  await driver.notifyTableChanged('fleet.wide')
  await finishLastExecution('wide')

  await createGlueSource(driver, 'converted', { lon: 'double', lat: 'double', seen: 'timestamp' })
  await driver.notifyTableChanged('fleet.converted')
  await finishLastExecution('converted')
  await driver.notifyTableChanged('fleet.converted')

  await createGlueSource(driver, 'corrupt', { geometry: 'binary' })
  for (const fileIndex of [0, 1])
    await storage.write(getSourceLocation(S3_ROOT, 'corrupt', fileIndex), Buffer.from('not a Parquet file'))
  await driver.notifyTableChanged('fleet.corrupt')
  await driver.notifyTableChanged('fleet.corrupt')

  await createGlueSource(driver, 'aborted', { geometry: 'binary' })
  await driver.notifyTableChanged('fleet.aborted')
  const execution = aws.executions.at(-1)
  await driver.runNextState(execution)
  await storage.remove([getSourceLocation(S3_ROOT, 'aborted', 1)])
  await assert.rejects(driver.runNextState(execution), /part-1\.parquet/)
  await writeSourceFile(storage, S3_ROOT, 'aborted', 1)
  Object.assign(execution, { step: 'abandon', state: { ...execution.state, error: { Error: 'States.TaskFailed' } } })
  await finishLastExecution('aborted')
  await driver.notifyTableChanged('fleet.aborted')

  await build.retry(await driver.connect(), { table: 'fleet.aborted' })
  await driver.routeMessage(aws.messages.at(-1).body)
  await driver.routeMessage(JSON.stringify({ request: 'sweep' }))
  saveCheckpoint('idle')
}
