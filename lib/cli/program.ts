import { createRequire } from 'node:module'
import { Command, Option } from 'commander'
import { CATALOG_FACTORIES } from '../catalog/registry.js'
import { addCleanCommand } from './commands/clean.js'
import { addClusterCommand } from './commands/cluster.js'
import { addDetachCommand } from './commands/detach.js'
import { addDropCommand } from './commands/drop.js'
import { addExecuteCommand } from './commands/execute.js'
import { addHistoryCommand } from './commands/history.js'
import { addInsertCommand } from './commands/insert.js'
import { addInspectCommand } from './commands/inspect.js'
import { addMigrateCommand } from './commands/migrate.js'
import { addPauseCommands } from './commands/pause.js'
import { addQueryCommand } from './commands/query.js'
import { addRegisterCommand } from './commands/register.js'
import { addReportCommand } from './commands/report.js'
import { addRetryCommand } from './commands/retry.js'
import { addRollbackCommand } from './commands/rollback.js'
import { addSetGeometryCommand } from './commands/set-geometry.js'
import { addSqlCommand } from './commands/sql.js'
import { addStatusCommand } from './commands/status.js'
import { addSyncCommand } from './commands/sync.js'
import { addTypeCommand } from './commands/type.js'
import { addValidateCommand } from './commands/validate.js'
import { printError } from './print-error.js'
import { writeStdout } from './stdout.js'

// Each command imports its job inside its action, so that `--help` loads no job.
const COMMANDS = [
  addInspectCommand,
  addTypeCommand,
  addMigrateCommand,
  addSyncCommand,
  addRegisterCommand,
  addSetGeometryCommand,
  addDetachCommand,
  addClusterCommand,
  addQueryCommand,
  addInsertCommand,
  addExecuteCommand,
  addValidateCommand,
  addSqlCommand,
  addReportCommand,
  addStatusCommand,
  addRetryCommand,
  addHistoryCommand,
  addRollbackCommand,
  addPauseCommands,
  addCleanCommand,
  addDropCommand,
]

export function buildProgram(): Command {
  const program = new Command('geoberg')
    .description('Find geometry in Parquet, tag it in an Iceberg table, and cluster it for fast range queries.')
    .addOption(
      new Option(
        '--warehouse <location>',
        'directory or s3:// prefix that holds the tables, except those of a REST catalog',
      )
        .env('GEOBERG_WAREHOUSE')
        .default('./warehouse'),
    )
    .addOption(
      new Option('--catalog <kind>', 'where tables are registered')
        .choices(Object.keys(CATALOG_FACTORIES))
        .env('GEOBERG_CATALOG')
        .default('directory'),
    )
    .addOption(
      new Option('--catalog-uri <url>', 'the URL of an Iceberg REST catalog; a token goes in GEOBERG_CATALOG_TOKEN')
        .env('GEOBERG_CATALOG_URI')
        .implies({ catalog: 'rest' }),
    )
    .addOption(
      new Option('--catalog-warehouse <name>', "the REST catalog's warehouse, or a table bucket's ARN").env(
        'GEOBERG_CATALOG_WAREHOUSE',
      ),
    )
    .option('--json', 'print the result, or the error, as JSON')
    .version(createRequire(import.meta.url)('geoberg/package.json').version)
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .addHelpText(
      'after',
      '\nStart with:\n  geoberg inspect <directory>\n  geoberg migrate <directory> db.table --cluster',
    )
    .showHelpAfterError('Add --help for usage.')
    .configureOutput({ writeOut: writeStdout })
    .exitOverride()
  for (const addCommand of COMMANDS) addCommand(program)
  return program
}

export async function runProgram(argv: string[]): Promise<void> {
  // An empty variable counts as unset. As a warehouse, it would select the working directory.
  for (const name of ['GEOBERG_WAREHOUSE', 'GEOBERG_CATALOG', 'GEOBERG_CATALOG_URI', 'GEOBERG_CATALOG_WAREHOUSE'])
    if (process.env[name] === '') delete process.env[name]
  const program = buildProgram()
  process.stdout.on('error', (error: NodeJS.ErrnoException) =>
    process.exit(error.code === 'EPIPE' ? process.exitCode : printError(program, error)),
  )
  try {
    await program.parseAsync(argv)
  } catch (error) {
    process.exitCode = printError(program, error)
  }
}
