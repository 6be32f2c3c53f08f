import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { compareDecimalText } from './decimal-text.js'
import { findGeometryColumn, isGeography, toGeometryLiteral } from './geometry-constructors.js'
import { TokenReader } from './tokenizer.js'
import type { ColumnReference, ComparisonOperator, Expression, SpatialRelation } from './tree.js'
import {
  assertOperandCount,
  type Operand,
  parseColumnReference,
  readOperand,
  toLiteral,
  toNumber,
  toText,
} from './value-grammar.js'

const OPERATORS_BY_SYMBOL = new Map<string, ComparisonOperator>([
  ['=', '='],
  ['==', '='],
  ['!=', '!='],
  ['<>', '!='],
  ['<', '<'],
  ['<=', '<='],
  ['>', '>'],
  ['>=', '>='],
])
const MIRRORED_OPERATORS = { '=': '=', '!=': '!=', '<': '>', '<=': '>=', '>': '<', '>=': '<=' } as const

/** By function, its relation if the column is its first argument, and if it is its second. */
const RELATIONS: Record<string, SpatialRelation['relation'][] | undefined> = {
  ST_INTERSECTS: ['intersects', 'intersects'],
  ST_CONTAINS: ['contains', 'within'],
  ST_WITHIN: ['within', 'contains'],
}

const negateIf = (isNegated: boolean, operand: Expression): Expression =>
  isNegated ? { kind: 'not', operand } : operand

/** Returns the column that `operand` names. Throws if it is a constant or a call. */
function toColumn(reader: TokenReader, operand: Operand): ColumnReference {
  if (operand.form === 'word') return operand.column ?? parseColumnReference(operand.text)
  const fix = operand.form === 'call' ? 'geoberg does not evaluate this function.' : undefined
  throw reader.createExpectedError('a column', operand.token, fix)
}

function buildComparison(reader: TokenReader, left: Operand, operator: ComparisonOperator, right: Operand): Expression {
  if (left.form === 'number' && right.form === 'number') {
    // Programs that build a filter from parts start it with `1 = 1`.
    const sign = compareDecimalText(left.text, right.text)
    const results = {
      '=': sign === 0,
      '!=': sign !== 0,
      '<': sign < 0,
      '<=': sign <= 0,
      '>': sign > 0,
      '>=': sign >= 0,
    }
    if (!Number.isNaN(sign)) return { kind: 'constant', value: results[operator] }
  }
  const isName = (operand: Operand): boolean => operand.form === 'word' && operand.column !== undefined
  if (left.form !== 'call' && !isName(left) && isName(right))
    return buildComparison(reader, right, MIRRORED_OPERATORS[operator], left)
  return { kind: 'comparison', column: toColumn(reader, left), operator, value: toLiteral(reader, right) }
}

/** Reads the constant of `left IS NOT DISTINCT FROM constant`, which is false where `=` is null. */
function readNullSafeEquality(reader: TokenReader, left: Operand): Expression {
  const isNull: Expression = { kind: 'isNull', column: toColumn(reader, left) }
  const right = readOperand(reader)
  if (right.form === 'null') return isNull
  if (right.form === 'word') throw reader.createExpectedError('a number or text in single quotes', right.token)
  return { kind: 'and', operands: [buildComparison(reader, left, '=', right), negateIf(true, isNull)] }
}

/** Reads what follows `left IS`. */
function readIsTest(reader: TokenReader, left: Operand): Expression {
  const isNegated = reader.acceptToken('NOT')
  if (reader.acceptToken('DISTINCT')) {
    reader.expectTokens('FROM')
    return negateIf(!isNegated, readNullSafeEquality(reader, left))
  }
  if (!['NULL', 'TRUE', 'FALSE'].some((keyword) => reader.isAt(keyword)))
    throw reader.createExpectedError('NULL, TRUE, FALSE or DISTINCT FROM')
  return negateIf(isNegated, readNullSafeEquality(reader, left))
}

function readLike(reader: TokenReader, left: Operand): Expression {
  const ignoresCase = reader.isAt('ILIKE')
  reader.readToken()
  const pattern = toText(reader, readOperand(reader, 'a pattern'))
  const like = { kind: 'like', column: toColumn(reader, left), pattern, ignoresCase } as const
  if (!reader.acceptToken('ESCAPE')) return like
  const operand = readOperand(reader)
  const escapeCharacter = toText(reader, operand)
  if ([...escapeCharacter].length !== 1) throw reader.createExpectedError('one character', operand.token)
  return { ...like, escape: escapeCharacter }
}

