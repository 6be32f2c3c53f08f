import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { getSrid } from '../../geometry/crs.js'
import { buildNesting } from '../../parquet/nesting.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { PostgresTypes, quotePostgresIdentifier } from '../../types/postgres.js'
import type { Field } from '../../types/type.js'
import type { Encoding } from './encoding.js'
import {
  buildCreateIfMissing,
  buildLoadStatements,
  getQualifiedName,
  POSTGRES_MODES,
  type PostgresMode,
  type PostgresTable,
} from './postgres-statements.js'
import { createCopyLineWriter, type FindSpatialColumn } from './postgres-values.js'
import { TextRows } from './text-rows.js'

export interface PostgresOptions {
  /** The table to load, as `name` or `schema.name`. By default the queried table's name, without its database. */
  postgresTable?: string
  /** `create` (the default) fails if the table exists. `replace` drops it first, and `append` adds rows to it. */
  postgresMode?: PostgresMode
  /** `false` leaves geometry as `bytea` or `text`. */
  postgis?: boolean
}

/** Every Postgres table has these, and `xmin` and `xmax` are common names in spatial data. */
const SYSTEM_COLUMNS = ['tableoid', 'xmin', 'cmin', 'xmax', 'cmax', 'ctid']

// Without ON_ERROR_STOP, psql would run the rows as SQL after a failed statement.
const PREAMBLE = `\\set ON_ERROR_STOP on
BEGIN;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET LOCAL client_min_messages = warning;
`

/** Returns the encoding of `stream` as a script for `psql` that loads the rows into a table in one transaction. */
export function createPostgresEncoding(
  stream: RowStream,
  { postgresTable, postgresMode = 'create', postgis = true }: PostgresOptions = {},
): Encoding {
  if (!POSTGRES_MODES.includes(postgresMode)) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('postgresMode')} must be one of ${POSTGRES_MODES.join(', ')}, got ${JSON.stringify(postgresMode)}.`,
    )
  }
  const tableName = parseTableName(postgresTable ?? stream.table.slice(stream.table.lastIndexOf('.') + 1))
  const findSpatialColumn: FindSpatialColumn = (field) =>
    postgis ? stream.geometry.find((column) => column.fieldId === field.id) : undefined
  const { fields } = stream.schema
  const rows = new TextRows(stream)
  const line = createCopyLineWriter(rows, buildNesting(stream.schema).children, findSpatialColumn)
  const types = new PostgresTypes((field) => {
    const column = findSpatialColumn(field)
    return column && (column.edges === 'planar' ? 'geometry' : 'geography')
  })
  const columns = fields.map((field) => {
    const name = quotePostgresIdentifier(resolveColumnName(field.name, fields))
    const spatial = findSpatialColumn(field)
    const constraint = buildSridCheck(name, spatial)
    return { name, type: types.translateField(field).sql, constraint, isSpatial: spatial !== undefined }
  })
  const table = { ...tableName, columns }
  const { before, after } = buildLoadStatements(table, postgresMode)
  const copy = `COPY ${getQualifiedName(table)} (${columns.map(({ name }) => name).join(', ')}) FROM STDIN;\n`
  const header = PREAMBLE + types.definitions.map(buildCreateIfMissing).join('') + before + copy
  return rows.createEncoding(line, header, `\\.\n${after}COMMIT;\nANALYZE ${getQualifiedName(table)};\n`)
}

function parseTableName(text: string): Pick<PostgresTable, 'name' | 'schema'> {
  const parts = text.split('.')
  if (parts.length > 2 || parts.includes('')) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('postgresTable')} must be a name or schema.name, got ${JSON.stringify(text)}.`,
    )
  }
  const [name, schema] = parts.map(quotePostgresIdentifier).reverse()
  return { name, schema }
}

function resolveColumnName(name: string, fields: Field[]): string {
  if (!SYSTEM_COLUMNS.includes(name)) return name
  let unusedName = `${name}_`
  while (fields.some((field) => field.name === unusedName)) unusedName += '_'
  return unusedName
}

/** Returns a constraint from which `geometry_columns` reads the SRID. A type modifier would also reject Z and M. */
function buildSridCheck(name: string, column: GeometryColumn | undefined): string {
  const srid = column?.edges === 'planar' && column.encoding !== 'ewkb' ? getSrid(column.crs) : undefined
  return srid === undefined ? '' : ` CHECK (ST_SRID(${name}) = ${srid})`
}
