import { RejectedError } from '../../common/errors.js'
import { LAST_UPDATED_SEQUENCE_NUMBER_ID, ROW_ID } from '../../iceberg/data-file.js'
import { parseScalarJson } from '../../iceberg/values.js'
import { asUint8Array } from '../../parquet/arena.js'
import type { Column, Values } from '../../parquet/column.js'
import { countLevel, findEntryAtLevel, findRowOfEntry } from '../../parquet/levels.js'
import { encodeScalars } from '../../parquet/scalars.js'
import { getLeafField, isRepeating, type Leaf } from '../../parquet/schema.js'
import { toDirectValues } from '../../parquet/take.js'
import { createEmptyValues } from '../../parquet/value-decoder.js'
import { formatType } from '../../types/glue-printer.js'
import { formatFieldPath, type Scalar } from '../../types/type.js'
import { CastError, createDurationCast, findCast, findDriftCast, type ValueProblem } from '../convert/casts.js'
import type { RowSpan } from './batch.js'
import type { LeafMatch } from './field-matching.js'
import type { FileScanTask } from './file-scan-task.js'
import { type ShreddedVariant, unshredVariant } from './shredded-variant.js'

/** Computes one leaf of the table from the `sources` leaves of a file. */
export interface ColumnReader {
  sources: Leaf[]
  read(columns: Column[], span: RowSpan): Column
}

/** Marks, in a level table, a null in the source where the target is required. */
const INVALID_LEVEL = 255

function createRowError(
  task: FileScanTask,
  target: Leaf,
  row: number,
  { code, problem, fix }: ValueProblem,
): RejectedError {
  const context = { file: task.location, column: formatFieldPath(target.fieldPath), row }
  return new RejectedError(code, `Column ${context.column} of ${context.file}, row ${row}, ${problem}.`, {
    ...context,
    fix,
  })
}

/**
 * Returns the target's definition level for each of the source's. `definedLevel` applies if all `depth` fields are
 * present.
 */
function buildLevelTable(source: Leaf | undefined, target: Leaf, depth: number, definedLevel: number): Uint8Array {
  return Uint8Array.from({ length: (source?.maxDef ?? 0) + 1 }, (_, level) => {
    for (let i = 0; source && i < depth; i++) {
      if (level < source.defined[i]) return target.fieldPath[i].required ? INVALID_LEVEL : target.defined[i] - 1
      if (isRepeating(target.fieldPath[i]) && level === source.defined[i]) return target.defined[i]
    }
    return definedLevel
  })
}

function createLevelMapper(
  table: Uint8Array,
  task: FileScanTask,
  target: Leaf,
): (column: Column, span: RowSpan) => Column['def'] {
  if (table.every((level, index) => level === index)) return (column) => column.def
  return (column, span) => {
    const { def } = column
    const mapped = typeof def === 'number' ? table[def] : def.map((level) => table[level])
    const invalidEntry =
      typeof mapped === 'number' ? (mapped === INVALID_LEVEL ? 0 : -1) : mapped.indexOf(INVALID_LEVEL)
    if (invalidEntry < 0) return mapped
    throw createRowError(task, target, span.firstRow + findRowOfEntry(column, invalidEntry), {
      code: 'INVALID_VALUE',
      problem: 'is null where the table requires a value',
    })
  }
}

function findEntryOfValue({ def }: Column, maxDef: number, index: number): number {
  let seen = 0
  return typeof def === 'number' ? index : def.findIndex((level) => level === maxDef && seen++ === index)
}

function createCastReader(task: FileScanTask, match: LeafMatch, target: Leaf, losses?: string[]): ColumnReader {
  const source = match.source as Leaf
  const durationChange = task.durationChanges?.get(getLeafField(target).id as number)
  const cast = durationChange
    ? createDurationCast(durationChange, source, target, losses)
    : (match.mayDrift && findDriftCast(source, target)) || findCast(source, target, losses)
  if (!cast) {
    const column = formatFieldPath(target.fieldPath)
    const types = `${formatType(source.type)} in ${task.location} but ${formatType(target.type)} in the table`
    throw new RejectedError('SCHEMA_MISMATCH', `Column ${column} is ${types}.`, { file: task.location, column })
  }
  return createValuesReader(task, source, target, [source], ([{ values }]) =>
    cast === 'copy' ? values : cast(toDirectValues(values)),
  )
}

function createVariantReader(task: FileScanTask, variant: ShreddedVariant, target: Leaf): ColumnReader {
  const { metadata, leaves } = variant
  return createValuesReader(task, metadata, target, leaves, (columns) => unshredVariant(variant, columns))
}

/** Returns a reader with the levels of `source`, one of `sources`. `computeValues` may throw `CastError`. */
function createValuesReader(
  task: FileScanTask,
  source: Leaf,
  target: Leaf,
  sources: Leaf[],
  computeValues: (columns: Column[]) => Values,
): ColumnReader {
  const mapLevels = createLevelMapper(
    buildLevelTable(source, target, target.fieldPath.length, target.maxDef),
    task,
    target,
  )
  const sourceIndex = sources.indexOf(source)
  return {
    sources,
    read(columns, span) {
      const column = columns[sourceIndex]
      try {
        const values = computeValues(columns)
        return { ...column, def: mapLevels(column, span), values }
      } catch (error) {
        if (!(error instanceof CastError)) throw error
        const row = findRowOfEntry(column, findEntryOfValue(column, source.maxDef, error.index))
        throw createRowError(task, target, span.firstRow + row, error.details)
      }
    },
  }
}

