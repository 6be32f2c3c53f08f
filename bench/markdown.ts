import { MiB } from '../lib/common/units.js'

export function computeMedian(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

export const formatSeconds = (value: number): string => `${value.toFixed(2)} s`
export const formatMilliseconds = (value: number): string => `${(value * 1000).toFixed(1)} ms`
export const formatMebibytes = (bytes: number): string => `${(bytes / MiB).toFixed(0)} MiB`
export const formatRatio = (ratio: number): string => `${ratio.toFixed(2)}x`

/** Returns `figure`, marked unless `isTargetMet`. */
export const markIfMissed = (figure: string, isTargetMet: boolean): string =>
  isTargetMet ? figure : `${figure} (missed)`
export const formatRatioAtLeast = (ratio: number, target: number): string =>
  markIfMissed(formatRatio(ratio), ratio >= target)
export const formatRatioAtMost = (ratio: number, target: number): string =>
  markIfMissed(formatRatio(ratio), ratio <= target)

export type Row = Record<string, string | number>

/** Prints a heading, a note and a table whose columns are the rows' keys. */
export function printTable(title: string, note: string, rows: Row[]): void {
  if (rows.length === 0) return
  const columns = [...new Set(rows.flatMap(Object.keys))]
  const formatLine = (cells: (string | number)[]): string =>
    `| ${cells.map((cell) => cell.toLocaleString('en-US')).join(' | ')} |`
  const body = rows.map((row) => formatLine(columns.map((column) => row[column] ?? '-')))
  const rule = formatLine(columns.map((_, index) => (index === 0 ? '---' : '--:')))
  console.log([`## ${title}`, '', note, '', formatLine(columns), rule, ...body, ''].join('\n'))
}
