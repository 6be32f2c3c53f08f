import { ABSENT, type ByteText } from '../../data/text/cells.js'
import { groupMembers, type MemberColumn } from '../../data/text/json/json-objects.js'
import type { JsonBlock } from '../../data/text/json/json-splitter.js'
import { fromByteString, toByteString } from '../../data/text/text-format.js'
import type { TableRows } from '../../data/write/partitioned-writer.js'
import { OPEN_OBJECT } from '../../geometry/json-scanner.js'
import { TYPE_NAMES } from '../../geometry/type-code.js'
import { selectGeometryColumn } from '../../scan/geometry-selection.js'
import type { CoercionTarget } from './coerce-row.js'
import { assertRegular, checkFirstBytes, JsonShredder, readObjects } from './json-shredder.js'

type Columns = Map<string, MemberColumn>

/** Matches the JSON text of a `type` that may make a record GeoJSON. */
const GEOJSON_TYPE = new RegExp(`^"(?:Feature|FeatureCollection|${TYPE_NAMES.join('|')})"$|\\\\u00[4-7]`)

const hasField = ({ schema }: CoercionTarget, name: string): boolean =>
  schema.fields.some((field) => field.name.toLowerCase() === name)

/** Adds the Features whose members are `columns`, and returns the first row that has a geometry, or -1. */
function addFeatures(
  shredder: JsonShredder,
  target: CoercionTarget,
  geometryName: string | undefined,
  text: ByteText,
  columns: Columns,
  rowCount: number,
): number {
  const [id, geometry, properties] = ['id', 'geometry', 'properties'].map((name) => columns.get(name))
  assertRegular(geometry?.rows.length === rowCount && properties?.rows.length === rowCount)
  for (const [name, column] of columns) {
    assertRegular(!column.isRepeated)
    if (/^(type|id|geometry|properties)$/.test(name)) continue
    assertRegular(!/^(geometry|properties|crs|__proto__)$/i.test(name))
    shredder.dropValues(column, text, name === 'bbox' ? undefined : `Feature.${fromByteString(name)}`)
  }
  const fieldColumns = groupMembers(readObjects(properties.getCells(text, rowCount)))
  const idProperty = [...fieldColumns.values()].find(({ name }) => name.toLowerCase() === 'id')
  if (id && idProperty) {
    assertRegular(idProperty.rows.length === rowCount)
    shredder.dropValues(id, text)
  } else if (id && hasField(target, 'id')) fieldColumns.set('id', id)
  else if (id) shredder.dropValues(id, text, 'Feature.id')

  const { fieldId } = selectGeometryColumn(target.geometry, geometryName)
  const field = target.schema.fields.find((candidate) => candidate.id === fieldId)
  assertRegular(field && !target.defaults.has(fieldId) && !fieldColumns.has(toByteString(field.name)))
  const cells = geometry.getCells(text, rowCount)
  assertRegular(checkFirstBytes(cells, (byte) => byte === OPEN_OBJECT))
  shredder.addRecords(text, fieldColumns.set(toByteString(field.name), geometry))
  return cells.starts.findIndex((start) => start !== ABSENT)
}

/**
 * Converts a block of only rows or only Features by column, with the results of `RecordConverter`. Also returns the line
 * of the first Feature that has a geometry, none of which names a CRS. Throws `RejectedError` for any other block.
 */
export function convertJsonBlock(
  { text, records }: JsonBlock,
  target: CoercionTarget,
  geometryName: string | undefined,
): { rows: TableRows; firstFeatureLine?: number } {
  const shredder = new JsonShredder(target, records.length)
  const columns = groupMembers(records.map(({ members }) => members))
  const types = (columns.get('type')?.members ?? []).map(({ start, end }) => text.slice(start, end))
  if (types.length === records.length && types.every((type) => type === '"Feature"')) {
    const row = addFeatures(shredder, target, geometryName, text, columns, records.length)
    return { rows: shredder.finish(), firstFeatureLine: records[row]?.line }
  }
  assertRegular(!types.some((type) => GEOJSON_TYPE.test(type)))
  assertRegular(!columns.has('properties') || hasField(target, 'properties'))
  shredder.addRecords(text, columns)
  return { rows: shredder.finish() }
}
