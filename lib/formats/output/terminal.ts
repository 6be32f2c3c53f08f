import Table from 'cli-table3'
import { asBuffer } from '../../common/bytes.js'
import { buildNesting } from '../../parquet/nesting.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { Encoding } from './encoding.js'
import { createCellWriter } from './json-fields.js'
import { ROW_SLOTS } from './slot-layout.js'
import { TextRows } from './text-rows.js'

const MAX_CELL_WIDTH = 40
const MIN_CELL_WIDTH = 10
/** The border and padding of a cell. */
const CELL_FRAME_WIDTH = 3
/** A longer result is drawn as several tables, so that it need not be held in memory. */
const PAGE_ROWS = 200

export interface TableOptions {
  /** Characters per line. Default: as many as the columns need. */
  width?: number
}

/** Escapes control characters in `text`, which could move the cursor or change the terminal's state. */
function escapeControlCharacters(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`)
}

function renderTable(head: string[], rows: string[][], width: number): string {
  const contentWidths = head.map((name, column) => Math.max(name.length, ...rows.map((row) => row[column].length), 1))
  const computeTableWidth = (maxCellWidth: number, count: number): number =>
    contentWidths.slice(0, count).reduce((sum, length) => sum + Math.min(length, maxCellWidth) + CELL_FRAME_WIDTH, 1)
  let visibleCount = head.length
  while (
    visibleCount > 1 &&
    computeTableWidth(2 * MIN_CELL_WIDTH, visibleCount) > width &&
    computeTableWidth(MIN_CELL_WIDTH, head.length) > width
  )
    visibleCount--
  let maxCellWidth = MAX_CELL_WIDTH
  while (maxCellWidth > MIN_CELL_WIDTH && computeTableWidth(maxCellWidth, visibleCount) > width) maxCellWidth--
  const table = new Table({
    head: head.slice(0, visibleCount),
    colWidths: contentWidths
      .slice(0, visibleCount)
      .map((length) => Math.min(length, maxCellWidth) + CELL_FRAME_WIDTH - 1),
    style: { head: [], border: [], compact: true },
  })
  table.push(...rows.map((row) => row.slice(0, visibleCount)))
  const hiddenNote =
    visibleCount < head.length ? `Columns that do not fit: ${head.slice(visibleCount).join(', ')}\n` : ''
  return `${table.toString()}\n${hiddenNote}`
}

async function* renderTables(stream: RowStream, width: number): AsyncGenerator<string> {
  const fields = buildNesting(stream.schema).children
  const head = fields.map(({ field }) => escapeControlCharacters(field.name))
  const rows = new TextRows(stream)
  const cells = fields.map((field) => createCellWriter(rows, field))
  const readCell = (ranges: Int32Array, row: number): string => {
    const bytes = asBuffer(rows.buffer.bytes.subarray(ranges[2 * row], ranges[2 * row + 1]))
    return escapeControlCharacters(bytes.toString('utf8', 0, 4 * (MAX_CELL_WIDTH + 1)))
  }
  const page: string[][] = []
  for await (const rowCount of rows.readBlocks()) {
    const columns = cells.map((cell) => cell.write(rowCount, ROW_SLOTS))
    for (let row = 0; row < rowCount; row++) {
      if (page.length === PAGE_ROWS) yield renderTable(head, page.splice(0), width)
      page.push(columns.map((ranges) => readCell(ranges, row)))
    }
  }
  yield renderTable(head, page, width)
}

/** Returns the encoding of `stream` as a table for a terminal. Long values are truncated. */
export function createTerminalEncoding(
  stream: RowStream,
  { width = Number.POSITIVE_INFINITY }: TableOptions = {},
): Encoding {
  return {
    async *encodeParts() {
      for await (const table of renderTables(stream, width)) yield { buffers: [new TextEncoder().encode(table)] }
    },
    async *writeFile(parts) {
      for await (const { buffers } of parts) yield* buffers
    },
  }
}
