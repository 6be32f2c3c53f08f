// Leaves the pipeline running on a local emulator with the example lake in it, until Ctrl-C.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { connect } from '../lib/actions/connect.js'
import { readDeployment } from '../lib/pipeline/deployment.js'
import { sendRequest } from '../lib/pipeline/queues.js'
import { getStatus } from '../lib/pipeline/status.js'
import { BUILT_APP, createBucket, createDatabase, deployStack, runCdk, waitUntil } from '../test/aws/cloud.js'
import { startEmulator } from '../test/support/emulator.js'
import { uploadTable } from './crawler.js'
import { buildLake, LAKE_CREDITS, LAKE_ROW_GROUP_ROWS } from './lake.js'

const [DATABASE, BUCKET] = ['lake', 'example-lake']
const WORK_DIRECTORY = resolve('.local/cloud')
const CLUSTERING_TIMEOUT_MS = 10 * 60_000
const settings = {
  databases: [DATABASE],
  buckets: [BUCKET],
  clustering: { threshold: '0', settleMinutes: 0, concurrency: 2, rowGroupRows: LAKE_ROW_GROUP_ROWS },
  syncConcurrency: 2,
}

/** Uploads the example lake, and waits until the pipeline has clustered it. */
async function addExampleLake(warehouse: string): Promise<void> {
  const context = await connect({ warehouse, catalog: 'glue' })
  const deployment = await readDeployment(context)
  const lake = buildLake(join(WORK_DIRECTORY, 'lake'))
  for (const { name, directory } of lake) {
    const table = `${DATABASE}.${name}`
    await uploadTable(context.storage, { directory, table, location: `s3://${BUCKET}/${name}` })
    await sendRequest(deployment, { request: 'check', table })
  }
  await waitUntil(async () => {
    const tables = await getStatus(context)
    const done = tables.filter(({ state, clustered }) => state === 'following' && clustered === 1)
    if (done.length < lake.length) throw new Error(`Not every table was clustered: ${JSON.stringify(tables, null, 2)}`)
  }, CLUSTERING_TIMEOUT_MS)
}

/** Writes a shell file that points the AWS tools at the emulator, and `geoberg` at its warehouse. */
function writeEnvironment(warehouse: string): void {
  const quoteWord = (text = ''): string => `'${text.replaceAll("'", "'\\''")}'`
  const names = [
    'ENDPOINT_URL',
    'ACCESS_KEY_ID',
    'SECRET_ACCESS_KEY',
    'REGION',
    'EC2_METADATA_DISABLED',
    'CONFIG_FILE',
    'SHARED_CREDENTIALS_FILE',
  ]
  const lines = [
    'unset AWS_PROFILE AWS_SESSION_TOKEN',
    ...names.map((name) => `export AWS_${name}=${quoteWord(process.env[`AWS_${name}`])}`),
    `export GEOBERG_WAREHOUSE=${warehouse}`,
    `geoberg() { node ${quoteWord(resolve('dist/bin/geoberg.js'))} --catalog glue --warehouse ${warehouse} "$@"; }`,
  ]
  writeFileSync(join(WORK_DIRECTORY, 'env.sh'), `${lines.join('\n')}\n`)
}

async function runExample(): Promise<void> {
  rmSync(WORK_DIRECTORY, { recursive: true, force: true })
  mkdirSync(WORK_DIRECTORY, { recursive: true })
  await createBucket(BUCKET)
  await createDatabase(DATABASE)
  console.log('Running cdk bootstrap and cdk deploy')
  await runCdk(WORK_DIRECTORY, ['bootstrap', ...BUILT_APP], { geoberg: settings })
  const outputs = await deployStack(WORK_DIRECTORY, { geoberg: settings }, BUILT_APP)
  console.log(`Waiting for the pipeline to tag and cluster the example lake. ${LAKE_CREDITS}`)
  await addExampleLake(outputs.Warehouse)
  writeEnvironment(outputs.Warehouse)
  console.log(`
Ready. In another shell:

  . .local/cloud/env.sh
  geoberg status
  geoberg query ${DATABASE}_geo.places --bbox 2.2,48.8,2.5,48.9 --count
  geoberg cluster ${DATABASE}_geo.places --remote --all
  npm run upload -- path/to/your/parquet_directory
  npm run smoke -- --no-events

Ctrl-C ends this.`)
  // Without an emulator of its own, nothing else would keep this process alive.
  setInterval(() => {}, CLUSTERING_TIMEOUT_MS)
}

const emulator = await startEmulator()
console.log(`The emulator is at ${emulator.endpoint}`)
// The listeners stay, because npm and tsx pass on a signal that the terminal has already sent.
const interrupted = new Promise((end) => process.on('SIGINT', end).on('SIGTERM', end))
try {
  await Promise.race([interrupted, runExample().then(() => interrupted)])
} finally {
  await emulator.stop()
}
process.exit()
