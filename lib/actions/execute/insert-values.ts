import { LosslessNumber } from 'lossless-json'
import { RejectedError } from '../../common/errors.js'
import { formatCount } from '../../common/units.js'
import type { InsertStatement, InsertValue } from '../../expressions/statement-tree.js'
import type { Literal } from '../../expressions/tree.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { listBboxFieldIds } from '../../table/geometry-column.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { parseScalar } from '../../types/parse-scalar.js'
import { type Field, getChildFields } from '../../types/type.js'

/** Returns the element of `items` called `name`, in any case unless one matches exactly. */
export function findByName<Item extends { name: string }>(items: Item[], name: string): Item | undefined {
  return (
    items.find((item) => item.name === name) ?? items.find((item) => item.name.toLowerCase() === name.toLowerCase())
  )
}

/** Returns the SQL number `text` as JSON writes it: `+.5` becomes `0.5`, and `007.` becomes `7`. */
function toJsonNumber(text: string): LosslessNumber {
  return new LosslessNumber(
    text.replace(/^\+?(-?)0*(\d*)/, (_, sign, digits) => sign + (digits || '0')).replace(/\.(?!\d)/, ''),
  )
}

function convertLiteral({ form, text }: Literal): unknown {
  if (form === 'null') return null
  if (form === 'boolean') return text.toLowerCase() === 'true'
  if (form === 'binary') return parseScalar({ kind: 'binary' }, text)
  return form === 'number' ? toJsonNumber(text) : text
}

/** Returns the rows of `statement` as `insert` takes them. Throws if a value is not of the kind that its column holds. */
export function buildInsertRows(statement: InsertStatement, metadata: TableMetadata): Record<string, unknown>[] {
  const geometryColumns = getGeometryColumns(metadata)
  const geometryIds = new Set<number | undefined>(geometryColumns.map(({ fieldId }) => fieldId))
  const bboxIds = listBboxFieldIds(geometryColumns)

  const assertKind = (value: InsertValue, { id, type }: Field, column: string): void => {
    const form = value.kind === 'literal' ? value.literal.form : value.kind
    if (form === 'null' || form === 'default') return
    const createError = (problem: string, fix: string): RejectedError =>
      new RejectedError(
        'INVALID_VALUE',
        `The ${form} value at ${value.formatPosition()} is for ${column}, ${problem}.`,
        {
          column,
          fix,
        },
      )
    const isGeometry = geometryIds.has(id) || type.kind === 'geometry' || type.kind === 'geography'
    if (isGeometry && form !== 'geometry')
      throw createError('which is a geometry column', "Use a constructor, such as ST_GeomFromWKT('POINT (1 1)').")
    if (!isGeometry && form === 'geometry')
      throw createError('which is not a geometry column', 'Tag the column with ALTER TABLE ... SET GEOMETRY FIELDS.')
    if (!isGeometry && (type.kind === 'binary' || type.kind === 'fixed') && form !== 'binary')
      throw createError('which holds bytes', "Write them in hex, such as X'00ff'.")
  }

  // `insert` rejects a value without a field, and checks the others against their types.
  const convertValue = (value: InsertValue, field: Field | undefined, path: string): unknown => {
    if (field) assertKind(value, field, path)
    const children = field ? getChildFields(field.type) : []
    switch (value.kind) {
      case 'literal':
        return convertLiteral(value.literal)
      case 'geometry':
        return value.geometry.text
      case 'list':
        return value.elements.map((element) => convertValue(element, children[0], path))
      case 'map':
        return value.entries.map(([key, item]) => ({
          key: convertValue(key, children[0], path),
          value: convertValue(item, children[1], path),
        }))
      case 'struct':
        return convertMembers(value.members, children, `${path}.`)
      case 'default':
        return undefined
    }
  }
  const convertMembers = (members: [string, InsertValue][], fields: Field[], prefix: string): Record<string, unknown> =>
    Object.fromEntries(
      members.map(([name, value]) => [name, convertValue(value, findByName(fields, name), prefix + name)]),
    )

  const fields = getCurrentSchema(metadata).fields.filter(({ id }) => !bboxIds.has(id))
  const names = statement.columns ?? fields.map(({ name }) => name)
  const [firstRow] = statement.rows
  if (firstRow.length !== names.length) {
    throw new RejectedError(
      'INVALID_STATEMENT',
      `The row at ${firstRow[0].formatPosition()} has ${formatCount(firstRow.length, 'value')}, expected ${names.length}: ${names.join(', ')}.`,
      { fix: 'Give a value for each column, or name the columns before VALUES.' },
    )
  }
  const unknownName = names.find((name) => !findByName(fields, name))
  if (unknownName !== undefined) {
    throw new RejectedError(
      'COLUMN_NOT_FOUND',
      `There is no column ${unknownName} to insert into. The columns are ${fields.map(({ name }) => name).join(', ')}.`,
      { column: unknownName },
    )
  }
  return statement.rows.map((row) =>
    convertMembers(
      row.map((value, index) => [names[index], value]),
      fields,
      '',
    ),
  )
}