/** Reads IN, BETWEEN or LIKE after `left`, or returns undefined if none follows. */
function readNegatableTest(reader: TokenReader, left: Operand): Expression | undefined {
  if (reader.isAt('LIKE') || reader.isAt('ILIKE')) return readLike(reader, left)
  if (reader.acceptToken('IN')) {
    const column = toColumn(reader, left)
    const values = reader.readParenthesized(() => reader.readList(() => toLiteral(reader, readOperand(reader))))
    return { kind: 'in', column, values }
  }
  if (!reader.acceptToken('BETWEEN')) return undefined
  const lower = buildComparison(reader, left, '>=', readOperand(reader))
  reader.expectTokens('AND')
  return { kind: 'and', operands: [lower, buildComparison(reader, left, '<=', readOperand(reader))] }
}

function toBoolean(reader: TokenReader, operand: Operand): boolean {
  if (operand.form !== 'boolean') throw reader.createExpectedError('TRUE or FALSE', operand.token)
  return operand.text.toLowerCase() === 'true'
}

function buildSpatialTest(reader: TokenReader, call: Extract<Operand, { form: 'call' }>): Expression {
  const { name, operands, token } = call
  const relations = RELATIONS[name]
  if (!relations && name !== 'ST_DWITHIN') {
    const fix = 'The functions that test rows are ST_Intersects, ST_Contains, ST_Within and ST_DWithin.'
    throw reader.createExpectedError('a column or a spatial predicate', token, fix)
  }
  assertOperandCount(reader, call, relations ? 2 : 3, relations ? 2 : 4)
  const geometries = operands.slice(0, 2)
  const columns = geometries.map(findGeometryColumn)
  const columnIndex = columns[0] ? 0 : 1
  const column = columns[columnIndex]
  if (columns[1 - columnIndex]) throw reader.createExpectedError('a geometry constructor', operands[1].token)
  const shape = toGeometryLiteral(reader, operands[1 - columnIndex])
  if (!column) throw reader.createExpectedError('a geometry column', operands[1].token)
  if (relations) return { kind: 'spatial', relation: relations[columnIndex], column, shape }
  const distance = toNumber(reader, operands[2])
  if (distance < 0) throw reader.createExpectedError('a distance of 0 or more', operands[2].token)
  const isGeodesic = (operands.length === 4 && toBoolean(reader, operands[3])) || geometries.some(isGeography)
  return { kind: 'dwithin', column, shape, distance, isGeodesic }
}

function readPredicate(reader: TokenReader): Expression {
  const left = readOperand(reader, 'a column')
  if (left.form === 'call') {
    const test = buildSpatialTest(reader, left)
    return reader.acceptToken('=') ? negateIf(!toBoolean(reader, readOperand(reader)), test) : test
  }
  const operator = OPERATORS_BY_SYMBOL.get(reader.current.text)
  if (operator) {
    reader.readToken()
    return buildComparison(reader, left, operator, readOperand(reader))
  }
  if (reader.acceptToken('<=>')) return readNullSafeEquality(reader, left)
  if (reader.acceptToken('IS')) return readIsTest(reader, left)
  const isNegated = reader.acceptToken('NOT')
  const test = readNegatableTest(reader, left)
  if (test) return negateIf(isNegated, test)
  if (isNegated) throw reader.createExpectedError('IN, BETWEEN or LIKE')
  if (left.form === 'null') return { kind: 'constant', value: null }
  if (left.form === 'boolean') return { kind: 'constant', value: toBoolean(reader, left) }
  return { kind: 'comparison', column: toColumn(reader, left), operator: '=', value: { form: 'boolean', text: 'true' } }
}

function readNegation(reader: TokenReader): Expression {
  if (reader.acceptToken('NOT')) return { kind: 'not', operand: reader.readNested(() => readNegation(reader)) }
  return reader.isAt('(') ? reader.readParenthesized(() => readDisjunction(reader)) : readPredicate(reader)
}

function readChain(reader: TokenReader, kind: 'and' | 'or', separator: string, read: () => Expression): Expression {
  const operands = [read()]
  while (reader.acceptToken(separator)) operands.push(read())
  return operands.length === 1 ? operands[0] : { kind, operands }
}

function readDisjunction(reader: TokenReader): Expression {
  return readChain(reader, 'or', 'OR', () => readChain(reader, 'and', 'AND', () => readNegation(reader)))
}

/** Reads a filter. Outside parentheses, a comma separates conditions that must all hold. */
export function readExpression(reader: TokenReader): Expression {
  return readChain(reader, 'and', ',', () => readDisjunction(reader))
}

/** Parses the value of a `where` option. Throws `RejectedError` with the position of the first syntax error. */
export function parseExpression(text: string): Expression {
  const excerpt = text.length > 200 ? `${text.slice(0, 200)}...` : text
  const reader = new TokenReader(
    text,
    (problem, { fix = `Write it like "country = 'US' and year >= 2020".` }) =>
      new RejectedError(
        'INVALID_FILTER',
        buildMessage`Cannot read ${referToOption('where')} "${excerpt}": ${problem}.`,
        {
          fix,
        },
      ),
    true,
  )
  const expression = readExpression(reader)
  if (reader.current.kind !== 'end') throw reader.createExpectedError('an operator, AND, OR or the end')
  return expression
}
