import type { Command } from 'commander'
import type { ClusterOutcome } from '../../actions/cluster/cluster.js'
import type { ClusterResult } from '../../actions/cluster/commit.js'
import type { ClusterOptions } from '../../actions/cluster/plan.js'
import { formatCount, formatSize } from '../../common/units.js'
import type { Context } from '../../table/context.js'
import { collectValues } from '../arguments.js'
import {
  addRewriteFlags,
  addStatisticsFlags,
  GEOMETRY_COLUMN_FLAG,
  type RewriteFlags,
  TABLE_ARGUMENT,
  toRewriteOptions,
} from '../flags.js'
import { printResult, runWithContext } from '../session.js'

export function describeClustering({ table, changed, rows, files, rewritten }: ClusterResult): string {
  const totals = `It has ${formatCount(rows, 'row')} in ${formatCount(files, 'file')}.`
  if (!rewritten)
    return `${table} has no file left to cluster${changed ? '; its settings were changed' : ''}. ${totals}`
  const read = `${formatCount(rewritten.filesRead, 'file')} (${formatSize(rewritten.bytesRead)})`
  const written = `${formatCount(rewritten.filesWritten, 'file')} (${formatSize(rewritten.bytesWritten)})`
  return `Clustered ${table}: ${read} became ${written}. ${totals}`
}

async function printRemoteDryRun(command: Command, context: Context, options: ClusterOptions): Promise<void> {
  const { describeEstimate } = await import('../../pipeline/cost.js')
  const estimate = await (await import('../../pipeline/remote.js')).estimateRemote(context, options)
  printResult(command, { table: options.table, dryRun: true, estimate }, ({ table }) =>
    estimate ? describeEstimate(estimate) : `${table} has no file left to cluster.`,
  )
}

/** Returns what a dry run prints for its outcome, as JSON and as text. */
export async function summarizeDryRun({ plan, ...result }: ClusterOutcome): Promise<{ summary: object; text: string }> {
  const { describeEstimate, estimateCost } = await import('../../pipeline/cost.js')
  const { table, changed } = result
  const estimate = plan && estimateCost(plan)
  const fileCount = plan?.groups.flatMap((group) => group.files).length ?? 0
  const text =
    plan && estimate
      ? `Would rewrite ${formatCount(fileCount, 'file')} of ${table} in ${formatCount(plan.groups.length, 'file group')}.\n${describeEstimate(estimate)}`
      : `${table} has no file left to cluster${changed ? '; its settings would be changed' : ''}.`
  return { summary: { ...result, dryRun: true, filesToRewrite: fileCount, estimate }, text }
}

async function printDryRun(command: Command, context: Context, options: ClusterOptions): Promise<void> {
  const { clusterTable } = await import('../../actions/cluster/cluster.js')
  const { summary, text } = await summarizeDryRun(await clusterTable(context, options))
  printResult(command, summary, () => text)
}

export function addClusterCommand(program: Command): void {
  const command = program
    .command('cluster')
    .summary('rewrite files so that a small window reads one row group')
    .description(
      'Rewrite the files that are not yet clustered, so that each row group has a small bounding box. Source files are not changed.',
    )
    .argument(...TABLE_ARGUMENT)
    .option('--all', 'also rewrite the files that are already clustered')
    .option('--where <filter>', 'only the files that may have matching rows, such as "year >= 2024"', collectValues)
    .option(...GEOMETRY_COLUMN_FLAG)
  addStatisticsFlags(addRewriteFlags(command))
    .option('--geoparquet', 'give the files GeoParquet metadata (default: if the files being rewritten have it)')
    .option('--no-geoparquet', 'omit it, so that DuckDB scans the table without a setting')
    .option('--remote', "run on the deployed pipeline's Step Functions, and wait for the execution")
    .option('--dry-run', 'print the files, tasks and cost on AWS, and write nothing')
    .action((table: string, { remote, ...flags }: RewriteFlags<ClusterOptions> & { remote?: boolean }) =>
      runWithContext(command, async (context) => {
        const options = { ...toRewriteOptions(flags), table }
        if (flags.dryRun) return (remote ? printRemoteDryRun : printDryRun)(command, context, options)
        const job = remote
          ? (await import('../../pipeline/remote.js')).clusterRemote
          : (await import('../../actions/cluster/cluster.js')).clusterTable
        printResult(command, await job(context, options), describeClustering)
      }),
    )
}
