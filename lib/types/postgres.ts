import { createHash } from 'node:crypto'
import { RejectedError } from '../common/errors.js'
import type { Field, MapType, PrimitiveType, StructType, Type } from './type.js'

const STRUCT_SCHEMA = 'lake_struct'
const LIST_SCHEMA = 'list_type'
const MAP_SCHEMA = 'map_type'

/** Postgres silently truncates longer names, which can make two names collide. */
const MAX_NAME_BYTES = 63
const PAIR_SUFFIX = '_pair'

/** A database object that a type depends on, created only if it is missing. */
export interface PostgresDefinition {
  /** An SQL expression that is null while it is missing. */
  lookup: string
  statements: string[]
}

export interface PostgresType {
  /** The type as written in a column definition. */
  sql: string
  /** The type as written inside the names of other types. */
  label: string
}

/** Translates types and collects their definitions. Structurally equal types get equal names in any database. */
export class PostgresTypes {
  private readonly definitionsByLookup = new Map<string, PostgresDefinition>()

  /** `getSpatialType` selects the fields that become PostGIS values. */
  constructor(
    private readonly getSpatialType: (field: Field) => 'geometry' | 'geography' | undefined = getPostgisType,
  ) {}

  /** The definitions, in dependency order. */
  get definitions(): PostgresDefinition[] {
    return [...this.definitionsByLookup.values()]
  }

  translateField(field: Field): PostgresType {
    const spatial = this.getSpatialType(field)
    if (spatial) {
      this.addDefinition(`to_regtype('geometry')`, 'CREATE EXTENSION postgis')
      return createBuiltInType(spatial)
    }
    const { type } = field
    if (type.kind === 'struct') return this.translateStruct(type)
    if (type.kind === 'list') return this.translateList(type.element)
    if (type.kind === 'map') return this.translateMap(type)
    if (type.kind === 'union')
      throw new RejectedError('UNSUPPORTED_TYPE', `Postgres has no union type, which ${field.name} needs.`, {
        column: field.name,
      })
    return createBuiltInType(getPrimitiveName(type, field.name))
  }

  private translateStruct({ fields }: StructType): PostgresType {
    const definition = fields
      .map((field) => `${quotePostgresIdentifier(field.name)} ${this.translateField(field).sql}`)
      .join(', ')
    const words = fields.flatMap((field) => field.name.toLowerCase().match(/[a-z0-9]+/g) ?? [])
    const prefix = (words.join('_') || 'struct').replace(/^\d/, '_$&')
    return this.defineNamedType(STRUCT_SCHEMA, appendHash(prefix, definition), (sql) => [
      `CREATE TYPE ${sql} AS (${definition})`,
    ])
  }

  private translateList(element: Field): PostgresType {
    let inner = this.translateField(element)
    if (element.type.kind === 'list') {
      // `integer[][]` must be rectangular. An array of a domain over an array may be ragged.
      const { sql: base, label } = inner
      inner = this.defineNamedType(LIST_SCHEMA, appendHash(label, base), (sql) => [`CREATE DOMAIN ${sql} AS ${base}`])
    }
    return { sql: `${inner.sql}[]`, label: `${inner.label}_array` }
  }

  private translateMap(type: MapType): PostgresType {
    const key = this.translateField(type.key)
    const value = this.translateField(type.value)
    const pair = `key ${key.sql}, val ${value.sql}`
    const prefix = `key_${key.label}_val_${value.label}`
    // Only the labels of built-in types are unique without a hash.
    const name = pair.includes('.') ? appendHash(prefix, pair, MAX_NAME_BYTES - PAIR_SUFFIX.length) : prefix
    const extract = `${MAP_SCHEMA}.extract`
    const map = this.defineNamedType(MAP_SCHEMA, name, (sql) => [
      `CREATE TYPE ${sql}${PAIR_SUFFIX} AS (${pair})`,
      `CREATE DOMAIN ${sql} AS ${sql}${PAIR_SUFFIX}[]`,
      `CREATE FUNCTION ${extract}(${sql}, ${key.sql}) RETURNS ${value.sql} LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
  AS $$SELECT pair.val FROM unnest($1) AS pair WHERE pair.key = $2 LIMIT 1$$`,
    ])
    // Operators are found only on the search path, so this one goes in the current schema.
    this.addDefinition(
      `to_regoperator('->(${map.sql}, ${key.sql})')`,
      `CREATE OPERATOR -> (LEFTARG = ${map.sql}, RIGHTARG = ${key.sql}, FUNCTION = ${extract})`,
    )
    return map
  }

