import { RejectedError } from '../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../common/message.js'
import { isBlank } from '../geometry/blank.js'
import { compareScalars, encodeUpperBound } from '../iceberg/bounds.js'
import { requireTransform } from '../iceberg/transforms.js'
import type { DirectValues } from '../parquet/column.js'
import { encodeScalars } from '../parquet/scalars.js'
import { decodeText } from '../parquet/thrift.js'
import { parseScalar } from '../types/parse-scalar.js'
import type { Scalar } from '../types/type.js'
import {
  ANY_ORDERING,
  combineFilters,
  EQUAL,
  type Filter,
  GREATER,
  LESS,
  listPredicates,
  type SpatialPredicate,
  type Term,
} from './bound-tree.js'
import { compareDecimalText, isDecimalText } from './decimal-text.js'
import { compileLike } from './like.js'
import { locateLiteral, type Operand } from './literals.js'
import { unifyTerms } from './terms.js'
import type {
  ColumnReference,
  ComparisonOperator,
  DistanceTest,
  Expression,
  Like,
  Literal,
  SpatialRelation,
} from './tree.js'

/** Resolves the names and shapes of an expression for one table. */
export interface Scope {
  /** Returns the term that `column` names. Throws if there is none. */
  requireTerm(column: ColumnReference): Term
  findTerm(column: ColumnReference): Term | undefined
  isPartitionTerm(term: Term): boolean
  /** Returns whether `term` is a geometry column of text or bytes, in which a blank value is read as null. */
  mayBeBlank(term: Term): boolean
  bindSpatial(predicate: SpatialRelation | DistanceTest): Promise<SpatialPredicate>
}

const ORDERINGS: Record<ComparisonOperator, number> = {
  '=': EQUAL,
  '!=': LESS | GREATER,
  '<': LESS,
  '<=': LESS | EQUAL,
  '>': GREATER,
  '>=': GREATER | EQUAL,
}

/** The transforms whose values Iceberg counts from 1970, but which a filter writes as calendar dates. */
const TIME_TRANSFORMS: Record<string, { example: string; toStartTime(text: string): string }> = {
  year: { example: 'a year like 2024', toStartTime: (text) => `${text}-01-01` },
  month: { example: 'a month like 2024-05', toStartTime: (text) => `${text}-01` },
  hour: { example: 'an hour like 2024-05-31-23', toStartTime: (text) => `${text.slice(0, 10)}T${text.slice(11)}:00` },
}

function createFilterError({ name }: Term, problem: string, fix?: MessageText): RejectedError {
  return new RejectedError('INVALID_FILTER', buildMessage`${referToOption('where')} ${problem}.`, { column: name, fix })
}

function assertComparable(term: Term): void {
  const { kind } = term.type
  if (kind === 'geometry' || kind === 'geography') {
    throw createFilterError(term, `compares ${term.name}, which is a ${kind}`, 'Use a function such as ST_Intersects.')
  }
  if (kind === 'list') {
    throw createFilterError(
      term,
      `compares ${term.name}, which has a list of values in each row, expected one value`,
      'A filter cannot test the elements of a list, or their fields. Select them and filter the output, or use an SQL engine.',
    )
  }
  if (kind === 'struct' || kind === 'map')
    throw createFilterError(
      term,
      `compares ${term.name}, which is a ${kind}`,
      `Name one value, as in ${term.name}.name.`,
    )
}

function parseOperand(term: Term, text: string): Operand {
  const { source } = term
  const period = source && TIME_TRANSFORMS[source.transform]
  const start = period && parseScalar(source.leaf.type, period.toStartTime(text))
  if (source && start !== undefined)
    return { value: requireTransform(source.transform, source.leaf.type).apply(start) as Scalar, offset: 0 }
  const operand = period ? undefined : locateLiteral(term.type, text)
  if (operand) return operand
  const expected = period?.example ?? `a valid ${term.type.kind}`
  const isHex = term.type.kind === 'binary' || term.type.kind === 'fixed'
  const problem = `compares ${term.name} with "${text}", which is not ${expected}`
  throw createFilterError(term, problem, isHex ? 'Write bytes in hex.' : undefined)
}

function encodeOperands({ storedType }: Term, operands: Scalar[]): DirectValues {
  // A literal need not have the length of a fixed type.
  const isFixed = storedType.type.kind === 'fixed'
  return encodeScalars(operands, isFixed ? { ...storedType, physical: 'BYTE_ARRAY' } : storedType)
}

function createRange(term: Term, orderings: number, { value, offset }: Operand): Filter {
  // No value equals an inexact literal, and `value` itself is on one side of it.
  const matchesValue = orderings & (offset > 0 ? LESS : offset < 0 ? GREATER : EQUAL)
  const exactOrderings = (orderings & ~EQUAL) | (matchesValue ? EQUAL : 0)
  if (exactOrderings === 0) return false
  if (exactOrderings === ANY_ORDERING) return { kind: 'null', term, isNegated: true }
  return { kind: 'range', term, orderings: exactOrderings, operand: value, stored: encodeOperands(term, [value]) }
}

/** Returns whether `literal` is an unquoted number that is compared with text, such as the Hive key of `month=9`. */
function isNumberForText(term: Term, { form, text }: Literal): boolean {
  return term.type.kind === 'string' && form === 'number' && isDecimalText(text)
}

