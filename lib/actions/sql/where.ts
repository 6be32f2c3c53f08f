import type { Table } from '../../catalog/catalog.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import {
  EQUAL,
  type Filter,
  GREATER,
  LESS,
  listSpatialPredicates,
  type RangePredicate,
  type SpatialDefinition,
  type SpatialPredicate,
  type Term,
  type TextPredicate,
} from '../../expressions/bound-tree.js'
import type { Like } from '../../expressions/tree.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { parseScalar } from '../../types/parse-scalar.js'
import { getChildFields, type StructType, type Type } from '../../types/type.js'
import { DIALECTS, formatDouble, type SqlEngine } from './dialects.js'
import { buildGeometryValue, buildSpatialTest } from './geometry-expressions.js'
import { formatLiteral } from './literals.js'
import type { SqlColumn } from './sql-column.js'
import { createSqlWindow, type SqlWindow } from './sql-window.js'

/** The table and engine that a filter is printed for. */
interface FilterContext {
  engine: SqlEngine
  schema: StructType
  /** The columns of the filter's spatial predicates, by field id. */
  columns: Map<number, SqlColumn>
}

const OPERATORS: Record<number, string> = {
  [EQUAL]: '=',
  [LESS | GREATER]: '<>',
  [LESS]: '<',
  [LESS | EQUAL]: '<=',
  [GREATER]: '>',
  [GREATER | EQUAL]: '>=',
}

const RELATION_FUNCTIONS = { intersects: 'ST_Intersects', contains: 'ST_Contains', within: 'ST_Within' }

/** The type in which text is compared with a number. A double would round long ids. */
const NUMERIC_TEXT_TYPE = 'DECIMAL(38, 12)'

function createUnsupportedError(column: string, problem: string, fix: string): RejectedError {
  return new RejectedError('UNSUPPORTED_FEATURE', buildMessage`${referToOption('where')} ${problem}.`, {
    column,
    fix: buildMessage`${fix}, or use ${referToJob('query')}.`,
  })
}

function formatTerm({ engine, schema }: FilterContext, { name, path, source }: Term): string {
  if (source && source.transform !== 'identity') {
    throw createUnsupportedError(
      name,
      `names the partition field ${name}, which engines hide`,
      'Test its source column',
    )
  }
  const dialect = DIALECTS[engine]
  let expression = ''
  let type: Type = schema
  for (const step of path) {
    const children = getChildFields(type)
    if ('field' in step) {
      expression += (expression && '.') + dialect.quoteIdentifier(step.field)
      type = children.find((child) => child.name === step.field)?.type as Type
    } else {
      const [key, value] = children
      const scalar = parseScalar(key.type, step.key)
      expression = dialect.lookUpKey(
        expression,
        scalar === undefined ? 'NULL' : formatLiteral(engine, scalar, key.type),
      )
      type = value.type
    }
  }
  return expression
}

/** Prints `predicate` such that NaN equals itself and is greater than any number, as it is in `query`. */
function formatRange(context: FilterContext, { term, orderings, operand }: RangePredicate): string {
  const name = formatTerm(context, term)
  const comparison = `${name} ${OPERATORS[orderings]} ${formatLiteral(context.engine, operand, term.type)}`
  const { isNan } = DIALECTS[context.engine]
  if (term.type.kind !== 'float' || !isNan) return comparison
  if (Number.isNaN(operand))
    return `CASE ${isNan(name)} WHEN true THEN ${Boolean(orderings & EQUAL)} WHEN false THEN ${Boolean(orderings & LESS)} END`
  return orderings & GREATER ? `(${comparison} OR ${isNan(name)})` : comparison
}

/** Prints `like` with `!` as its escape character, since engines differ in what may follow one, and in their default. */
function formatLike(
  { engine }: FilterContext,
  name: string,
  { pattern, escape: escapeCharacter, ignoresCase }: Like,
): string {
  let normalized = ''
  let isEscaped = false
  for (const character of pattern) {
    const startsEscape: boolean = !isEscaped && character === escapeCharacter
    if (!startsEscape) normalized += (isEscaped ? '%_!' : '!').includes(character) ? `!${character}` : character
    isEscaped = startsEscape
  }
  const literal = DIALECTS[engine].quoteString(normalized)
  const test = ignoresCase ? `lower(${name}) LIKE lower(${literal})` : `${name} LIKE ${literal}`
  return /[!\\]/.test(normalized) ? `${test} ESCAPE '!'` : test
}

/** Prints the test of whether the geometry `name`, stored as `type`, is blank. An engine that parses it has none. */
function formatBlankTest({ engine }: FilterContext, name: string, type: Type): string {
  const { parsing } = DIALECTS[engine]
  if (!parsing) return 'false'
  return type.kind === 'string'
    ? parsing.matchRegex(name, '^\\s*$')
    : parsing.matchRegex(parsing.getWkbHeader(name), '(?i)^(0[9A-D]|20)*$')
}

