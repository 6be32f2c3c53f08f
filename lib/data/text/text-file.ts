import { LRUCache } from 'lru-cache'
import pLimit from 'p-limit'
import { ConflictError } from '../../common/errors.js'
import type { Column } from '../../parquet/column.js'
import type { ParquetFile } from '../../parquet/file.js'
import type { Chunk, RowGroup } from '../../parquet/footer.js'
import { buildLeaves, type Leaf } from '../../parquet/schema.js'
import type { Storage } from '../../storage/storage.js'
import { decodeField } from './decode-field.js'
import type { TextFormatName } from './extensions.js'
import { TEXT_FORMATS } from './registry.js'
import type { ParsedSplit, ScanOptions } from './text-format.js'
import type { TextLayout } from './text-layout.js'
import { createFileReader, openFileReader, type TextLocation } from './text-reader.js'

/** Geometry detection alternates between a file's first and last split. */
const CACHED_SPLIT_COUNT = 2

/** A text file with the interface of a Parquet file. Each split is a row group, which is parsed when it is read. */
export interface TextFile extends ParquetFile {
  /** Returns the line on which `row`, counted from 0 within the file, starts. */
  findLine(row: number): Promise<number>
}

/** Reads all of `file` in bounded memory, and returns its schema and splits. */
export async function scanTextFile(
  storage: Storage,
  file: TextLocation,
  format: TextFormatName,
  options: ScanOptions = {},
): Promise<TextLayout> {
  const reader = await openFileReader(storage, file)
  return { ...(await TEXT_FORMATS[format].scan(reader, options)), format, isGzipped: reader.isGzipped }
}

function buildRowGroups({ splits, firstValueSplits }: TextLayout, fieldIndexes: number[]): RowGroup[] {
  let nextRow = 0
  return splits.map(({ start, end, rowCount }, splitIndex) => {
    // An estimate: an equal share of the text, and the growth of a short number to 8 bytes.
    const uncompressedBytes = Math.ceil((end - start) / fieldIndexes.length) + 2 * rowCount
    const chunk: Chunk = {
      start: 0,
      end: 0,
      codec: 0,
      encodings: [0],
      entryCount: rowCount,
      uncompressedBytes,
      statistics: {},
    }
    const nullChunk = { ...chunk, statistics: { nullCount: rowCount } }
    const chunks = fieldIndexes.map((fieldIndex) => (splitIndex < firstValueSplits[fieldIndex] ? nullChunk : chunk))
    nextRow += rowCount
    return { firstRow: nextRow - rowCount, rowCount, chunks }
  })
}

/** Opens `file`, whose `layout` is from `scanTextFile`. Reads nothing. */
export function openTextFile(storage: Storage, file: TextLocation, layout: TextLayout): TextFile {
  const { location, size } = file
  const { schema, splits } = layout
  const leaves = buildLeaves(schema)
  const fieldIndexes = leaves.map(({ fieldPath }) => schema.fields.indexOf(fieldPath[0]))
  const rowGroups = buildRowGroups(layout, fieldIndexes)
  const splitsByFirstRow = new Map(rowGroups.map(({ firstRow }, index) => [firstRow, splits[index]]))
  const reader = createFileReader(storage, file, layout.isGzipped)
  const readMutex = pLimit(1)
  const cache = new LRUCache<number, { parsed: ParsedSplit; columns: Map<Leaf, Column> }>({ max: CACHED_SPLIT_COUNT })

  const loadSplit = ({ firstRow }: RowGroup) =>
    readMutex(async () => {
      const cached = cache.get(firstRow)
      if (cached) return cached
      const split = splitsByFirstRow.get(firstRow) as TextLayout['splits'][number]
      const bytes = await reader.readBytes(split.start, split.end)
      if (bytes.length !== split.end - split.start)
        throw new ConflictError('FILE_CHANGED', `${location} is shorter than when it was scanned.`, { file: location })
      const parsed = TEXT_FORMATS[layout.format].parseSplit(bytes, split, layout.dialect, location)
      const loaded = { parsed, columns: new Map<Leaf, Column>() }
      cache.set(firstRow, loaded)
      return loaded
    })

  return {
    location,
    size,
    schema,
    leaves,
    legacyLayouts: [],
    rowGroups,
    rowCount: splits.reduce((total, { rowCount }) => total + rowCount, 0),
    keyValues: layout.keyValues ?? new Map(),
    createdBy: '',
    bytesRead: 0,
    read: (start, end) => storage.read(location, { range: { start, end }, version: file.version }),
    async decodeChunk(rowGroup, leaf) {
      const { parsed, columns } = await loadSplit(rowGroup)
      if (!columns.has(leaf)) {
        const fieldIndex = fieldIndexes[leaf.index]
        const fieldLeaves = leaves.slice(fieldIndexes.indexOf(fieldIndex), fieldIndexes.lastIndexOf(fieldIndex) + 1)
        for (const [index, column] of decodeField(parsed, fieldIndex, fieldLeaves, location).entries())
          columns.set(fieldLeaves[index], column)
      }
      return columns.get(leaf) as Column
    },
    async findLine(row) {
      const rowGroup = rowGroups.findLast(({ firstRow }) => firstRow <= row) as RowGroup
      return (await loadSplit(rowGroup)).parsed.getLine(row - rowGroup.firstRow)
    },
  }
}
