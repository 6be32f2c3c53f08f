import { type Catalog, isTableName, loadTable } from '../../catalog/catalog.js'
import { deserializeError, GeobergError, RejectedError, serializeError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { parseStatements } from '../../expressions/statement-grammar.js'
import type { CreateIndexStatement, Statement } from '../../expressions/statement-tree.js'
import type { QueryStats } from '../../scan/table-scan.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import type { ClusterOutcome } from '../cluster/cluster.js'
import type { InsertResult } from '../insert/insert.js'
import type { QueryResult } from '../query/query.js'
import type { TableResult } from '../table-result.js'
import { buildInsertRows, findByName } from './insert-values.js'

export interface ExecuteOptions {
  /** One statement, or several that are separated by `;`. */
  sql: string
  /** Checks each statement against the tables as they are, and writes nothing. */
  dryRun?: boolean
  /** How SELECT handles a value that is not valid geometry: an error (the default), or null. */
  invalid?: 'error' | 'null'
}

interface RunOptions extends Omit<ExecuteOptions, 'sql'> {
  /** The limit of a SELECT that has none. */
  defaultLimit?: number
}

/** The job that a statement has run, with its result. `count` is a query whose `rows` is the answer to `count(*)`. */
export type StatementResult =
  | { job: 'setGeometry'; result: TableResult }
  | { job: 'cluster'; result: ClusterOutcome }
  | { job: 'insert'; result: InsertResult }
  | { job: 'query'; result: QueryResult }
  | { job: 'count'; result: QueryStats }

/**
 * Returns the name in `catalog` of the table that a statement writes as `parts`. The first part is taken for a catalog
 * unless it is a namespace of that table. As in SQL, the name may be in another case than a lower-case table's.
 */
async function resolveTableName(catalog: Catalog, parts: string[]): Promise<string> {
  if (parts.length === 1) return parts[0]
  const spellings = (parts.length > 2 ? [parts, parts.slice(1)] : [parts]).map((names) => names.join('.'))
  const validNames = spellings.filter((name) => isTableName(catalog, name))
  const candidates = new Set([...validNames, ...validNames.map((name) => name.toLowerCase())])
  if (candidates.size > 1) for (const name of candidates) if (await catalog.load(name)) return name
  return validNames[0] ?? spellings[0]
}

async function createIndex(
  context: Context,
  table: string,
  { column, where, options, ignoredOptions }: CreateIndexStatement,
  dryRun: boolean | undefined,
): Promise<ClusterOutcome> {
  context.onWarning('The index is built by k-d splits, not along a Hilbert curve, so the precision has no effect.')
  if (ignoredOptions.length > 0) context.onWarning(`These options have no effect: ${ignoredOptions.join(', ')}.`)
  const { clusterTable } = await import('../cluster/cluster.js')
  const columns = getGeometryColumns((await loadTable(context.catalog, table)).metadata)
  const geometry = findByName(columns, column)?.name ?? column
  return clusterTable(context, { ...options, table, geometry, where, dryRun }).catch((cause) => {
    if (!(cause instanceof RejectedError) || cause.code !== 'CLUSTERING_INEFFECTIVE' || !cause.fix) throw cause
    const fix = buildMessage`A statement cannot choose them, so run ${referToJob('cluster', { table })} once instead. ${cause.fix}`
    throw new RejectedError(cause.code, cause.problem, { ...cause.context, fix, cause })
  })
}

// Each job is imported when a statement needs it, so that SELECT does not load the writers.
async function runStatement(context: Context, statement: Statement, options: RunOptions): Promise<StatementResult> {
  const { dryRun, invalid, defaultLimit } = options
  const table = await resolveTableName(context.catalog, statement.table)
  switch (statement.kind) {
    case 'setGeometry': {
      const { setGeometry } = await import('../tag/set-geometry.js')
      return { job: 'setGeometry', result: await setGeometry(context, { table, geometry: statement.geometry, dryRun }) }
    }
    case 'createIndex':
      return { job: 'cluster', result: await createIndex(context, table, statement, dryRun) }
    case 'insert': {
      const { insertRows } = await import('../insert/insert.js')
      const rows = buildInsertRows(statement, (await loadTable(context.catalog, table)).metadata)
      return { job: 'insert', result: await insertRows(context, { table, rows, dryRun }) }
    }
    case 'select': {
      const { queryTable } = await import('../query/query.js')
      const { columns, where, limit = defaultLimit } = statement
      return { job: 'query', result: await queryTable(context, { table, columns, where, limit, invalid }) }
    }
    case 'count': {
      const { queryTable } = await import('../query/query.js')
      const query = await queryTable(context, { table, where: statement.where })
      await query.count()
      return { job: 'count', result: query.stats }
    }
  }
}

/** Returns `error` of the statement `index` in the terms of SQL and, if there are several statements, with its line. */
function wrapStatementError(error: GeobergError, statements: Statement[], index: number): GeobergError {
  const serialized = serializeError(error)
  const problem = serialized.problem.map((part) =>
    typeof part === 'object' && 'option' in part && part.option === 'where' ? 'WHERE' : part,
  )
  const line = statements[index].getLine()
  if (statements.length > 1) {
    const progress = index > 0 ? ', after those before it had run' : ''
    problem.unshift(`Stopped at statement ${index + 1} of ${statements.length}, on line ${line}${progress}. `)
  }
  const wrapped = deserializeError({ ...serialized, problem, context: { line, ...serialized.context } })
  return Object.defineProperty(wrapped, 'cause', { value: error })
}

/** Runs `statements` in order, each with its own commit, and passes each result to `onResult`. Stops at an error. */
export async function runStatements(
  context: Context,
  statements: Statement[],
  options: RunOptions,
  onResult: (result: StatementResult, statement: Statement) => unknown,
): Promise<void> {
  for (const [index, statement] of statements.entries()) {
    try {
      await onResult(await runStatement(context, statement, options), statement)
    } catch (error) {
      throw error instanceof GeobergError ? wrapStatementError(error, statements, index) : error
    }
  }
}

/** Parses all statements of `options.sql`, then runs them. Returns the result of each. */
export async function executeSql(context: Context, { sql, ...options }: ExecuteOptions): Promise<StatementResult[]> {
  const results: StatementResult[] = []
  await runStatements(context, parseStatements(sql), options, (result) => results.push(result))
  return results
}
