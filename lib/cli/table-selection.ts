import type { Command } from 'commander'
import { joinTexts, type MessageText } from '../common/message.js'
import type { Context } from '../table/context.js'
import { printResult, runWithContext } from './session.js'

export const TABLES_ARGUMENT = ['<table>', "db.table or its Glue source, or a pattern such as 'fleet.*'"] as const

/** Runs `job` on each table that `selection` names, and prints the results. Those of a pattern are listed as `tables`. */
export async function runOnTables<T>(
  command: Command,
  selection: string,
  job: (context: Context, table: string) => Promise<T>,
  describe: (result: T) => MessageText,
): Promise<void> {
  const { isTablePattern, resolveTableNames } = await import('../pipeline/table-patterns.js')
  const tables: T[] = []
  try {
    await runWithContext(command, async (context) => {
      for (const table of await resolveTableNames(context, selection)) tables.push(await job(context, table))
    })
  } finally {
    // The tables that were changed before an error are reported too.
    if (tables.length > 0) {
      const result = isTablePattern(selection) ? { tables } : tables[0]
      printResult(command, result, () => joinTexts(tables.map(describe), '\n'))
    }
  }
}