function formatText(context: FilterContext, { term, definition, isNegated, createError }: TextPredicate): string {
  const name = formatTerm(context, term)
  if (definition.kind === 'like') return `${isNegated ? 'NOT ' : ''}${formatLike(context, name, definition)}`
  if (definition.kind === 'blank') return `${isNegated ? 'NOT ' : ''}${formatBlankTest(context, name, term.type)}`
  const { orderings } = definition
  const number = `CAST(${DIALECTS[context.engine].quoteString(definition.number)} AS ${NUMERIC_TEXT_TYPE})`
  // Text that is no number has no order relative to one, and so fails the query, but it does differ from one.
  const value = `${createError ? 'CAST' : 'TRY_CAST'}(${name} AS ${NUMERIC_TEXT_TYPE})`
  if (orderings === (LESS | GREATER)) return `COALESCE(${value} <> ${number}, ${name} IS NOT NULL)`
  return `${value} ${OPERATORS[orderings]} ${number}`
}

/** Returns the window outside which no value satisfies `predicate`, negation aside, or undefined if none does. */
function getPredicateWindow(engine: SqlEngine, predicate: SpatialPredicate): SqlWindow | undefined {
  const definition = predicate.definition as SpatialDefinition
  if (definition.parts.length === 0) return undefined
  const mayOverlap = definition.relation === 'intersects'
  const margin = definition.relation === 'dwithin' ? definition.distance : 0
  return createSqlWindow(DIALECTS[engine], definition.parts, { margin, mayOverlap })
}

function formatSpatial({ engine, columns }: FilterContext, predicate: SpatialPredicate): string {
  const { column, isNegated } = predicate
  const definition = predicate.definition as SpatialDefinition
  if (definition.relation === 'dwithin' && definition.isGeodesic) {
    throw createUnsupportedError(
      column.name,
      'has a distance on the sphere, which not every engine computes',
      'Give it in degrees',
    )
  }
  const dialect = DIALECTS[engine]
  const sqlColumn = columns.get(column.fieldId) as SqlColumn
  const window = getPredicateWindow(engine, predicate)
  if (!window) return isNegated ? `${buildGeometryValue(dialect, sqlColumn)} IS NOT NULL` : 'false'
  // The distance to an empty geometry is null in some engines, and 0 in others.
  const testGeometry = (geometry: string): string =>
    definition.relation === 'dwithin'
      ? `(NOT ST_IsEmpty(${geometry}) AND ST_Distance(${geometry}, ${window.geometry}) <= ${formatDouble(definition.distance)})`
      : `${RELATION_FUNCTIONS[definition.relation]}(${geometry}, ${window.geometry})`
  return buildSpatialTest(dialect, sqlColumn, window, { testGeometry, isNegated })
}

/** Returns `filter` as a condition. Names are quoted and values are typed literals, so no text of it is run as SQL. */
function formatFilter(context: FilterContext, filter: Filter): string {
  if (typeof filter === 'boolean') return String(filter)
  switch (filter.kind) {
    case 'and':
    case 'or':
      return `(${filter.operands.map((operand) => formatFilter(context, operand)).join(` ${filter.kind.toUpperCase()} `)})`
    case 'range':
      return formatRange(context, filter)
    case 'set': {
      const members = filter.members.map((member) => formatLiteral(context.engine, member, filter.term.type))
      return `${formatTerm(context, filter.term)} ${filter.isNegated ? 'NOT IN' : 'IN'} (${members.join(', ')})`
    }
    case 'text':
      return formatText(context, filter)
    case 'null':
      return `${formatTerm(context, filter.term)} IS ${filter.isNegated ? 'NOT NULL' : 'NULL'}`
    case 'pair':
      return filter.terms.map((term) => formatTerm(context, term)).join(` ${OPERATORS[filter.orderings]} `)
    case 'spatial':
      return formatSpatial(context, filter)
  }
}

export interface SqlFilter {
  /** All must hold. */
  conditions: string[]
  /** A window whose bounds every selected value of `column` intersects, if the filter implies one. */
  bounded?: { column: SqlColumn; window: SqlWindow }
}

/** Binds `where` as `query` does, and returns it in the dialect of `engine`. `resolveColumn` names a geometry column. */
export async function translateFilter(
  { metadata }: Table,
  engine: SqlEngine,
  where: string | string[] | undefined,
  resolveColumn: (column: GeometryColumn) => Promise<SqlColumn>,
): Promise<SqlFilter> {
  if (where === undefined) return { conditions: [] }
  const { bindFilter } = await import('../../scan/filter.js')
  const { resolveSnapshotSchema } = await import('../../scan/table-view.js')
  const view = resolveSnapshotSchema(metadata)
  const filter = await bindFilter(view, where)
  const columns = new Map<number, SqlColumn>()
  for (const { column } of listSpatialPredicates(filter)) columns.set(column.fieldId, await resolveColumn(column))
  const operands = typeof filter !== 'boolean' && filter.kind === 'and' ? filter.operands : [filter]
  const conditions = operands.map((operand) => formatFilter({ engine, schema: view.target.schema, columns }, operand))
  const required = listSpatialPredicates(filter).find(
    (predicate) => !predicate.isNegated && operands.includes(predicate),
  )
  const window = required && getPredicateWindow(engine, required)
  return { conditions, bounded: window && { column: columns.get(required.column.fieldId) as SqlColumn, window } }
}
