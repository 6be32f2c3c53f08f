// What the commands that work on a deployed pipeline share. They use the endpoint and credentials of the environment.
import { setTimeout as sleep } from 'node:timers/promises'
import { Command, Option } from 'commander'
import { connect } from '../lib/actions/connect.js'
import { GeobergError, getErrorText, RejectedError } from '../lib/common/errors.js'
import type { Deployment } from '../lib/pipeline/contract/records.js'
import { tableNameSchema } from '../lib/pipeline/contract/settings.js'
import { readDeployment } from '../lib/pipeline/deployment.js'
import { readStatus } from '../lib/pipeline/record-store.js'
import { getStatus, type TableStatus } from '../lib/pipeline/status.js'
import type { Context } from '../lib/table/context.js'

export interface DeployedPipeline extends Context {
  deployment: Deployment
}

export interface SourceTable {
  table: string
  location: string
}

const PENDING_STATES = ['checking', 'importing', 'converting', 'waiting', 'clustering']
const POLL_INTERVAL_MS = 1000
const TIMEOUT_MS = 10 * 60_000

/** Returns a command with the flags that select a pipeline and a source table in it. */
export function createDeploymentCommand(name: string, tableDefault: string): Command {
  return new Command(`npm run ${name} --`)
    .addOption(
      new Option('--warehouse <location>', "the stack's Warehouse output")
        .env('GEOBERG_WAREHOUSE')
        .makeOptionMandatory(),
    )
    .option('--table <db.table>', `the Glue table to create (default: ${tableDefault}, in the first database)`)
}

/**
 * Parses the arguments of `command`, and runs `job` for the selected table, which is located below the pipeline's first
 * bucket. Prints a `GeobergError` and sets the exit code.
 */
export async function runDeploymentCommand(
  command: Command,
  getDefaultName: () => string,
  job: (pipeline: DeployedPipeline, source: SourceTable) => Promise<void>,
): Promise<void> {
  const options = command.parse().opts<{ warehouse: string; table?: string }>()
  try {
    const context = await connect({ warehouse: options.warehouse, catalog: 'glue' })
    const deployment = await readDeployment(context)
    const { databases, sources } = deployment.settings
    const table = options.table ?? `${databases[0]}.${getDefaultName()}`
    const [database, name] = table.split('.')
    if (!tableNameSchema.safeParse(table).success || !databases.includes(database))
      throw new RejectedError(
        'INVALID_OPTION',
        `--table is ${table}, expected db.table in lower case, in ${databases.join(' or ')}.`,
      )
    const prefix = database === databases[0] ? name : table
    await job({ ...context, deployment }, { table, location: `${sources[0]}/${prefix}` })
  } catch (error) {
    if (!(error instanceof GeobergError)) throw error
    console.error(String(getErrorText(error)))
    process.exitCode = 1
  }
}

/** Returns the first result of `poll` that is not undefined. Throws with `description` if there is none in time. */
export async function pollUntilDefined<T>(description: string, poll: () => Promise<T | undefined>): Promise<T> {
  for (const deadlineMs = Date.now() + TIMEOUT_MS; Date.now() < deadlineMs; await sleep(POLL_INTERVAL_MS)) {
    const result = await poll()
    if (result !== undefined) return result
  }
  throw new GeobergError('SERVICE_ERROR', `Waited ${TIMEOUT_MS / 60_000} minutes for ${description}.`, {
    fix: "Check the stack's alarms, the logs of its functions, and its `include` and `exclude` settings.",
  })
}

/** Returns the status of `table` once a check after `previousCheckMs` has imported, skipped or stopped it. */
export function waitForCheck(
  pipeline: DeployedPipeline,
  table: string,
  previousCheckMs?: number,
): Promise<TableStatus> {
  return pollUntilDefined(`the pipeline to check ${table}`, async () => {
    if ((await readStatus(pipeline, table))?.checkedAtMs === previousCheckMs) return undefined
    const [status] = await getStatus(pipeline, { tables: table })
    return PENDING_STATES.includes(status.state) ? undefined : status
  })
}
