import { asBuffer } from '../../common/bytes.js'
import { CorruptError, getErrorMessage } from '../../common/errors.js'
import { DELETE_FILE_PATH_ID, DELETE_POSITION_ID, type LiveFile } from '../../iceberg/data-file.js'
import { readDeletionVector } from '../../iceberg/deletion-vector.js'
import { buildNameMapping } from '../../iceberg/name-mapping.js'
import { ByteArrayCursor } from '../../parquet/byte-array-cursor.js'
import type { Column } from '../../parquet/column.js'
import { decodeScalars } from '../../parquet/scalars.js'
import type { Leaf } from '../../parquet/schema.js'
import { Cache } from '../../storage/cache.js'
import type { Storage } from '../../storage/storage.js'
import type { StructType } from '../../types/type.js'
import type { Batch } from './batch.js'
import { addNameMappingIfNeeded } from './field-matching.js'
import type { FileScanTask } from './file-scan-task.js'
import { openTaskFile, ProjectedFileReader } from './projected-file-reader.js'
import { indexLeavesById, type ReadTarget } from './read-target.js'

/** The number of decoded rows to cache. Delete files are immutable and apply to many data files. */
const CACHED_ROWS = 2_000_000
const ROWS_PER_CACHE_ENTRY = 100

export const POSITION_SCHEMA: StructType = {
  kind: 'struct',
  fields: [
    { id: DELETE_FILE_PATH_ID, name: 'file_path', required: false, type: { kind: 'string' } },
    { id: DELETE_POSITION_ID, name: 'pos', required: false, type: { kind: 'int', bits: 64, signed: true } },
  ],
}

/** A file larger than the cache counts as exactly its size, so that it is still decoded only once. */
const cache = new Cache<{ rowCount: number; content: Promise<unknown> }>(CACHED_ROWS, ({ rowCount }) =>
  Math.min(rowCount + ROWS_PER_CACHE_ENTRY, CACHED_ROWS),
)

/** Returns the cached content of `file`, or calls `read` and caches its result under `key` unless it fails. */
function readCached<T>(storage: Storage, key: string, file: LiveFile, read: () => Promise<T>): Promise<T> {
  const cached = cache.get(storage, key)
  if (cached) return cached.content as Promise<T>
  const content = read()
  cache.set(storage, key, { rowCount: file.rows, content })
  content.catch(() => cache.delete(storage, key))
  return content
}

/** Yields the `fieldIds` of every row of `file`, without applying deletes. */
export async function* readAllRows(
  storage: Storage,
  file: FileScanTask | LiveFile,
  target: ReadTarget,
  fieldIds: number[],
): AsyncGenerator<Batch> {
  const task = { constants: new Map(), ...file, deletes: [] }
  const parquet = await openTaskFile(storage, task)
  const reader = new ProjectedFileReader(task, addNameMappingIfNeeded(parquet, target), parquet)
  const missingId = 'content' in file ? fieldIds.find((id) => !reader.findSourceLeaf(id)) : undefined
  // A missing column would be read as nulls, and delete the wrong rows.
  if (missingId)
    throw new CorruptError(
      'CORRUPT_DATA_FILE',
      `The delete file ${file.location} lacks the column with field id ${missingId}.`,
      { file: file.location },
    )
  for (const rowGroup of reader.parquet.rowGroups) yield* reader.readBatches({ rowGroup, fieldIds })
}

/** Calls `visit` with each range of positions that a position delete file or a deletion vector removes from a data file. */
export async function visitPositions(
  storage: Storage,
  deletes: LiveFile,
  dataLocation: string,
  visit: (start: number, end: number) => void,
): Promise<void> {
  const { location, contentOffset: start, contentSize = 0 } = deletes
  if (start === undefined) {
    const byFile = await readCached(storage, location, deletes, () => readPositions(storage, deletes))
    for (const position of byFile.get(dataLocation) ?? []) visit(position, position + 1)
    return
  }
  const blob = await storage.read(location, { range: { start, end: start + contentSize } })
  try {
    readDeletionVector(blob, visit)
  } catch (error) {
    throw new CorruptError(
      'CORRUPT_DATA_FILE',
      `Cannot read the deletion vector at byte ${start} of ${location}: ${getErrorMessage(error)}.`,
      { file: location, cause: error },
    )
  }
}

/** Returns the positions in the position delete file `deletes`, by data file location. */
export async function readPositions(storage: Storage, deletes: LiveFile): Promise<Map<string, number[]>> {
  const target = { schema: POSITION_SCHEMA, nameMapping: buildNameMapping(POSITION_SCHEMA) }
  const leaves = indexLeavesById(POSITION_SCHEMA)
  const byFile = new Map<string, number[]>()
  for await (const { columns, rowCount } of readAllRows(storage, deletes, target, [...leaves.keys()])) {
    const [paths, positions] = Array.from(leaves, ([id, leaf]) =>
      decodeScalars((columns.get(id) as Column).values, leaf),
    )
    if (paths.length < rowCount || positions.length < rowCount)
      throw new CorruptError('CORRUPT_DATA_FILE', `The delete file ${deletes.location} has a null file_path or pos.`, {
        file: deletes.location,
      })
    for (const [row, path] of (paths as string[]).entries()) {
      if (!byFile.has(path)) byFile.set(path, [])
      byFile.get(path)?.push(Number(positions[row]))
    }
  }
  return byFile
}

/** Returns one key per row. Two keys are equal if and only if the bytes of `fieldIds` are, and null equals null. */
export function computeRowKeys({ columns, rowCount }: Batch, schema: StructType, fieldIds: number[]): string[] {
  const keys = new Array<string>(rowCount).fill('')
  for (const id of fieldIds) {
    const values = new ByteArrayCursor(columns.get(id) as Column, (indexLeavesById(schema).get(id) as Leaf).maxDef)
    const bytes = asBuffer(values.bytes)
    while (values.next()) {
      const { start, end } = values
      keys[values.entry] += values.isNull ? '-' : `${end - start}:${bytes.toString('latin1', start, end)}`
    }
  }
  return keys
}

/** Returns the `computeRowKeys` of the equality delete file `deletes`, read in the types of `target`. */
export function readEqualityKeys(
  storage: Storage,
  deletes: LiveFile,
  target: ReadTarget,
  fieldIds: number[],
): Promise<Set<string>> {
  const types = fieldIds.map((id) => indexLeavesById(target.schema).get(id)?.type)
  return readCached(storage, JSON.stringify([deletes.location, types]), deletes, async () => {
    const keys = new Set<string>()
    for await (const batch of readAllRows(
      storage,
      deletes,
      { schema: target.schema, nameMapping: target.nameMapping },
      fieldIds,
    )) {
      for (const key of computeRowKeys(batch, target.schema, fieldIds)) keys.add(key)
    }
    return keys
  })
}