/** Returns `column` without the entries that repeat deeper than `maxRep`, which leaves the levels of an ancestor. */
function takeAncestorLevels(column: Column, maxRep: number): Column {
  const { rep, def } = column
  if (!rep) return column
  const kept = rep.filter((level) => level <= maxRep)
  const keptDef = typeof def === 'number' ? def : def.filter((_, entry) => rep[entry] <= maxRep)
  return { ...column, entryCount: kept.length, rep: maxRep > 0 ? kept : undefined, def: keptDef }
}

/** Returns a reader that gives `value` wherever the ancestors that the file has are not null. */
function createConstantReader(
  task: FileScanTask,
  { source, depth, mustBeNull }: LeafMatch,
  target: Leaf,
  value: Scalar | null,
): ColumnReader {
  const nullLevel = target.fieldPath[depth].required ? INVALID_LEVEL : target.defined[depth] - 1
  const mapLevels = createLevelMapper(
    buildLevelTable(source, target, depth, value === null ? nullLevel : target.maxDef),
    task,
    target,
  )
  const maxRep = target.fieldPath.slice(0, depth).filter(isRepeating).length
  const emptyValues = createEmptyValues(target)
  const dictionary = value === null ? undefined : encodeScalars([value], target)
  return {
    sources: source ? [source] : [],
    read([column], span) {
      const valueEntry = source && mustBeNull ? findEntryAtLevel(column, source.defined[depth]) : -1
      if (valueEntry >= 0) {
        throw createRowError(task, target, span.firstRow + findRowOfEntry(column, valueEntry), {
          code: 'SCHEMA_MISMATCH',
          problem: `holds a ${source?.fieldPath[depth].type.kind}, expected a ${target.fieldPath[depth].type.kind}`,
        })
      }
      const flat = { rowCount: span.rowCount, entryCount: span.rowCount, rep: undefined, def: 0, values: emptyValues }
      const levels = source ? takeAncestorLevels(column, maxRep) : flat
      const def = mapLevels(levels, span)
      const count = countLevel(def, target.maxDef, 0, levels.entryCount)
      return {
        ...levels,
        def,
        values: dictionary ? { kind: 'dictionary', count, ids: new Int32Array(count), dictionary } : emptyValues,
      }
    },
  }
}

/**
 * Returns a reader of Iceberg v3 row lineage: a stored null is replaced with the value inherited from the manifest
 * entry.
 */
function createLineageReader(
  stored: ColumnReader,
  target: Leaf,
  getInheritedValue: (row: number) => number,
): ColumnReader {
  return {
    sources: stored.sources,
    read(columns, span) {
      const column = stored.read(columns, span)
      const { bytes, count } = toDirectValues(column.values)
      const storedValues = new BigInt64Array(bytes.buffer, bytes.byteOffset, count)
      const longs = new BigInt64Array(span.rowCount)
      for (let row = 0, valueIndex = 0; row < span.rowCount; row++) {
        const isStored = countLevel(column.def, target.maxDef, row, row + 1) === 1
        longs[row] = isStored ? storedValues[valueIndex++] : BigInt(getInheritedValue(span.firstRow + row))
      }
      return {
        ...column,
        def: target.maxDef,
        values: { kind: 'fixed', count: span.rowCount, width: 8, bytes: asUint8Array(longs) },
      }
    },
  }
}

function createStoredReader(task: FileScanTask, match: LeafMatch, target: Leaf, losses?: string[]): ColumnReader {
  const constant = task.constants.get(getLeafField(target).id as number)
  const last = target.fieldPath.length - 1
  if (constant !== undefined && !(match.isExact && last > 0)) {
    return createConstantReader(task, match.isExact ? { depth: 0, isExact: false } : match, target, constant)
  }
  if (match.variant) return createVariantReader(task, match.variant, target)
  if (match.isExact) return createCastReader(task, match, target, losses)
  // A missing struct with a default stands for the defaults of its fields.
  const missing = target.fieldPath.slice(match.depth)
  const firstWithoutDefault = missing.findIndex(
    ({ initialDefault }) => initialDefault === undefined || initialDefault === null,
  )
  if (firstWithoutDefault === 0) return createConstantReader(task, match, target, null)
  if (firstWithoutDefault > 0 || missing.some(isRepeating)) {
    const column = formatFieldPath(target.fieldPath)
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `Column ${column} lies in a nested default value, which geoberg cannot fill in.`,
      { file: task.location, column },
    )
  }
  return createConstantReader(task, match, target, parseScalarJson(target.type, getLeafField(target).initialDefault))
}

/**
 * Returns the reader that computes `target` from `match`, by copying, remapping levels, casting or filling in a
 * constant.
 */
export function createColumnReader(
  task: FileScanTask,
  match: LeafMatch,
  target: Leaf,
  losses?: string[],
): ColumnReader {
  const stored = createStoredReader(task, match, target, losses)
  const { firstRowId, sequenceNumber } = task
  const { id } = getLeafField(target)
  if (firstRowId === undefined) return stored
  if (id === ROW_ID) return createLineageReader(stored, target, (row) => firstRowId + row)
  return id === LAST_UPDATED_SEQUENCE_NUMBER_ID ? createLineageReader(stored, target, () => sequenceNumber) : stored
}
