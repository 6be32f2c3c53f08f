import { RejectedError } from '../../common/errors.js'
import { adoptHavasuBounds, updateHavasuBounds } from '../../data/statistics/havasu-bounds.js'
import { validateColumn } from '../../detect/table.js'
import { DEFAULT_CRS } from '../../geometry/crs.js'
import { RANGE_FIX } from '../../geometry/geography.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns, getGeometryRecord, setGeometryTag, setPrimaryGeometry } from '../../table/geometry-tags.js'
import {
  type FieldWithPath,
  formatFieldPath,
  GEOMETRY_CHOICES,
  type GeometryEncoding,
  walkFields,
} from '../../types/type.js'
import { buildTableResult, type TableResult } from '../table-result.js'

/** By the column's dotted name. `none` also keeps detection from tagging the column again. */
export type GeometryChoices = Record<string, GeometryEncoding | 'none'>

export interface SetGeometryOptions {
  table: string
  geometry?: GeometryChoices
  /** The name of the geometry column that commands are to use by default. */
  primary?: string
  dryRun?: boolean
}

/**
 * Sets geometry tags like Havasu's `SET GEOMETRY FIELDS`. Reads data only to update Havasu bounds, and to check the
 * range of a column that is recorded as geography.
 */
export async function setGeometry(
  context: Context,
  { table, geometry = {}, primary, dryRun }: SetGeometryOptions,
): Promise<TableResult> {
  if (Object.keys(geometry).length === 0 && primary === undefined)
    throw new RejectedError('INVALID_OPTION', 'No column was named.', {
      table,
      option: 'geometry',
      fix: 'Name a column and its encoding, such as geom=wkb.',
    })
  const measured = new Map()
  const committed = await updateTable(
    context,
    table,
    async ({ metadata }) => {
      let next = await adoptHavasuBounds(context.storage, metadata)
      for (const [fieldId, encoding] of resolveChoices(metadata, geometry)) {
        const crs = encoding === 'geojson' ? (getGeometryRecord(next, fieldId)?.crs ?? DEFAULT_CRS) : undefined
        next = setGeometryTag(next, fieldId, { encoding, crs })
      }
      await assertGeographyInRange(context, next, findReencodedFieldIds(metadata, next))
      next = applyPrimaryChoice(metadata, next, primary)
      return updateHavasuBounds(context, next, {
        dryRun,
        boundsCache: measured,
        staleFieldIds: findReencodedFieldIds(metadata, next),
      })
    },
    { dryRun },
  )
  if (
    committed.table.metadata['format-version'] > 2 &&
    Object.values(geometry).some((encoding) => encoding !== 'none')
  ) {
    context.onWarning(
      `Havasu does not cover Iceberg v3, so ${table} gets no tag: only geoberg treats the column as geometry.`,
    )
  }
  return buildTableResult(context, committed)
}

/** Throws if a geography column among `fieldIds` has a value out of range before its first invalid one. */
async function assertGeographyInRange(
  { storage }: Context,
  metadata: TableMetadata,
  fieldIds: Set<number>,
): Promise<void> {
  for (const column of getGeometryColumns(metadata)) {
    if (column.edges === 'planar' || !fieldIds.has(column.fieldId)) continue
    const { invalid } = await validateColumn(storage, metadata, column.fieldId, column)
    if (!invalid?.isOutOfRange) continue
    const { location: file, row, problem } = invalid
    throw new RejectedError('INVALID_GEOMETRY', `In column ${column.name}, row ${row} of ${file} ${problem}.`, {
      file,
      column: column.name,
      row,
      fix: RANGE_FIX,
    })
  }
}

/** Makes the column `name` primary. Without `name`, keeps a newly tagged column from displacing that of `previous`. */
function applyPrimaryChoice(previous: TableMetadata, next: TableMetadata, name: string | undefined): TableMetadata {
  const requestedId = name === undefined ? getGeometryColumns(previous)[0]?.fieldId : findColumn(next, name).field.id
  const columns = getGeometryColumns(next)
  const primary = columns.find(({ fieldId }) => fieldId === requestedId)
  if (name === undefined && (!primary || primary === columns[0])) return next
  if (primary) return setPrimaryGeometry(next, primary.fieldId)
  throw new RejectedError('INVALID_OPTION', `${name} is not a geometry column, so it cannot be primary.`, {
    option: 'primary',
    column: name,
    fix: `Tag it too, such as ${name}=wkb.`,
  })
}

/** Returns `choices` by field id. Throws for an unknown column or encoding. */
export function resolveChoices(
  metadata: TableMetadata,
  choices: GeometryChoices,
): Map<number, GeometryEncoding | 'none'> {
  const resolved = new Map<number, GeometryEncoding | 'none'>()
  for (const [name, encoding] of Object.entries(choices)) {
    if (!GEOMETRY_CHOICES.includes(encoding))
      throw new RejectedError('INVALID_OPTION', `"${encoding}" is not an encoding.`, {
        option: 'geometry',
        column: name,
        fix: `Use ${GEOMETRY_CHOICES.join(', ')}.`,
      })
    const { id, type } = findColumn(metadata, name).field
    if (encoding === 'none' && type.kind !== 'binary' && type.kind !== 'string') {
      throw new RejectedError(
        'INVALID_OPTION',
        `${name} is of type ${type.kind}. Only a binary or string column can be set to none.`,
        { option: 'geometry', column: name },
      )
    }
    if (resolved.has(id as number))
      throw new RejectedError('INVALID_OPTION', `The column ${name} is named twice.`, {
        option: 'geometry',
        column: name,
      })
    resolved.set(id as number, encoding)
  }
  return resolved
}

/** Returns the column with exactly `name`, or else with `name` in another case. */
function findColumn(metadata: TableMetadata, name: string): FieldWithPath {
  const schema = getCurrentSchema(metadata)
  const caseInsensitive = [...walkFields(schema)].filter(
    ({ fieldPath }) => formatFieldPath(fieldPath).toLowerCase() === name.toLowerCase(),
  )
  const exact = caseInsensitive.filter(({ fieldPath }) => formatFieldPath(fieldPath) === name)
  const matches = exact.length > 0 ? exact : caseInsensitive
  if (matches.length === 1) return matches[0]
  if (matches.length > 1)
    throw new RejectedError(
      'AMBIGUOUS_COLUMN',
      `${name} could mean ${matches.map(({ fieldPath }) => formatFieldPath(fieldPath)).join(' or ')}.`,
      { column: name },
    )
  throw new RejectedError(
    'COLUMN_NOT_FOUND',
    `There is no column ${name}. The columns are ${schema.fields.map((field) => field.name).join(', ')}.`,
    { column: name },
  )
}

/** Returns the ids of the geometry columns whose encoding in `after` is new, so that their bounds are stale. */
export function findReencodedFieldIds(before: TableMetadata, after: TableMetadata): Set<number> {
  const encodings = new Map(getGeometryColumns(before).map(({ fieldId, encoding }) => [fieldId, encoding]))
  const changed = getGeometryColumns(after).filter(({ fieldId, encoding }) => encodings.get(fieldId) !== encoding)
  return new Set(changed.map(({ fieldId }) => fieldId))
}