/** Compares text with `number` by its numeric value. Other text equals no number, and has no order relative to one. */
function bindNumericText(term: Term, orderings: number, number: string): Filter {
  const isOrdered = Boolean(orderings & LESS) !== Boolean(orderings & GREATER)
  const matches = (text: string): boolean | undefined => {
    const sign = compareDecimalText(text, number)
    if (isOrdered && Number.isNaN(sign)) return undefined
    return (orderings & (sign === 0 ? EQUAL : sign < 0 ? LESS : GREATER)) !== 0
  }
  const createError = (text: string): Error => {
    const quoted = `'${text.slice(0, 200).replaceAll("'", "''")}'`
    return createFilterError(
      term,
      `compares ${term.name} with the number ${number}, but its value ${quoted} is not a number`,
      `Write '${number}' in quotes to compare as text, or add "and ${term.name} != ${quoted}".`,
    )
  }
  const definition = { kind: 'number', orderings, number } as const
  return { kind: 'text', term, isNegated: false, definition, matches, createError: isOrdered ? createError : undefined }
}

/** Returns the column that `literal` names, or undefined if it is a value. */
function findOtherTerm(scope: Scope, term: Term, { column, text, isName }: Literal): Term | undefined {
  if (column && isName) return scope.requireTerm(column)
  const other = column && scope.findTerm(column)
  if (!other || !scope.isPartitionTerm(term) || term.type.kind !== 'string') return other
  // Partition values are commonly written without quotes, as in `country = ID`.
  if (!other.source || other.source.leaf.path.join('.') !== text) return undefined
  throw createFilterError(
    term,
    `compares ${term.name} with ${text}, which may be a value or the column ${text}`,
    `Write '${text}' for the value, or put ${text} on the left for the column.`,
  )
}

function bindComparison(scope: Scope, term: Term, orderings: number, literal: Literal): Filter {
  if (literal.form === 'null' || term.type.kind === 'null') return false
  if (isNumberForText(term, literal)) return bindNumericText(term, orderings, literal.text)
  const other = findOtherTerm(scope, term, literal)
  if (!other) return createRange(term, orderings, parseOperand(term, literal.text))
  const terms = unifyTerms([term, other])
  if (terms) return { kind: 'pair', terms, orderings }
  throw createFilterError(
    term,
    `compares the ${term.type.kind} ${term.name} with the ${other.type.kind} column ${other.name}`,
    `For a value, write '${literal.text}' in single quotes.`,
  )
}

function bindInList(scope: Scope, term: Term, literals: Literal[], isNegated: boolean): Filter {
  const filters: Filter[] = []
  const members: Scalar[] = []
  for (const literal of literals) {
    const filter = bindComparison(scope, term, isNegated ? LESS | GREATER : EQUAL, literal)
    if (typeof filter !== 'boolean' && filter.kind === 'range') members.push(filter.operand)
    else filters.push(filter)
  }
  members.sort(compareScalars)
  if (members.length > 0)
    filters.unshift({ kind: 'set', term, isNegated, members, stored: encodeOperands(term, members) })
  return combineFilters(isNegated ? 'and' : 'or', filters)
}

/** Binds `like` together with the range of text that has its prefix, which bounds can rule out. */
function bindLike(term: Term, like: Like, isNegated: boolean): Filter {
  if (term.type.kind !== 'string')
    throw createFilterError(term, `applies LIKE to ${term.name}, which has the type ${term.type.kind}, expected string`)
  const { prefix, matches } = compileLike(like)
  const filters: Filter[] = []
  const addRange = (orderings: number, value: string): void => {
    filters.push(createRange(term, isNegated ? orderings ^ ANY_ORDERING : orderings, { value, offset: 0 }))
  }
  if (prefix !== '') addRange(GREATER | EQUAL, prefix)
  const successor = encodeUpperBound(term.type, `${prefix} `, [...prefix].length)
  if (successor) addRange(LESS, decodeText(successor))
  return combineFilters(isNegated ? 'or' : 'and', [
    ...filters,
    { kind: 'text', term, isNegated, definition: like, matches },
  ])
}

function bindNullTest(scope: Scope, term: Term, isNegated: boolean): Filter {
  const nullTest: Filter = { kind: 'null', term, isNegated }
  if (!scope.mayBeBlank(term)) return nullTest
  const matches = (text: string): boolean => isBlank(Buffer.from(text), 0, Buffer.byteLength(text))
  const blankTest: Filter = { kind: 'text', term, isNegated, definition: { kind: 'blank' }, matches }
  return combineFilters(isNegated ? 'and' : 'or', [nullTest, blankTest])
}

/** Returns whether evaluating `filter` can throw for a value. */
export function canFail(filter: Filter): boolean {
  return listPredicates(filter).some((predicate) => predicate.kind === 'text' && predicate.createError)
}

/** Returns the filter that selects the rows for which `expression` is true or, if `isNegated`, false. */
export async function bindExpression(scope: Scope, expression: Expression, isNegated = false): Promise<Filter> {
  switch (expression.kind) {
    case 'constant':
      return expression.value === !isNegated
    case 'not':
      return bindExpression(scope, expression.operand, !isNegated)
    case 'and':
    case 'or': {
      const operands: Filter[] = []
      for (const operand of expression.operands) operands.push(await bindExpression(scope, operand, isNegated))
      // An operand that can fail comes last, so that the others can exclude the values that it fails for.
      operands.sort((a, b) => Number(canFail(a)) - Number(canFail(b)))
      return combineFilters((expression.kind === 'and') === isNegated ? 'or' : 'and', operands)
    }
    case 'spatial':
    case 'dwithin':
      return { ...(await scope.bindSpatial(expression)), isNegated }
  }
  const term = scope.requireTerm(expression.column)
  if (expression.kind === 'isNull') return bindNullTest(scope, term, isNegated)
  assertComparable(term)
  if (expression.kind === 'like') return bindLike(term, expression, isNegated)
  if (expression.kind === 'in') return bindInList(scope, term, expression.values, isNegated)
  const orderings = ORDERINGS[expression.operator]
  return bindComparison(scope, term, isNegated ? orderings ^ ANY_ORDERING : orderings, expression.value)
}
