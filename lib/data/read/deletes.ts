import { mapConcurrently } from '../../common/concurrency.js'
import { CorruptError, RejectedError } from '../../common/errors.js'
import { formatCount } from '../../common/units.js'
import type { LiveFile } from '../../iceberg/data-file.js'
import { openParquet } from '../../parquet/file.js'
import type { Storage } from '../../storage/storage.js'
import type { StructType, Type } from '../../types/type.js'
import type { Batch } from './batch.js'
import { computeRowKeys, readAllRows, readEqualityKeys, visitPositions } from './delete-files.js'
import type { FileScanTask } from './file-scan-task.js'
import type { Deletes } from './projected-file-reader.js'
import { indexLeavesById, type ReadTarget } from './read-target.js'

const CONCURRENT_FILES = 8
/** The limit per data file, since the keys are held in memory. */
const MAX_EQUALITY_DELETES = 10_000_000
/** Above this number of key sets, one merged set is faster than a lookup in each. */
const MAX_SEPARATE_SETS = 4

/** Calls `visit` with each row of the batch that an equality delete removes. */
type Matcher = (batch: Batch, visit: (row: number) => void) => void

/** Loads the position deletes, deletion vectors and equality deletes of `task`. */
export async function loadDeletes(storage: Storage, task: FileScanTask, target: ReadTarget): Promise<Deletes> {
  const deleted = new Uint8Array(Math.ceil(task.rows / 8))
  const markDeleted = (start: number, end: number): void => {
    for (let row = Math.max(start, 0); row < Math.min(end, task.rows); row++) deleted[row >>> 3] |= 1 << (row & 7)
  }
  const positionDeletes = task.deletes.filter((file) => file.content === 'position-deletes')
  await mapConcurrently(positionDeletes, CONCURRENT_FILES, (file) =>
    visitPositions(storage, file, task.location, markDeleted),
  )

  const fieldIds = new Set<number>()
  const matchers: Matcher[] = []
  for (const { equalityIds, files } of groupEqualityDeletes(task)) {
    if (equalityIds.every((id) => indexLeavesById(target.schema).has(id))) {
      for (const id of equalityIds) fieldIds.add(id)
      matchers.push(await createMatcher(storage, files, target, equalityIds))
      continue
    }
    // A column that has since been dropped still deletes rows. No batch has it, so it is read here.
    const schema = widenType((await openParquet(storage, files[0])).schema) as StructType
    const keyTarget = { schema, nameMapping: target.nameMapping }
    const match = await createMatcher(storage, files, keyTarget, equalityIds)
    for await (const batch of readAllRows(storage, task, keyTarget, equalityIds)) {
      match(batch, (row) => markDeleted(batch.firstRow + row, batch.firstRow + row + 1))
    }
  }

  function computeKeepMask(batch: Batch): Uint8Array | undefined {
    let mask: Uint8Array | undefined
    const clearRow = (row: number): void => {
      mask ??= new Uint8Array(batch.rowCount).fill(1)
      mask[row] = 0
    }
    for (let row = 0, position = batch.firstRow; row < batch.rowCount; row++, position++) {
      if ((deleted[position >>> 3] >> (position & 7)) & 1) clearRow(row)
    }
    for (const match of matchers) match(batch, clearRow)
    return mask
  }
  return { fieldIds: [...fieldIds], computeKeepMask }
}

/** Groups the equality delete files of `task` by the columns that they compare. Throws if they have too many rows. */
function groupEqualityDeletes(task: FileScanTask): { equalityIds: number[]; files: LiveFile[] }[] {
  const groups = new Map<string, { equalityIds: number[]; files: LiveFile[] }>()
  let rowCount = 0
  for (const file of task.deletes.filter(({ content }) => content === 'equality-deletes')) {
    if (!file.equalityIds?.length)
      throw new CorruptError(
        'CORRUPT_METADATA',
        `The manifest entry of the equality delete file ${file.location} has no equality_ids.`,
        { file: file.location },
      )
    const equalityIds = file.equalityIds.toSorted((a, b) => a - b)
    const group = groups.get(equalityIds.join()) ?? { equalityIds, files: [] }
    groups.set(equalityIds.join(), group)
    group.files.push(file)
    rowCount += file.rows
  }
  if (rowCount <= MAX_EQUALITY_DELETES) return [...groups.values()]
  throw new RejectedError(
    'LIMIT_EXCEEDED',
    `${formatCount(rowCount, 'equality delete')} apply to ${task.location}, and geoberg handles ${MAX_EQUALITY_DELETES.toLocaleString('en-US')}.`,
    { file: task.location, fix: 'Compact the table with the engine that writes it first.' },
  )
}

async function createMatcher(
  storage: Storage,
  files: LiveFile[],
  target: ReadTarget,
  equalityIds: number[],
): Promise<Matcher> {
  let keySets = await mapConcurrently(files, CONCURRENT_FILES, (file) =>
    readEqualityKeys(storage, file, target, equalityIds),
  )
  if (keySets.length > MAX_SEPARATE_SETS) keySets = [new Set(keySets.flatMap((keys) => [...keys]))]
  return (batch, visit) =>
    computeRowKeys(batch, target.schema, equalityIds).forEach((key, row) => {
      if (keySets.some((keys) => keys.has(key))) visit(row)
    })
}

/** Returns the widest type that `type` can be promoted to, so that files of any schema version can be compared. */
function widenType(type: Type): Type {
  if (type.kind === 'int' || type.kind === 'float') return { ...type, bits: 64 }
  if (type.kind === 'decimal') return { ...type, precision: 38 }
  if (type.kind !== 'struct') return type
  return { ...type, fields: type.fields.map((field) => ({ ...field, required: false, type: widenType(field.type) })) }
}
