import type { Command } from 'commander'
import type { CleanResult } from '../../actions/maintenance/clean.js'
import { formatCount, formatSize } from '../../common/units.js'
import { parseDuration } from '../arguments.js'
import { describeResult } from '../describe-result.js'
import { DRY_RUN_FLAG, TABLE_ARGUMENT } from '../flags.js'
import { runAndPrint } from '../session.js'

interface CleanFlags {
  olderThan?: number
  grace?: number
  dryRun?: boolean
}

function describeClean(result: CleanResult, dryRun?: boolean): string {
  const [expired, removed] = dryRun ? ['would expire', 'would remove'] : ['expired', 'removed']
  return [
    describeResult(result, dryRun),
    `  ${expired} ${formatCount(result.expiredSnapshots, 'snapshot')}`,
    `  ${removed} ${formatCount(result.removedFiles, 'file')} (${formatSize(result.removedBytes)})`,
    ...(result.waitingFiles > 0
      ? [`  left ${formatCount(result.waitingFiles, 'uncommitted file')} until --grace is over`]
      : []),
  ].join('\n')
}

export function addCleanCommand(program: Command): void {
  program
    .command('clean')
    .description('expire old snapshots, and remove the files that geoberg wrote and no snapshot needs')
    .argument(...TABLE_ARGUMENT)
    .option(
      '--older-than <duration>',
      'expire snapshots that have not been current for this long (default: 5d for a target table, otherwise never)',
      parseDuration,
    )
    .option(
      '--grace <duration>',
      'keep uncommitted files this long, for jobs that still run (default: 3d)',
      parseDuration,
    )
    .option(...DRY_RUN_FLAG)
    .action(async (table: string, { olderThan: olderThanMs, grace: graceMs, dryRun }: CleanFlags, command: Command) => {
      const { cleanTable } = await import('../../actions/maintenance/clean.js')
      await runAndPrint(
        command,
        (context) => cleanTable(context, { table, olderThanMs, graceMs, dryRun }),
        (result) => describeClean(result, dryRun),
      )
    })
}
