import type { Command } from 'commander'
import type { InspectOptions } from '../../actions/inspect/inspect.js'
import { collectGeometry } from '../arguments.js'
import { getNotation, runAndPrint } from '../session.js'
import { describeInspection } from './inspect-text.js'

export function addInspectCommand(program: Command): void {
  program
    .command('inspect')
    .description('show the columns of a source or table, and which hold geometry; writes nothing')
    .argument(
      '<source>',
      'a Parquet, CSV or JSON file, directory, glob, s3:// prefix, glue:db.table, or a table as db.table',
    )
    .option('--geometry <column=encoding>', 'try this encoding in place of detection (repeatable)', collectGeometry)
    .action(async (source: string, flags: Omit<InspectOptions, 'source'>, command: Command) => {
      const { inspectSourceOrTable } = await import('../../actions/inspect/inspect.js')
      await runAndPrint(
        command,
        (context) => inspectSourceOrTable(context, { ...flags, source }),
        (inspection) => describeInspection(source, inspection, getNotation(command)),
      )
    })
}
