// Takes a small table through a deployed pipeline, checks each result, and removes the table again.
import { randomBytes } from 'node:crypto'
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DeleteTableCommand } from '@aws-sdk/client-glue'
import { parquetWriteFile } from 'hyparquet-writer/src/node.js'
import wkx from 'wkx'
import { getGlueClient, getGlueTable, splitGlueName } from '../lib/catalog/glue-api.js'
import { GeobergError, RejectedError } from '../lib/common/errors.js'
import { clusterRemote, query, status } from '../lib/index.js'
import { getDatabaseDirectories } from '../lib/pipeline/contract/locations.js'
import { getTargetTableName } from '../lib/pipeline/contract/table-names.js'
import { sendRequest } from '../lib/pipeline/queues.js'
import { isExistingPath } from '../lib/sources/path-source.js'
import { uploadTable } from './crawler.js'
import {
  createDeploymentCommand,
  type DeployedPipeline,
  pollUntilDefined,
  runDeploymentCommand,
  type SourceTable,
  waitForCheck,
} from './deployment-command.js'

const ROWS_PER_PARTITION = 1000
/** The row `id` is at (id % 50, floor(id / 50)), so this window holds these ids. */
const WINDOW = { xmin: 0.5, ymin: 0.5, xmax: 2.5, ymax: 2.5 }
const IDS_IN_WINDOW = [51, 52, 101, 102]

const command = createDeploymentCommand('smoke', 'a random name').option(
  '--no-events',
  'request each check directly, for an emulator whose Glue sends no events',
)

function writePartition(directory: string, index: number): void {
  const ids = Array.from({ length: ROWS_PER_PARTITION }, (_, offset) => index * ROWS_PER_PARTITION + offset)
  const points = ids.map((id) => new wkx.Point(id % 50, Math.floor(id / 50)).toWkb())
  mkdirSync(join(directory, `batch=${index}`))
  parquetWriteFile({
    filename: join(directory, `batch=${index}`, 'points.parquet'),
    columnData: [
      { name: 'id', type: 'INT32', data: ids },
      { name: 'geom', type: 'BYTE_ARRAY', data: points },
    ],
  })
}

async function readIds(pipeline: DeployedPipeline, table: string, bbox?: typeof WINDOW): Promise<number[]> {
  const ids: number[] = []
  const result = await query(pipeline, { table, columns: ['id'], bbox })
  for await (const { id } of result.rows()) ids.push(Number(id))
  return ids.sort((a, b) => a - b)
}

function assertStep(description: string, isPassed: boolean, actual: string): void {
  if (!isPassed) throw new GeobergError('SERVICE_ERROR', `FAILED  ${description}: ${actual}`)
  console.log(`ok      ${description}`)
}

async function runSteps(pipeline: DeployedPipeline, source: SourceTable, directory: string): Promise<void> {
  const table = getTargetTableName(source.table)
  const addPartition = async (index: number): Promise<void> => {
    writePartition(directory, index)
    await uploadTable(pipeline.storage, { ...source, directory })
    if (!command.opts().events) await sendRequest(pipeline.deployment, { request: 'check', table: source.table })
    let lastReason: string | undefined
    await pollUntilDefined(`partition ${index} to reach ${table}`, async () => {
      const { state, reason, geometry } = await waitForCheck(pipeline, source.table)
      if (state === 'stopped') assertStep(`sync ${table}`, false, `it is stopped. ${reason}`)
      // A skipped table is no failure yet, since its event can be handled before its first partition exists.
      if (state !== 'following' && reason !== lastReason) console.log(`waiting ${state}: ${reason}`)
      lastReason = reason
      if (geometry.geom !== 'wkb') return undefined
      return (await readIds(pipeline, table)).length >= (index + 1) * ROWS_PER_PARTITION || undefined
    })
  }
  const checkRows = async (description: string, rowCount: number): Promise<void> => {
    const [ids, windowIds] = [await readIds(pipeline, table), await readIds(pipeline, table, WINDOW)]
    const isPassed =
      ids.length === rowCount && ids.every((id, index) => id === index) && String(windowIds) === String(IDS_IN_WINDOW)
    assertStep(
      description,
      isPassed,
      `read ${ids.length} rows with [${windowIds}] in the window, expected ids 0 to ${rowCount - 1} with [${IDS_IN_WINDOW}].`,
    )
  }

  await addPartition(0)
  await checkRows('a new table gets a target table with tagged geometry', ROWS_PER_PARTITION)
  await addPartition(1)
  await checkRows('a new partition reaches it', 2 * ROWS_PER_PARTITION)
  await pollUntilDefined(`${table} to be clustered`, async () => {
    const [{ state, clustered }] = await status(pipeline, { tables: table })
    if (state === 'clustering') return undefined
    if (clustered === 1) return true
    await clusterRemote(pipeline, { table }).catch((error) => {
      // Automatic clustering may have started first.
      if (error.code !== 'LEASE_HELD') throw error
    })
    return undefined
  })
  await checkRows('Step Functions clusters it, and keeps every row', 2 * ROWS_PER_PARTITION)
}

function listDirectories({ warehouse }: DeployedPipeline, { table, location }: SourceTable): string[] {
  const { DatabaseName, Name } = splitGlueName(table)
  return [location, ...getDatabaseDirectories(warehouse, DatabaseName).map((directory) => `${directory}/${Name}`)]
}

/** Throws `RejectedError` if anything exists that `removeTable` would delete. */
async function assertUnused(pipeline: DeployedPipeline, source: SourceTable): Promise<void> {
  const usedNames: string[] = []
  for (const name of [source.table, getTargetTableName(source.table)])
    if (await getGlueTable(getGlueClient(), name)) usedNames.push(name)
  for (const directory of listDirectories(pipeline, source))
    if (await isExistingPath(pipeline.storage, directory)) usedNames.push(directory)
  if (usedNames.length > 0)
    throw new RejectedError('INVALID_OPTION', `--table must be unused, but found ${usedNames.join(', ')}.`)
}

async function removeTable(pipeline: DeployedPipeline, source: SourceTable): Promise<void> {
  for (const name of [source.table, getTargetTableName(source.table)]) {
    if (await getGlueTable(getGlueClient(), name))
      await getGlueClient().send(new DeleteTableCommand(splitGlueName(name)))
  }
  const locations: string[] = []
  for (const directory of listDirectories(pipeline, source))
    for await (const { location } of pipeline.storage.list(directory)) locations.push(location)
  await pipeline.storage.remove(locations)
  // The check of a table that no longer exists removes its status.
  await sendRequest(pipeline.deployment, { request: 'check', table: source.table })
}

await runDeploymentCommand(
  command,
  () => `geoberg_smoke_${randomBytes(4).toString('hex')}`,
  async (pipeline, source) => {
    if (pipeline.deployment.settings.reportOnly)
      throw new RejectedError('INVALID_SETTINGS', 'The pipeline has reportOnly set, so it creates no table to check.')
    await assertUnused(pipeline, source)
    console.log(`Testing with ${source.table} at ${source.location}`)
    const directory = mkdtempSync(join(tmpdir(), 'geoberg-smoke-'))
    try {
      await runSteps(pipeline, source, directory)
    } finally {
      rmSync(directory, { recursive: true })
      await removeTable(pipeline, source)
    }
    console.log('The pipeline works. The test table is removed.')
  },
)
