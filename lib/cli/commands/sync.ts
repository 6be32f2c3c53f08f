import type { Command } from 'commander'
import type { ClusterResult } from '../../actions/cluster/commit.js'
import { describeReasons } from '../../actions/sync/conversion-policy.js'
import type { SyncResult } from '../../actions/sync/options.js'
import type { SyncOptions } from '../../actions/sync/sync.js'
import { buildMessage, joinTexts, type MessageText, referToJob } from '../../common/message.js'
import { formatCount, formatInteger, formatSize } from '../../common/units.js'
import { collectGeometry, collectTypes, collectValues } from '../arguments.js'
import { describeResult } from '../describe-result.js'
import {
  addRewriteFlags,
  addStatisticsFlags,
  DRY_RUN_FLAG,
  type RewriteFlags,
  TABLE_ARGUMENT,
  toRewriteOptions,
} from '../flags.js'
import { runAndPrint } from '../session.js'
import { describeClustering } from './cluster.js'

/** The repeatable flags, which are named in the singular. */
interface RepeatableFlags {
  cast?: SyncOptions['casts']
  excludeColumn?: string[]
  partitionType?: SyncOptions['partitionTypes']
  ignorePartitionKey?: string[]
}

/** `Options` as commander parses them from the flags of `addSyncFlags`. */
export type SyncFlags<Options> = RewriteFlags<Options> & RepeatableFlags

/** Returns `flags` under their names in the library. */
export function toSyncOptions(flags: SyncFlags<SyncOptions>): Omit<SyncOptions, 'table'> {
  const { cast, excludeColumn, partitionType, ignorePartitionKey, ...options } = toRewriteOptions(flags)
  return {
    ...options,
    casts: cast,
    excludeColumns: excludeColumn,
    partitionTypes: partitionType,
    ignorePartitionKeys: ignorePartitionKey,
  }
}

/** Adds the flags that `migrate` and `sync` share. */
export function addSyncFlags(command: Command): Command {
  command
    .option('--geometry <column=encoding>', 'wkb, ewkb, wkt, geojson or none, in place of detection', collectGeometry)
    .option('--convert', 'rewrite any amount of files that cannot be imported in place (default: up to 50GB)')
    .option('--no-convert', 'stop at such files')
    .option('--cast <column=type>', 'give a column this type, such as zip=string (repeatable)', collectTypes)
    .option('--exclude-column <column>', 'leave this column out of the table (repeatable)', collectValues)
    .option('--exclude <glob>', 'ignore the source files that match (repeatable)', collectValues)
    .option(
      '--partition-type <key=type>',
      'give a partition key this type, such as month=string (repeatable)',
      collectTypes,
    )
    .option('--accept-loss <loss>', 'let a conversion lose this: sub-microsecond', collectValues)
    .option(
      '--accept-unversioned <bucket>',
      'import in place from this S3 bucket although it is not versioned',
      collectValues,
    )
    .option('--allow-lake-formation', 'accept a governed Glue table, whose filters the target table will not have')
  addStatisticsFlags(command).option(...DRY_RUN_FLAG)
  return addRewriteFlags(command.optionsGroup('Options for clustering and conversion:'))
}

export function describeSync(result: SyncResult & ClusterResult, dryRun?: boolean): MessageText {
  const { table, created, conversion } = result
  const lines: MessageText[] = [describeResult(result, dryRun)]
  const { added = 0, changed = 0, removed = 0, borrowed: inPlaceCount = 0, converted = 0 } = result.intake ?? {}
  if (added + changed + removed > 0) {
    lines.push(
      `  source:   ${formatCount(added, 'new file')}, ${changed} changed, ${removed} removed`,
      `  files:    ${formatInteger(inPlaceCount)} imported in place${converted ? `, ${converted} converted` : ''}${conversion ? ` (${formatSize(conversion.bytes)})` : ''}`,
    )
  }
  if (conversion) lines.push(...describeReasons(conversion).map((phrase) => `            ${phrase}`))
  if (result.rewritten) lines.push(describeClustering(result))
  if (created && !dryRun) {
    const needsClustering = inPlaceCount > 0 && !result.rewritten
    const clusterStep = needsClustering ? buildMessage`, and ${referToJob('cluster', { table })} to make that fast` : ''
    lines.push(buildMessage`Next: ${referToJob('query', { table, bbox: 'w,s,e,n' })}${clusterStep}`)
  }
  return joinTexts(lines, '\n')
}

export function addSyncCommand(program: Command): void {
  const command = program
    .command('sync')
    .summary('bring a table up to date')
    .description(
      'Bring a target table up to date with its source. In any other Iceberg table, detect and tag geometry and restore erased tags.',
    )
    .argument(...TABLE_ARGUMENT)
    .option(
      '--rebuild',
      'ingest the whole source from scratch, discarding rewritten files and what other engines wrote',
    )
    .option('--crs <crs>', 'with --rebuild: the CRS of geometry that states none, such as EPSG:4326')
  addSyncFlags(command).action(async (table: string, flags: SyncFlags<SyncOptions>) => {
    if (flags.crs !== undefined && !flags.rebuild) command.error('error: sync takes --crs only with --rebuild')
    const { syncTable } = await import('../../actions/sync/sync.js')
    await runAndPrint(
      command,
      (context) => syncTable(context, { ...toSyncOptions(flags), table }),
      (result) => describeSync(result, flags.dryRun),
    )
  })
}
