import { type Command, InvalidArgumentError } from 'commander'
import type { MigrateOptions } from '../../actions/sync/migrate.js'
import type { TableResult } from '../../actions/table-result.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, joinTexts, type MessageText, referToJob } from '../../common/message.js'
import type { Context } from '../../table/context.js'
import { collectValues } from '../arguments.js'
import { type GlobalOptions, printResult, runWithContext } from '../session.js'
import { addSyncFlags, describeSync, type SyncFlags, toSyncOptions } from './sync.js'

function parsePoints(text: string): [string, string] {
  const [lon, lat, ...rest] = text.split(',').map((name) => name.trim())
  if (lon && lat && rest.length === 0) return [lon, lat]
  throw new InvalidArgumentError('Expected two columns, longitude first, such as lon,lat.')
}

function parseFormatVersion(text: string): number {
  if (text === '2' || text === '3') return Number(text)
  throw new InvalidArgumentError('Expected 2 or 3.')
}

/** Returns the SQL that reads `table` in DuckDB, if DuckDB can, and the command that prints a view of it. */
async function describeHowToRead(context: Context, { table, geometry }: TableResult): Promise<MessageText | undefined> {
  const { buildWindowSql } = await import('../../actions/sql/sql.js')
  try {
    const { sql } = await buildWindowSql(context, { table, engine: 'duckdb' })
    const query = `Read it in DuckDB:\n${sql.replace('\nFROM', ' FROM').replace(/^/gm, '  ')};`
    if (Object.keys(geometry).length === 0) return query
    return buildMessage`${query}\nFor a view with a geometry column, in any engine: ${referToJob('windowSql', { table, view: true, engine: 'duckdb' })}`
  } catch (error) {
    if (error instanceof RejectedError) return undefined
    throw error
  }
}

export function addMigrateCommand(program: Command): void {
  const command = program
    .command('migrate')
    .summary('create an Iceberg table of Parquet, CSV or JSON files, with their geometry tagged')
    .description(
      'Create the target table of a source, or bring it up to date: an Iceberg table that imports the files in ' +
        'place, and converts those that it cannot. The source is never written to. The table stores the options.',
    )
    .argument(
      '<source>',
      'a Parquet, CSV or JSON file, directory, quoted glob or s3:// prefix; glue:db.table; or an Iceberg db.table',
    )
    .argument('[table]', 'db.table (default: default.<name of the source>, or db_geo.table for a table)')
    .option('--cluster', 'cluster the table afterwards')
    .option(
      '--points <lon,lat>',
      'add a point column made of two coordinate columns (converts any amount)',
      parsePoints,
    )
    .option(
      '--format-version <2|3>',
      '3 has native geometry, which Athena cannot read (converts any amount)',
      parseFormatVersion,
    )
    .option('--crs <crs>', 'the CRS of geometry that states none, such as EPSG:4326, or srid:0 for unknown')
    .option('--ignore-partition-key <key>', 'take no value from directories named <key>=...', collectValues)
  addSyncFlags(command).action(async (source: string, table: string | undefined, flags: SyncFlags<MigrateOptions>) => {
    const { migrateSource } = await import('../../actions/sync/migrate.js')
    const [result, instructions] = await runWithContext(command, async (context) => {
      const migrated = await migrateSource(context, { ...toSyncOptions(flags), source, table })
      const isNew = migrated.created && !flags.dryRun && !command.optsWithGlobals<GlobalOptions>().json
      return [migrated, isNew ? await describeHowToRead(context, migrated) : undefined] as const
    })
    printResult(command, result, () => joinTexts([describeSync(result, flags.dryRun), instructions], '\n'))
  })
}
