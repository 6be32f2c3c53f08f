import type { Command } from 'commander'
import type { DetachOptions } from '../../actions/maintenance/detach.js'
import { formatCount } from '../../common/units.js'
import { describeResult } from '../describe-result.js'
import { addRewriteFlags, DRY_RUN_FLAG, type RewriteFlags, TABLE_ARGUMENT, toRewriteOptions } from '../flags.js'
import { runAndPrint } from '../session.js'

export function addDetachCommand(program: Command): void {
  const command = program
    .command('detach')
    .summary('make a target table independent of its source')
    .description('Sync a last time, rewrite the in-place files and stop syncing, so that the source can be retired.')
    .argument(...TABLE_ARGUMENT)
    .option('--keep-borrowing', "skip the rewrite; the table then still needs the source's files")
    .option('--no-sync', 'detach the table as it is, without the changes to the source since the last sync')
    .option(...DRY_RUN_FLAG)
  addRewriteFlags(command).action(async (table: string, flags: RewriteFlags<DetachOptions>) => {
    const { detachTable } = await import('../../actions/maintenance/detach.js')
    await runAndPrint(
      command,
      (context) => detachTable(context, { ...toRewriteOptions(flags), table }),
      (result) =>
        `${describeResult(result, flags.dryRun)}\n  source:   ${formatCount(result.copied, 'file')} copied, ${result.borrowed} still in place`,
    )
  })
}
