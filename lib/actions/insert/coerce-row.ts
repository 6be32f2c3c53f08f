import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { isNumber } from '../../formats/input/json.js'
import { isJsonObject } from '../../geometry/crs.js'
import type { Row, Value } from '../../parquet/assemble.js'
import { type GeometryColumn, listBboxFieldIds } from '../../table/geometry-column.js'
import type { Field, MapType, StructType } from '../../types/type.js'
import { coerceGeometry, type TargetColumn } from './coerce-geometry.js'
import { coerceScalar, formatValue } from './coerce-scalar.js'
import type { IgnoredColumns } from './ignored-columns.js'
import { wrapRejection } from './rejection.js'

export interface CoercionOptions {
  /** Drop values for which the table has no column, instead of rejecting them. */
  ignoreUnknown?: boolean
  /** Assume that coordinates are in their column's CRS, whichever CRS the input declares. */
  assumeTableCrs?: boolean
}

export interface CoercionTarget extends CoercionOptions {
  schema: StructType
  geometry: GeometryColumn[]
  /** By field id, Iceberg's `write-default`: the value of a field that a row does not mention. */
  defaults: Map<number, unknown>
  /** Counts each non-null value that `ignoreUnknown` drops. */
  ignored: IgnoredColumns
}

type Coercer = (value: unknown) => Value

/** An error whose message already names its column, so that enclosing fields do not name it again. */
class ColumnError extends RejectedError {}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  const isValue = isNumber(value) || value instanceof Uint8Array || value instanceof Date || value instanceof Map
  return isJsonObject(value) && !isValue
}

/**
 * Returns a function that checks a row against the table's schema, and converts its values to the table's types.
 * `skippedFields` are left null.
 */
export function createRowCoercer(target: CoercionTarget, skippedFields?: Set<Field>): (row: unknown) => Row {
  const bboxFieldIds = listBboxFieldIds(target.geometry)

  const createFieldCoercer = (field: Field, path: string): Coercer => {
    if (bboxFieldIds.has(field.id as number) || skippedFields?.has(field)) return () => null
    const coerceValue = createNonNullCoercer(field, path)
    return (value) => {
      try {
        if (value !== null && value !== undefined) return coerceValue(value)
        if (field.required) throw new RejectedError('INVALID_VALUE', 'A value is required.')
        return null
      } catch (cause) {
        if (cause instanceof ColumnError || !(cause instanceof RejectedError)) throw cause
        const { code, problem, context, fix } = wrapRejection(cause, `column ${path}: `, { column: path })
        throw new ColumnError(code, problem, { ...context, fix, cause })
      }
    }
  }

  const createNonNullCoercer = (field: Field, path: string): Coercer => {
    const { type } = field
    const targetColumn = findTargetColumn(field, path, target.geometry)
    if (targetColumn) return (value) => coerceGeometry(value, targetColumn, target.assumeTableCrs ?? false)
    if (type.kind === 'struct') return createStructCoercer(type, `${path}.`)
    if (type.kind === 'map') return createMapCoercer(type, path)
    if (type.kind !== 'list') return (value) => coerceScalar(value, type)
    const coerceElement = createFieldCoercer(type.element, path)
    return (value) => {
      if (!Array.isArray(value)) throw new RejectedError('INVALID_VALUE', `${formatValue(value)} is not a list.`)
      return Array.from(value, coerceElement)
    }
  }

  const createMapCoercer = (type: MapType, path: string): Coercer => {
    const [coerceKey, coerceValue] = [createFieldCoercer(type.key, path), createFieldCoercer(type.value, path)]
    return (value) => {
      const entries = toMapEntries(value)
      const map = new Map(entries.map(([key, item]) => [coerceKey(key), coerceValue(item)]))
      if (map.size < entries.length) throw new RejectedError('INVALID_VALUE', 'The same key appears twice.')
      return map
    }
  }

  const createStructCoercer = ({ fields }: StructType, prefix: string): ((value: unknown) => Row) => {
    const coercers = fields.map((field) => createFieldCoercer(field, prefix + field.name))
    const findFieldIndex = createFieldFinder(fields)
    const defaults = fields.map(({ id }) => target.defaults.get(id as number))
    const template: Row = Object.fromEntries(fields.map(({ name }) => [name, null]))
    return (value) => {
      if (!isPlainObject(value)) throw new RejectedError('INVALID_VALUE', `${formatValue(value)} is not an object.`)
      const inputValues: unknown[] = new Array(fields.length)
      for (const key of Object.keys(value)) {
        const index = findFieldIndex(key)
        if (index === undefined) {
          if (value[key] === null || value[key] === undefined) continue
          if (target.ignoreUnknown) {
            target.ignored.add(prefix + key)
            continue
          }
          const columnNames = fields
            .filter(({ id }) => !bboxFieldIds.has(id as number))
            .map(({ name }) => prefix + name)
          const column = prefix + key
          throw new ColumnError(
            'COLUMN_NOT_FOUND',
            `the table has no column ${JSON.stringify(column)}, only ${columnNames.join(', ')}.`,
            {
              column,
              fix: buildMessage`Rename it, or drop such values with ${referToOption('ignoreUnknown', true)}.`,
            },
          )
        }
        if (inputValues[index] !== undefined) {
          const column = prefix + fields[index].name
          throw new ColumnError('INVALID_RECORD', `column ${column} appears twice.`, { column })
        }
        inputValues[index] = value[key]
      }
      const struct = { ...template }
      for (let index = 0; index < fields.length; index++) {
        struct[fields[index].name] = coercers[index](
          inputValues[index] === undefined ? defaults[index] : inputValues[index],
        )
      }
      return struct
    }
  }

  return createStructCoercer(target.schema, '')
}

/** Returns how `field`, whose path is `name`, stores geometry, or undefined if it does not. */
export function findTargetColumn(
  { id, type, geometry }: Field,
  name: string,
  columns: GeometryColumn[],
): TargetColumn | undefined {
  const column = columns.find(({ fieldId }) => fieldId === id)
  const encoding = type.kind === 'geometry' || type.kind === 'geography' ? 'wkb' : geometry
  return column ?? (encoding && { name, encoding, crs: null })
}

/** Returns a lookup of an index in `fields` by name. It ignores case, unless several names differ only in case. */
export function createFieldFinder(fields: Field[]): (name: string) => number | undefined {
  const exact = new Map(fields.map(({ name }, index) => [name, index]))
  const folded = new Map<string, number | undefined>()
  for (const [name, index] of exact) folded.set(name.toLowerCase(), folded.has(name.toLowerCase()) ? undefined : index)
  return (name) => exact.get(name) ?? folded.get(name.toLowerCase())
}

/** Returns the entries of a `Map`, an object, or a list of `{key, value}`, which NDJSON uses for nested keys. */
function toMapEntries(value: unknown): [unknown, unknown][] {
  if (value instanceof Map) return [...value]
  if (isPlainObject(value)) return Object.entries(value)
  const isPair = (item: unknown): boolean => isPlainObject(item) && 'key' in item && 'value' in item
  if (Array.isArray(value) && value.every(isPair)) return value.map((pair) => [pair.key, pair.value])
  throw new RejectedError('INVALID_VALUE', `${formatValue(value)} is not a map.`, { fix: 'Write it as an object.' })
}
