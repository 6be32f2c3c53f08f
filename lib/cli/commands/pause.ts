import type { Command } from 'commander'
import { buildMessage, type MessageText, referToJob } from '../../common/message.js'
import { describeResult } from '../describe-result.js'
import { DRY_RUN_FLAG } from '../flags.js'
import { runOnTables, TABLES_ARGUMENT } from '../table-selection.js'

export function describePause(table: string, reason: string): MessageText {
  return buildMessage`The pipeline skips ${table} (${reason}) until ${referToJob('resume', { table })}.`
}

export function addPauseCommands(program: Command): void {
  for (const [name, description] of [
    ['pause', 'make the pipeline skip a table'],
    ['resume', 'let the pipeline work on a table again, after a pause or a rollback'],
  ] as const) {
    program
      .command(name)
      .description(description)
      .argument(...TABLES_ARGUMENT)
      .option(...DRY_RUN_FLAG)
      .action(async (selection: string, { dryRun }: { dryRun?: boolean }, command: Command) => {
        const job = (await import('../../actions/maintenance/pause.js'))[`${name}Table`]
        await runOnTables(
          command,
          selection,
          (context, table) => job(context, { table, dryRun }),
          (result) => describeResult(result, dryRun),
        )
      })
  }
}
