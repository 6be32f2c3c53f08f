// Flags that several commands share.
import type { Command } from 'commander'
import type { RewriteOptions } from '../rewrite/options.js'
import { parseCount, parseSizeArgument } from './arguments.js'

export const TABLE_ARGUMENT = ['<table>', 'db.table'] as const
export const DRY_RUN_FLAG = ['--dry-run', 'print what would be done, and write nothing'] as const
export const GEOMETRY_COLUMN_FLAG = ['--geometry <column>', 'the geometry column (default: the primary one)'] as const
export const BBOX_FLAG = [
  '--bbox <w,s,e,n>',
  "west,south,east,north in the column's coordinates; west > east crosses the antimeridian",
] as const

/** `Options` as commander parses them from the flags of `addRewriteFlags`. */
export type RewriteFlags<Options> = Omit<Options, 'table' | 'targetFileBytes' | 'memoryBytes'> & {
  targetFileSize?: number
  memory?: number
}

export function addRewriteFlags(command: Command): Command {
  return command
    .option('--row-group-rows <n>', 'maximum rows in a row group (default: 1024 to 32768, by table size)', parseCount)
    .option('--target-file-size <size>', 'size of the files written (default: 128MB)', parseSizeArgument)
    .option('--memory <size>', 'memory for all workers together (default: 1GB)', parseSizeArgument)
    .option('--workers <n>', 'threads (default: one per core, and per 256MB of --memory)', parseCount)
    .option('--compression-level <n>', "zstd level, 1 to 22 (default: the table's, or 1)", parseCount)
}

/** Returns `flags` with the sizes of `addRewriteFlags` under their names in the library. */
export function toRewriteOptions<Flags extends RewriteFlags<object>>({
  targetFileSize,
  memory,
  ...otherFlags
}: Flags): Omit<Flags, 'targetFileSize' | 'memory'> & Partial<Pick<RewriteOptions, 'targetFileBytes' | 'memoryBytes'>> {
  return { ...otherFlags, targetFileBytes: targetFileSize, memoryBytes: memory }
}

/** Adds flags that the table stores. If neither form of one is given, the stored value applies. */
export function addStatisticsFlags(command: Command): Command {
  return command
    .option('--havasu-bounds', 'keep spatial bounds in the manifests, for Wherobots; PyIceberg cannot read them')
    .option('--no-havasu-bounds', 'remove those bounds')
    .option('--bbox-columns', 'add four bbox columns when clustering (the default for target tables)')
    .option('--no-bbox-columns', 'do not add bbox columns')
}
