import type { Command } from 'commander'
import type { TableStatus } from '../../pipeline/status.js'
import { getNotation, printResult, runWithContext } from '../session.js'

const HEADINGS = ['Table', 'State', 'Geometry', 'Last sync (UTC)', 'Clustered']

function formatCells({ table, state, geometry, lastSync = '', clustered }: TableStatus): string[] {
  const columns = Object.entries(geometry).map(([name, encoding]) => `${name} (${encoding})`)
  const percentage = clustered === undefined ? '' : `${Math.floor(clustered * 100)}%`
  return [table, state, columns.join('\n'), lastSync.slice(0, 16).replace('T', ' '), percentage]
}

/** Returns one line for each distinct reason or warning of `tables`, after the names of the tables that have it. */
function formatNotes(tables: TableStatus[]): string[] {
  const tablesByNote = new Map<string, string[]>()
  for (const { table, reason, warnings } of tables) {
    for (const note of reason ? [reason, ...warnings] : warnings) {
      tablesByNote.set(note, [...(tablesByNote.get(note) ?? []), table])
    }
  }
  return Array.from(tablesByNote, ([note, names]) =>
    names.length === 1 && note.startsWith(`${names[0]} `) ? note : `${names.join(', ')}: ${note}`,
  )
}

export function addStatusCommand(program: Command): void {
  program
    .command('status')
    .description('list the tables with their state, and the reason and fix for those that are skipped or stopped')
    .argument('[tables]', "a pattern such as 'fleet.*'")
    .action(async (pattern: string | undefined, _flags: object, command: Command) => {
      const [{ getStatus }, { default: Grid }] = await Promise.all([
        import('../../pipeline/status.js'),
        import('cli-table3'),
      ])
      const tables = await runWithContext(command, (context) =>
        getStatus(context, { tables: pattern }, getNotation(command)),
      )
      printResult(command, { tables }, () => {
        if (tables.length === 0) return 'No tables. Check --warehouse and --catalog, or run `geoberg migrate`.'
        const grid = new Grid({ head: HEADINGS, style: { head: [], border: [], compact: true } })
        for (const table of tables) grid.push(formatCells(table))
        return [grid.toString(), ...formatNotes(tables)].join('\n')
      })
    })
}
