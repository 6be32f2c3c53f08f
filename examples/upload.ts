// Gives a deployed pipeline a local directory as a crawled table, and prints what the pipeline made of it.
import { basename, resolve } from 'node:path'
import { sendRequest } from '../lib/pipeline/queues.js'
import { readStatus } from '../lib/pipeline/record-store.js'
import { uploadTable } from './crawler.js'
import { createDeploymentCommand, runDeploymentCommand, waitForCheck } from './deployment-command.js'

const command = createDeploymentCommand('upload', "the directory's name").argument('<directory>', 'Parquet files')
// npm runs a script in the package's directory.
const getDirectory = (): string => resolve(process.env.INIT_CWD ?? '', command.args[0])
const getDefaultName = (): string =>
  basename(getDirectory())
    .toLowerCase()
    .replace(/[^a-z0-9_]/g, '_')

await runDeploymentCommand(command, getDefaultName, async (pipeline, { table, location }) => {
  const fileCount = await uploadTable(pipeline.storage, { directory: getDirectory(), table, location })
  console.log(`${table} is at ${location}. Files uploaded: ${fileCount}`)
  const previousCheckMs = (await readStatus(pipeline, table))?.checkedAtMs
  // An emulator's Glue may send no event, so the request goes straight to the event queue.
  await sendRequest(pipeline.deployment, { request: 'check', table })
  const status = await waitForCheck(pipeline, table, previousCheckMs)
  console.log(`${status.table}: ${status.state}. ${status.reason ?? `Geometry: ${JSON.stringify(status.geometry)}`}`)
  if (status.state !== 'following') process.exitCode = 1
})
