import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToJob } from '../../../common/message.js'
import type { DurationChange, DurationUnit } from '../../../data/convert/casts.js'
import type { FormatVersion } from '../../../iceberg/metadata.js'
import { type Field, formatFieldPath, type StructType, walkFields } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import type { ColumnUnit } from '../ingestion/settings.js'
import { getStructMemberPath } from './schema-merge.js'

/** By Arrow type. */
const DURATIONS = new Map<string, { unit: DurationUnit; name: string }>([
  ['duration[s]', { unit: 's', name: 'seconds' }],
  ['duration[ms]', { unit: 'ms', name: 'milliseconds' }],
  ['duration[us]', { unit: 'us', name: 'microseconds' }],
  ['duration[ns]', { unit: 'ns', name: 'nanoseconds' }],
])

/** The Arrow types that files give one integer column, each with a file's location. The key is undefined for none. */
type FileUnits = Map<string | undefined, string>

/** Groups the units in `signatures`, each given with a file's location, by the table's field that `findField` returns. */
export function collectUnits(
  signatures: Map<FooterSignature, string>,
  findField: (path: string[]) => Field | undefined,
): Map<Field, FileUnits> {
  const unitsByField = new Map<Field, FileUnits>()
  for (const [signature, location] of signatures) {
    for (const { fieldPath, type, unit } of signature.leaves) {
      const field = type.kind === 'int' && findField(fieldPath.map(({ name }) => name))
      if (field) unitsByField.set(field, (unitsByField.get(field) ?? new Map()).set(unit, location))
    }
  }
  return unitsByField
}

const listStatedUnits = (units: FileUnits = new Map()): string[] =>
  [...units.keys()].filter((unit) => unit !== undefined)

/**
 * Returns the unit for a new column: that of its files if they agree. Otherwise it is microseconds, as for timestamps,
 * or nanoseconds in a v3 table if a file has them.
 */
export function selectUnit(units: FileUnits | undefined, version: FormatVersion): string | undefined {
  const stated = listStatedUnits(units)
  if (stated.length < 2 || !stated.every((unit) => DURATIONS.has(unit))) return stated[0]
  return version > 2 && stated.includes('duration[ns]') ? 'duration[ns]' : 'duration[us]'
}

function describeUnits(column: string, units: FileUnits): string {
  const parts = Array.from(units, ([unit = 'an integer without a unit', location]) => `${unit} in ${location}`)
  return `Column ${column} is ${parts.join(' and ')}`
}

/** Names the unit in the doc of the column at `fieldPath`. List and map children have no doc, so their parent gets it. */
function documentUnit(fieldPath: Field[], unit: string): void {
  const memberPath = getStructMemberPath(fieldPath)
  const member = memberPath[memberPath.length - 1]
  const duration = DURATIONS.get(unit)
  const description = duration ? `Duration in ${duration.name}` : `Arrow ${unit}`
  const child = formatFieldPath(fieldPath.slice(memberPath.length))
  member.doc = [member.doc, child ? `${child}: ${description}` : description].filter(Boolean).join('; ')
}

export interface UnitsRequest {
  table: string
  version: FormatVersion
  recorded: ColumnUnit[]
  /** The units of the new files. */
  added: Map<Field, FileUnits>
  /** The units of files that were ingested before their column's unit was recorded. */
  ingested: Map<Field, FileUnits>
}

/**
 * Returns the unit of each integer column of `schema` that has one, and writes new ones into the fields' docs.
 * Throws `RejectedError` if the values of some file cannot be expressed in it.
 */
export function resolveUnits(schema: StructType, request: UnitsRequest): ColumnUnit[] {
  const { table, version, added, ingested } = request
  return [...walkFields(schema)].flatMap(({ field, fieldPath }): ColumnUnit[] => {
    if (field.type.kind !== 'int') return []
    const recorded = request.recorded.find(({ fieldId }) => fieldId === field.id)
    const addedUnits: FileUnits = added.get(field) ?? new Map()
    const ingestedUnits: FileUnits = (!recorded && ingested.get(field)) || new Map()
    const column = formatFieldPath(fieldPath)
    if (listStatedUnits(ingestedUnits).length > 1) {
      throw new RejectedError(
        'SCHEMA_MISMATCH',
        `${describeUnits(column, ingestedUnits)}, and ${table} holds those values unscaled.`,
        {
          table,
          column,
          fix: buildMessage`Run ${referToJob('sync', { table, rebuild: true })} to convert them to one unit.`,
        },
      )
    }
    const unit = recorded?.unit ?? selectUnit(ingestedUnits, version) ?? selectUnit(addedUnits, version)
    if (unit === undefined) return []
    const units: FileUnits = new Map([...(recorded ? [[unit, table] as const] : ingestedUnits), ...addedUnits])
    const stated = listStatedUnits(units)
    const mixed = recorded?.mixed || stated.length > 1
    // Engines that rewrite a file drop its Arrow schema. Such integers are ambiguous only if the other files disagree.
    if (mixed && (units.has(undefined) || !stated.every((arrowType) => DURATIONS.has(arrowType)))) {
      throw new RejectedError(
        'SCHEMA_MISMATCH',
        `${describeUnits(column, units)}. Its files differ in unit, and not all can be converted to one.`,
        { table, column, fix: 'Rewrite the files with one type, or migrate them as separate tables.' },
      )
    }
    if (!recorded) documentUnit(fieldPath, unit)
    return [{ fieldId: field.id as number, unit, ...(mixed && { mixed }) }]
  })
}

/** Returns the durations of `signature` to rescale, by field id. `fields` has the table's field for each of its leaves. */
export function findDurationChanges(
  signature: FooterSignature,
  fields: (Field | undefined)[],
  units: ColumnUnit[] = [],
): Map<number, DurationChange> | undefined {
  const changes = new Map<number, DurationChange>()
  for (const { fieldId, unit } of units) {
    const fileUnit = signature.leaves[fields.findIndex((field) => field?.id === fieldId)]?.unit
    const [from, to] = [DURATIONS.get(fileUnit ?? '')?.unit, DURATIONS.get(unit)?.unit]
    if (from && to && from !== to) changes.set(fieldId, { from, to })
  }
  return changes.size > 0 ? changes : undefined
}
