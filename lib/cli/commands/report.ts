import type { Command } from 'commander'
import type { ReportOptions } from '../../actions/report/report.js'
import { buildMessage, joinTexts, referToJob } from '../../common/message.js'
import { collectValues, parseCount } from '../arguments.js'
import { GEOMETRY_COLUMN_FLAG, TABLE_ARGUMENT } from '../flags.js'
import { getNotation, runAndPrint } from '../session.js'

export function addReportCommand(program: Command): void {
  program
    .command('report')
    .description('write an HTML page that maps what a query reads before and after clustering')
    .argument(...TABLE_ARGUMENT)
    .option('-o, --output <location>', 'the .html file to write, on disk or S3 (default: <table>.html)')
    .option(...GEOMETRY_COLUMN_FLAG)
    .option(
      '--where <filter>',
      'map only the files that may match, such as "theme = places"; may be repeated',
      collectValues,
    )
    .option('--row-group-rows <n>', 'estimate for row groups of this many rows (default: as `cluster`)', parseCount)
    .option('--dry-run', 'print whether clustering is worth running, and write no page')
    .action(async (table: string, flags: Omit<ReportOptions, 'table'>, command: Command) => {
      const { writeReport } = await import('../../actions/report/report.js')
      const { geometry, where, rowGroupRows, dryRun } = flags
      const clusterJob = referToJob('cluster', { table, geometry, where, rowGroupRows })
      await runAndPrint(
        command,
        (context) => writeReport(context, { ...flags, table }, getNotation(command)),
        ({ advice, location }) =>
          joinTexts(
            [
              buildMessage`${advice.headline}. ${advice.reason}`,
              advice.action === 'cluster' ? buildMessage`To do it, run ${clusterJob}.` : undefined,
              dryRun ? `Would write ${location}` : `Wrote ${location}. Open it in a browser.`,
            ],
            '\n',
          ),
      )
    })
}
