import { mapConcurrently } from '../../../common/concurrency.js'
import { MiB } from '../../../common/units.js'
import { splitRange } from '../../../data/read/batch.js'
import { heap } from '../../../parquet/arena.js'
import { ChunkReader } from '../../../parquet/chunk-reader.js'
import type { Column } from '../../../parquet/column.js'
import { findEntryAtLevel } from '../../../parquet/levels.js'
import { readColumnBatches } from '../../../parquet/row-group-reader.js'
import { decodeScalars } from '../../../parquet/scalars.js'
import type { Leaf } from '../../../parquet/schema.js'
import { getChunkStatistics, type Statistics } from '../../../parquet/statistics.js'
import { openSourceFile } from '../../../sources/open-source-file.js'
import type { SourceFile } from '../../../sources/source.js'
import { isRemote } from '../../../storage/location.js'
import type { Storage } from '../../../storage/storage.js'
import { createLosslessTest } from '../../../types/cast-scalar.js'
import type { Field, PrimitiveType } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'

const CONCURRENT_FILES = 8
const BATCH_ROW_COUNT = 65_536
const MAX_BATCH_BYTES = 2 * MiB

/** A field of the schema that `files` share. */
export interface FileField {
  signature: FooterSignature
  field: Field
  files: SourceFile[]
  rowCount: number
}

interface ValueSearch {
  /** Returns whether a chunk has a match, or undefined if its `statistics` do not decide that. */
  searchStatistics(statistics: Statistics, rowCount: number, leaf: Leaf): boolean | undefined
  searchColumn(column: Column, leaf: Leaf): boolean
}

/** Returns whether the first leaf of `field` has a match in some file. Opens no further file after the first match. */
async function searchFiles(storage: Storage, fileField: FileField, search: ValueSearch): Promise<boolean> {
  const leafIndex = fileField.signature.leaves.findIndex(({ fieldPath }) => fieldPath.includes(fileField.field))
  const searchFile = async (file: SourceFile): Promise<boolean> => {
    const parquet = await openSourceFile(storage, file)
    const leaf = parquet.leaves[leafIndex]
    for (const rowGroup of parquet.rowGroups.filter(({ rowCount }) => rowCount > 0)) {
      const statistics = getChunkStatistics(parquet, leaf, rowGroup.chunks[leafIndex])
      const hasMatch = search.searchStatistics(statistics, rowGroup.rowCount, leaf)
      if (hasMatch) return true
      if (hasMatch === false) continue
      const batches = readColumnBatches([new ChunkReader(parquet, rowGroup, leaf)], {
        ranges: splitRange({ start: 0, end: rowGroup.rowCount }, BATCH_ROW_COUNT),
        maxValueBytes: MAX_BATCH_BYTES,
        isRemote: isRemote(file.location),
        arena: heap,
      })
      for await (const { columns } of batches) if (search.searchColumn(columns[0], leaf)) return true
    }
    return false
  }
  let isFound = false
  await mapConcurrently(leafIndex < 0 ? [] : fileField.files, CONCURRENT_FILES, async (file) => {
    if (!isFound && (await searchFile(file))) isFound = true
  })
  return isFound
}

/** Returns whether `fileField` is not null somewhere. An empty list and a struct of nulls count as values. */
export function hasValues(storage: Storage, fileField: FileField): Promise<boolean> {
  const { signature, field } = fileField
  const depth = signature.leaves.map(({ fieldPath }) => fieldPath.indexOf(field)).find((index) => index >= 0) ?? 0
  return searchFiles(storage, fileField, {
    searchStatistics({ nullCount }, rowCount, leaf) {
      if (nullCount === rowCount) return depth === leaf.fieldPath.length - 1 ? false : undefined
      return nullCount === undefined ? undefined : true
    },
    searchColumn: (column, leaf) => findEntryAtLevel(column, leaf.defined[depth]) >= 0,
  })
}

/** Returns whether every value of the primitive `fileField` can be cast to `type` without loss. */
export async function canCastValues(storage: Storage, fileField: FileField, type: PrimitiveType): Promise<boolean> {
  const from = fileField.field.type as PrimitiveType
  const isBytes = from.kind === 'binary' || from.kind === 'fixed'
  if (type.kind === 'binary' || (type.kind === 'string' && !isBytes)) return true
  const isLossless = createLosslessTest(from, type)
  // A float represents every integer up to the size of its significand.
  const maxExactInteger = from.kind === 'int' && type.kind === 'float' ? 2 ** (type.bits === 64 ? 53 : 24) : -1
  const isExactBound = (bound: unknown): boolean => Math.abs(Number(bound)) < maxExactInteger
  return !(await searchFiles(storage, fileField, {
    searchStatistics: ({ nullCount, min, max }, rowCount) =>
      nullCount === rowCount || [min, max].every(isExactBound) ? false : undefined,
    searchColumn: ({ values }, leaf) => !decodeScalars(values, leaf).every(isLossless),
  }))
}
