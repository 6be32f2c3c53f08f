// Builds the statements that a Postgres script runs before and after it copies the rows.

import type { PostgresDefinition } from '../../types/postgres.js'

export const POSTGRES_MODES = ['create', 'replace', 'append'] as const
export type PostgresMode = (typeof POSTGRES_MODES)[number]

export interface PostgresColumn {
  /** The name, as a quoted identifier. */
  name: string
  type: string
  /** Empty, or a column constraint with a leading space. */
  constraint: string
  isSpatial: boolean
}

export interface PostgresTable {
  /** The name, and the schema if one was given, as quoted identifiers. */
  name: string
  schema?: string
  columns: PostgresColumn[]
}

/**
 * Violates a deferred constraint until `RELEASE_COMMIT_GUARD` runs. Without it, `psql --single-transaction` would commit
 * a truncated script.
 */
const COMMIT_GUARD = `CREATE TEMP TABLE geoberg_commit_guard (
  id integer CONSTRAINT geoberg_script_is_incomplete UNIQUE DEFERRABLE INITIALLY DEFERRED
) ON COMMIT DROP;
INSERT INTO geoberg_commit_guard VALUES (1), (1);
`
const RELEASE_COMMIT_GUARD = 'DELETE FROM geoberg_commit_guard;\n'

const quoteLiteral = (text: string): string => `'${text.replaceAll("'", "''")}'`

export const getQualifiedName = ({ schema, name }: PostgresTable): string => (schema ? `${schema}.${name}` : name)

function buildDoBlock(body: string): string {
  let quote = '$do$'
  while (body.includes(quote)) quote = `$_${quote.slice(1)}`
  return `DO ${quote} ${body} ${quote};\n`
}

export function buildCreateIfMissing({ lookup, statements }: PostgresDefinition): string {
  const body = statements.map((statement) => `  ${statement};\n`).join('')
  return buildDoBlock(`BEGIN IF ${lookup} IS NULL THEN\n${body}END IF; END`)
}

function buildCreateTable(table: PostgresTable): string {
  const columns = table.columns.map(({ name, type, constraint }) => `  ${name} ${type}${constraint}`)
  return `CREATE TABLE ${getQualifiedName(table)} (\n${columns.join(',\n')}\n)`
}

function buildCreateIndexes(table: PostgresTable): string[] {
  return table.columns
    .filter(({ isSpatial }) => isSpatial)
    .map(({ name }) => `CREATE INDEX ON ${getQualifiedName(table)} USING gist (${name})`)
}

/** Drops `table` from the schema that `CREATE TABLE` uses, and never a table further along the search path. */
function buildDropTable({ schema, name }: PostgresTable): string {
  if (schema) return `DROP TABLE IF EXISTS ${schema}.${name};\n`
  return buildDoBlock(
    `BEGIN EXECUTE format('DROP TABLE IF EXISTS %I.%s', current_schema(), ${quoteLiteral(name)}); END`,
  )
}

/**
 * Raises an error if an existing column of `table` has a type in which COPY could change a value, by rounding it or by
 * assigning the fields of a struct by position. The other types that pass reject a value that they cannot hold.
 */
function buildTypeCheck(table: PostgresTable): string {
  const expected = table.columns.map(({ name, type }) => `(${quoteLiteral(name)}, ${quoteLiteral(type)})`)
  return buildDoBlock(`DECLARE mismatch record; BEGIN
  SELECT expected.name, expected.type, format_type(atttypid, atttypmod) AS actual INTO mismatch
  FROM (VALUES ${expected.join(', ')}) expected (name, type)
  JOIN pg_attribute ON attrelid = ${quoteLiteral(getQualifiedName(table))}::regclass AND attname = (parse_ident(expected.name))[1]
  WHERE NOT (format_type(atttypid, atttypmod) = expected.type
    OR atttypid = expected.type::regtype AND (atttypmod = -1 OR expected.type IN ('geometry', 'geography'))
    OR expected.type IN ('smallint', 'integer', 'bigint') AND atttypid::regtype IN ('smallint', 'integer', 'bigint')
    OR expected.type = 'text' AND atttypid = 'varchar'::regtype);
  IF FOUND THEN
    RAISE EXCEPTION 'geoberg: cannot append to column % of type %, expected %', mismatch.name, mismatch.actual, mismatch.type;
  END IF;
END`)
}

/** Returns the statements that `mode` runs `before` and `after` the rows are copied into `table`, in one transaction. */
export function buildLoadStatements(table: PostgresTable, mode: PostgresMode): { before: string; after: string } {
  const createTable = buildCreateTable(table)
  const createIndexes = buildCreateIndexes(table)
  if (mode === 'append') {
    const lookup = `to_regclass(${quoteLiteral(getQualifiedName(table))})`
    const createIfMissing = buildCreateIfMissing({ lookup, statements: [createTable, ...createIndexes] })
    return { before: COMMIT_GUARD + createIfMissing + buildTypeCheck(table), after: RELEASE_COMMIT_GUARD }
  }
  // An index is built faster after the rows are loaded.
  const [before, after] = [`${createTable};\n`, createIndexes.map((statement) => `${statement};\n`).join('')]
  if (mode === 'create') return { before, after }
  return { before: COMMIT_GUARD + buildDropTable(table) + before, after: after + RELEASE_COMMIT_GUARD }
}