  private defineNamedType(schema: string, label: string, buildStatements: (sql: string) => string[]): PostgresType {
    const sql = `${schema}.${label}`
    this.addDefinition(`to_regnamespace('${schema}')`, `CREATE SCHEMA ${schema}`)
    this.addDefinition(`to_regtype('${sql}')`, ...buildStatements(sql))
    return { sql, label }
  }

  private addDefinition(lookup: string, ...statements: string[]): void {
    this.definitionsByLookup.set(lookup, { lookup, statements })
  }
}

/** Returns the statements that define `type`, followed on the last line by its name for a column definition. */
export function printPostgresType(type: Type): string {
  const types = new PostgresTypes()
  const { sql } = types.translateField({ name: 'this type', type, required: false })
  return [...types.definitions.flatMap(({ statements }) => statements), sql].join(';\n')
}

/** Returns `name` quoted. A name above `MAX_NAME_BYTES` is truncated, and ends in a hash of the full name. */
export function quotePostgresIdentifier(name: string): string {
  if (name === '' || name.includes('\0')) {
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `Postgres cannot store the name ${JSON.stringify(name)}: expected at least one character and no NUL.`,
      { column: name },
    )
  }
  return `"${(Buffer.byteLength(name) > MAX_NAME_BYTES ? appendHash(name, name) : name).replaceAll('"', '""')}"`
}

function appendHash(prefix: string, definition: string, maxBytes = MAX_NAME_BYTES): string {
  const suffix = `_${createHash('sha256').update(definition).digest('hex').slice(0, 8)}`
  const { read } = new TextEncoder().encodeInto(prefix, new Uint8Array(maxBytes - suffix.length))
  return prefix.slice(0, read) + suffix
}

function getPostgisType({ type, geometry }: Field): 'geometry' | 'geography' | undefined {
  if (type.kind === 'geometry' || type.kind === 'geography') return type.kind
  return geometry && 'geometry'
}

function createBuiltInType(sql: string): PostgresType {
  return { sql, label: sql === 'double precision' ? 'float8' : sql.replace(/[(,]/g, '_').replace(')', '') }
}

function getPrimitiveName(type: PrimitiveType, fieldName: string): string {
  switch (type.kind) {
    case 'boolean':
    case 'date':
    case 'time':
    case 'uuid':
      return type.kind
    case 'int': {
      const bits = type.signed ? type.bits : type.bits * 2
      return bits <= 16 ? 'smallint' : bits === 32 ? 'integer' : bits === 64 ? 'bigint' : 'numeric(20,0)'
    }
    case 'float':
      return type.bits === 64 ? 'double precision' : 'real'
    case 'decimal':
      return `numeric(${type.precision},${type.scale})`
    // Parquet does not enforce the length of a char or varchar, so a longer value must still load.
    case 'string':
    case 'null':
      return 'text'
    case 'binary':
    case 'fixed':
    case 'geometry':
    case 'geography':
      return 'bytea'
    case 'timestamp':
      return type.utc ? 'timestamptz' : 'timestamp'
    case 'other':
      throw new RejectedError(
        'UNSUPPORTED_TYPE',
        `Postgres has no counterpart of ${type.name}, which ${fieldName} needs.`,
        { column: fieldName },
      )
  }
}
