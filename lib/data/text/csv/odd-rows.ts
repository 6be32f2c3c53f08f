import { NULL_SPELLINGS } from '../cell-values.js'
import type { CsvRecords } from './csv-records.js'

const NUMBER = /^-?[\d.,]+$/
const TOTAL_LABEL = /^(?:grand |sub)?(?:totals?|sum):?$/i
const COMPARED_ROW_COUNT = 100

/** Returns whether `row` has an empty field, and text in a column in which all of `others` have numbers. */
function hasTextAmongNumbers(row: string[], others: string[][]): boolean {
  const isText = (field: string): boolean => !/\d|^$|^nan$/i.test(field) && !NULL_SPELLINGS.has(field)
  const isNumeric = (index: number): boolean => others.every((other) => NUMBER.test(other[index]?.trim() ?? ''))
  return others.length > 1 && row.includes('') && row.some((field, index) => isText(field.trim()) && isNumeric(index))
}

/** Returns whether the first of `rows` looks like units or a second header. */
export function startsWithUnits(records: CsvRecords, rows: number[]): boolean {
  const [first, ...others] = rows.slice(0, COMPARED_ROW_COUNT).map((row) => records.listFields(row))
  return hasTextAmongNumbers(first, others)
}

/** Returns whether the last of `rows` looks like totals or a note. */
export function endsWithTotals(records: CsvRecords, rows: number[]): boolean {
  const others = rows.slice(-COMPARED_ROW_COUNT).map((row) => records.listFields(row))
  const last = others.pop() as string[]
  const label = last.find((field) => field !== '') ?? ''
  return TOTAL_LABEL.test(label.trim()) || hasTextAmongNumbers(last, others)
}
