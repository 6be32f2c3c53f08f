import { getErrorMessage } from '../../common/errors.js'
import type { Value } from '../../parquet/assemble.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import { shredRows } from '../../parquet/shred.js'
import { formatType } from '../../types/glue-printer.js'
import { type Field, getChildFields } from '../../types/type.js'
import { createCellParser } from './cell-values.js'
import { getCellText } from './cells.js'
import { decodePrimitive } from './decode-cells.js'
import { createNestedConverter } from './nested-values.js'
import { createRecordError } from './record-error.js'
import { fromByteString, type ParsedSplit } from './text-format.js'

const MAX_QUOTED_LENGTH = 60

/**
 * Decodes the top-level field at `fieldIndex` into one column for each of its `leaves`. Throws `RejectedError` with the
 * line of a value that is not of the field's type.
 */
export function decodeField(split: ParsedSplit, fieldIndex: number, leaves: Leaf[], location: string): Column[] {
  const field: Field = leaves[0].fieldPath[0]
  const cells = split.getCells(fieldIndex, field.type)
  const reject = (row: number, detail = ''): never => {
    const value = JSON.stringify(fromByteString((getCellText(cells, row) as string).slice(0, MAX_QUOTED_LENGTH)))
    const problem = `column ${field.name} is ${value}, which is not a valid ${formatType(field.type)}${detail}`
    throw createRecordError(location, split.getLine(row), problem, {
      code: 'INVALID_VALUE',
      column: field.name,
      fix: "Correct the value, or the column's type or skip.header.line.count in Glue.",
    })
  }
  if (getChildFields(field.type).length === 0)
    return [decodePrimitive(cells, leaves[0], createCellParser(field.type), reject)]
  const convert = createNestedConverter(field.type)
  const convertCell = (row: number): Value => {
    const cell = getCellText(cells, row)
    try {
      return cell === null ? null : convert(split.parseNested(cell, field.type))
    } catch (error) {
      return reject(row, `: ${getErrorMessage(error)}`)
    }
  }
  const rows = Array.from(cells.starts, (_, row) => ({ [field.name]: convertCell(row) }))
  return shredRows({ kind: 'struct', fields: [field] }, rows)
}
