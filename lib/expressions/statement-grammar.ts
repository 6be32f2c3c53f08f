import { RejectedError } from '../common/errors.js'
import { formatCount } from '../common/units.js'
import { GEOMETRY_CHOICES } from '../types/type.js'
import { readExpression } from './grammar.js'
import type { InsertValue, Statement } from './statement-tree.js'
import { assertDistinctNames, toIndexOptions, toInsertValue } from './statement-values.js'
import { removeQuotes, type Token, TokenReader } from './tokenizer.js'
import type { ColumnReference } from './tree.js'
import { parseColumnReference, readOperand, toText } from './value-grammar.js'

type Position = Pick<Statement, 'getLine'>

const NOT_AN_ENGINE = 'For expressions, joins, grouping or ordering, use an SQL engine.'

function readName(reader: TokenReader, expected: string): ColumnReference & { token: Token } {
  const token = reader.current
  if (token.kind !== 'word') throw reader.createExpectedError(expected)
  reader.readToken()
  return { ...parseColumnReference(token.text), token }
}

function readColumnName(reader: TokenReader): { name: string; token: Token } {
  const { segments, token } = readName(reader, 'a column')
  return { name: segments.join('.'), token }
}

function readTableName(reader: TokenReader): string[] {
  const expected = 'a table name such as db.table'
  const { segments, token } = readName(reader, expected)
  const parts = segments.flatMap((segment) => segment.split('.'))
  if (parts.length < 2 || /^\.|\.\.|\.$/.test(token.text)) throw reader.createExpectedError(expected, token)
  return parts
}

function readWholeNumber(reader: TokenReader, min: number): number {
  const { text } = reader.current
  if (!/^\d+$/.test(text) || Number(text) < min) throw reader.createExpectedError(`a whole number of ${min} or more`)
  return Number(reader.readToken().text)
}

function readAlterTable(reader: TokenReader, position: Position): Statement {
  reader.expectTokens('TABLE')
  const table = readTableName(reader)
  reader.expectTokens('SET', 'GEOMETRY', 'FIELDS')
  const fields = reader.readList(() => {
    const column = readColumnName(reader)
    reader.expectTokens('AS')
    const operand = readOperand(reader)
    const text = toText(reader, operand).toLowerCase()
    const encoding = GEOMETRY_CHOICES.find((choice) => choice === text)
    if (encoding) return { ...column, encoding }
    throw reader.createExpectedError(`one of '${GEOMETRY_CHOICES.join("', '")}'`, operand.token)
  })
  assertDistinctNames(reader, fields)
  const geometry = Object.fromEntries(fields.map(({ name, encoding }) => [name, encoding]))
  return { ...position, kind: 'setGeometry', table, geometry }
}

function readCreateIndex(reader: TokenReader, position: Position): Statement {
  reader.expectTokens('SPATIAL', 'INDEX', 'FOR')
  const table = readTableName(reader)
  reader.expectTokens('USING', 'HILBERT', '(')
  const column = readColumnName(reader).name
  if (reader.acceptToken(',')) readWholeNumber(reader, 1)
  reader.expectTokens(')')
  const where = reader.acceptToken('WHERE') ? reader.captureText(() => readExpression(reader)) : undefined
  const options = reader.acceptToken('OPTIONS')
    ? toIndexOptions(reader, readOperand(reader))
    : { options: {}, ignoredOptions: [] }
  return { ...position, kind: 'createIndex', table, column, where, ...options }
}

function readInsert(reader: TokenReader, position: Position): Statement {
  reader.expectTokens('INTO')
  reader.acceptToken('TABLE')
  const table = readTableName(reader)
  const columns = reader.isAt('(')
    ? reader.readParenthesized(() => reader.readList(() => readColumnName(reader)))
    : undefined
  assertDistinctNames(reader, columns ?? [])
  reader.expectTokens('VALUES')
  let valueCount = columns?.length
  const rows = reader.readList((): InsertValue[] => {
    const token = reader.current
    const row = reader.readParenthesized(() => reader.readList(() => toInsertValue(reader, readOperand(reader))))
    valueCount ??= row.length
    if (row.length === valueCount) return row
    throw reader.createErrorAt(
      token,
      (rowPosition) => `the row at ${rowPosition} has ${formatCount(row.length, 'value')}, expected ${valueCount}`,
    )
  })
  return { ...position, kind: 'insert', table, columns: columns?.map(({ name }) => name), rows }
}

/** Reads what SELECT selects: paths, undefined for `*`, or `count`. */
function readSelectList(reader: TokenReader): string[] | 'count' | undefined {
  if (reader.acceptToken('*')) return undefined
  if (reader.isAt('COUNT') && reader.peekToken().text === '(') {
    reader.expectTokens('COUNT', '(')
    if (!reader.acceptToken('1')) reader.expectTokens('*')
    reader.expectTokens(')')
    return 'count'
  }
  return reader.readList(() => {
    if (reader.isAt('FROM') || reader.isAt('DISTINCT') || reader.peekToken().text === '(')
      throw reader.createExpectedError('a column', reader.current, NOT_AN_ENGINE)
    const { path, segments } = readName(reader, 'a column')
    // The result's column is named as the path is written, so it gets no quotes that it does not need.
    return segments.length === 1 && !/[."[]/.test(segments[0]) ? segments[0] : path
  })
}

function readSelect(reader: TokenReader, position: Position): Statement {
  const columns = readSelectList(reader)
  if (!reader.acceptToken('FROM')) throw reader.createExpectedError('FROM', reader.current, NOT_AN_ENGINE)
  const table = reader.current.kind === 'string' ? [removeQuotes(reader.readToken().text)] : readTableName(reader)
  const where = reader.acceptToken('WHERE') ? readExpression(reader) : undefined
  // A count is one row, so its limit does not limit the rows that are counted.
  const limit = reader.acceptToken('LIMIT') ? readWholeNumber(reader, columns === 'count' ? 1 : 0) : undefined
  return columns === 'count'
    ? { ...position, kind: 'count', table, where }
    : { ...position, kind: 'select', table, columns, where, limit }
}

function readStatement(reader: TokenReader): Statement {
  const { offset } = reader.current
  const position = { getLine: () => reader.getPosition(offset).line }
  if (reader.acceptToken('SELECT')) return readSelect(reader, position)
  if (reader.acceptToken('INSERT')) return readInsert(reader, position)
  if (reader.acceptToken('ALTER')) return readAlterTable(reader, position)
  if (reader.acceptToken('CREATE')) return readCreateIndex(reader, position)
  throw reader.createExpectedError('SELECT, INSERT, ALTER TABLE or CREATE SPATIAL INDEX')
}

/** Parses one or more statements that are separated by `;`. Throws `RejectedError` with the position of an error. */
export function parseStatements(sql: string): Statement[] {
  const reader = new TokenReader(
    sql,
    (problem, details) => new RejectedError('INVALID_STATEMENT', `Cannot read the SQL: ${problem}.`, details),
  )
  const statements: Statement[] = []
  while (reader.current.kind !== 'end' || statements.length === 0) {
    if (reader.acceptToken(';')) continue
    const statement = readStatement(reader)
    statements.push(statement)
    if (reader.current.kind === 'end' || reader.isAt(';')) continue
    const fix = statement.kind === 'select' || statement.kind === 'count' ? NOT_AN_ENGINE : undefined
    throw reader.createExpectedError('the end of the statement or ";"', reader.current, fix)
  }
  return statements
}
