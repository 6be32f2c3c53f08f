import type { Command } from 'commander'
import type { InsertOptions, InsertResult } from '../../actions/insert/insert.js'
import { formatCount } from '../../common/units.js'
import { TABLE_ARGUMENT } from '../flags.js'
import { printResult, runWithContext } from '../session.js'

export function describeInsert({ table, inserted }: InsertResult, dryRun?: boolean): string {
  return `${dryRun ? 'Would insert' : 'Inserted'} ${formatCount(inserted, 'row')} into ${table}.`
}

export function addInsertCommand(program: Command): void {
  program
    .command('insert')
    .description("append rows, with geometry written in the column's own encoding")
    .argument(...TABLE_ARGUMENT)
    .argument('<file>', 'a CSV, GeoJSON, NDJSON or Parquet file, or - for text on standard input')
    .option('--geometry <column>', 'the column that takes the geometry of Features (default: the primary one)')
    .option('--ignore-unknown', 'drop values for which the table has no column')
    .option('--assume-table-crs', "take coordinates to be in their column's CRS, whatever the input says")
    .option('--dry-run', 'check every row and write nothing')
    .action(async (table: string, file: string, flags: Omit<InsertOptions, 'table'>, command: Command) => {
      const { insertRows } = await import('../../actions/insert/insert.js')
      const input = file === '-' ? { stream: process.stdin } : { file }
      const result = await runWithContext(command, (context) => insertRows(context, { ...flags, ...input, table }))
      printResult(command, result, () => describeInsert(result, flags.dryRun))
    })
}
