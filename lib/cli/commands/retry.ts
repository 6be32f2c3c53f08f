import type { Command } from 'commander'
import { buildMessage, referToJob } from '../../common/message.js'
import { runAndPrint } from '../session.js'

export function addRetryCommand(program: Command): void {
  program
    .command('retry')
    .description("make the deployed pipeline reset a table's failures and check it now")
    .argument('<table>', "a watched Glue table or its target table, or a pattern such as 'fleet.*'")
    .option('--dry-run', 'only check that the pipeline watches it')
    .action(async (table: string, { dryRun }: { dryRun?: boolean }, command: Command) => {
      const { retryTable } = await import('../../pipeline/retry.js')
      await runAndPrint(
        command,
        (context) => retryTable(context, { table, dryRun }),
        (result) =>
          result.queued
            ? buildMessage`Queued ${result.tables.join(', ')}. ${referToJob('status', { tables: result.table })} shows the outcome.`
            : `Would queue ${result.tables.join(', ')}.`,
      )
    })
}
