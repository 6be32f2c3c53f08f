import type { Command } from 'commander'
import { joinTexts } from '../../common/message.js'
import { parseSnapshotId } from '../arguments.js'
import { describeResult } from '../describe-result.js'
import { DRY_RUN_FLAG, TABLE_ARGUMENT } from '../flags.js'
import { runAndPrint } from '../session.js'
import { describePause } from './pause.js'

export function addRollbackCommand(program: Command): void {
  program
    .command('rollback')
    .description('make an earlier snapshot current, and pause the pipeline for the table')
    .argument(...TABLE_ARGUMENT)
    .argument(
      '[snapshot]',
      'a snapshot id from `geoberg history` (default: the parent of the current one)',
      parseSnapshotId,
    )
    .option(...DRY_RUN_FLAG)
    .action(async (table: string, snapshot: bigint | undefined, { dryRun }: { dryRun?: boolean }, command: Command) => {
      const { rollBackTable } = await import('../../actions/maintenance/rollback.js')
      await runAndPrint(
        command,
        (context) => rollBackTable(context, { table, snapshot, dryRun }),
        (result) => {
          const pauseNote = result.changed && !dryRun ? describePause(table, 'rolled back') : undefined
          return joinTexts([describeResult(result, dryRun), `  snapshot: ${result.snapshotId}`, pauseNote], '\n')
        },
      )
    })
}
