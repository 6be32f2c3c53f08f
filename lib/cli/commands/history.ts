import type { Command } from 'commander'
import type { History, HistoryEntry } from '../../actions/maintenance/history.js'
import { joinTexts, type MessageText } from '../../common/message.js'
import { TABLE_ARGUMENT } from '../flags.js'
import { runAndPrint } from '../session.js'
import { describePause } from './pause.js'

const HEADINGS = ['snapshot', 'time (UTC)', 'operation', 'by', 'rows', 'files', 'added', 'removed', '']

function formatCells(entry: HistoryEntry): string[] {
  return [
    String(entry.snapshotId),
    entry.time.replace('T', ' ').slice(0, 19),
    entry.operation ?? '',
    entry.engine ?? '',
    ...[entry.rows, entry.files, entry.addedFiles, entry.removedFiles].map(
      (count) => count?.toLocaleString('en-US') ?? '',
    ),
    [...(entry.state === 'ancestor' ? [] : [entry.state]), ...entry.refs.filter((name) => name !== 'main')].join(', '),
  ]
}

/** Aligns the columns itself: cli-table3 takes quadratic time, and a streaming table has thousands of snapshots. */
function describeHistory({ table, snapshots, paused }: History): MessageText {
  const rows = [HEADINGS, ...snapshots.map(formatCells)]
  const widths = HEADINGS.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column].length), 0))
  const lines = rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]))
      .join('  ')
      .trimEnd(),
  )
  const listing = snapshots.length > 0 ? lines.join('\n') : `${table} has no snapshots yet.`
  return joinTexts([listing, paused && describePause(table, paused)], '\n')
}

export function addHistoryCommand(program: Command): void {
  program
    .command('history')
    .description("list a table's snapshots, newest first")
    .argument(...TABLE_ARGUMENT)
    .action(async (table: string, _flags: object, command: Command) => {
      const { readHistory } = await import('../../actions/maintenance/history.js')
      await runAndPrint(command, (context) => readHistory(context, { table }), describeHistory)
    })
}
