import { findRangeProblem } from '../../../geometry/geography.js'
import type { Chunk, Footer } from '../../../parquet/footer.js'
import type { Leaf } from '../../../parquet/schema.js'
import type { LegacyLayout } from '../../../parquet/schema-reader.js'
import { getChunkStatistics, hasInvertedBounds } from '../../../parquet/statistics.js'
import { formatFieldPath } from '../../../types/type.js'

/** By the `CompressionCodec` values of parquet.thrift. */
const UNPORTABLE_CODECS = new Map([
  [3, 'LZO'],
  [4, 'Brotli'],
  [5, 'the deprecated LZ4 codec'],
  [7, 'LZ4_RAW'],
])

const [PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT] = [0, 5, 9]

const LEGACY_LAYOUT_NAMES: Record<LegacyLayout['kind'], string> = {
  'bare-repeated': 'a repeated field outside a list',
  'two-level-list': 'a legacy two-level list',
  'optional-map-key': 'a map with optional keys',
  'map-without-values': 'a map without values',
  'legacy-map': 'a legacy map',
  variant: 'a variant',
}

/** Annotations that at least one reader has no Iceberg type for. */
const UNPORTABLE_ANNOTATIONS = new Set(['JSON', 'BSON', 'ENUM', 'UNRECOGNISED'])

/**
 * Returns whether `chunk` may have deltas of 33 bits. DuckDB computes those of 32-bit values without wrapping, which
 * the format forbids and Arrow's reader rejects. They need values that are at least 2^31 apart.
 */
function mayHaveWideDeltas({ createdBy }: Footer, leaf: Leaf, { encodings, statistics }: Chunk): boolean {
  if (leaf.physical !== 'INT32' || !encodings.includes(DELTA_BINARY_PACKED) || !createdBy.startsWith('DuckDB'))
    return false
  const [min, max] = [statistics.min, statistics.max].map((bytes) =>
    bytes?.length === 4 ? Buffer.from(bytes).readInt32LE() : undefined,
  )
  return min === undefined || max === undefined || max - min >= 2 ** 31
}

/** Returns the encoding or statistics of `chunk` that some reader mishandles, as a predicate of its column. */
function findChunkIncompatibility(footer: Footer, leaf: Leaf, chunk: Chunk): string | undefined {
  const { encodings, statistics } = chunk
  if (encodings.includes(BYTE_STREAM_SPLIT)) return 'has the BYTE_STREAM_SPLIT encoding'
  if (mayHaveWideDeltas(footer, leaf, chunk)) return "has DuckDB's delta encoding of 32-bit integers with a wide range"
  // The rewrite checks each value, and gives the file its bounds.
  if (
    leaf.type.kind === 'geography' &&
    statistics.nullCount !== chunk.entryCount &&
    (!statistics.bbox || findRangeProblem(statistics.bbox))
  )
    return 'is geography without statistics that show its coordinates to be in range'
  if (!statistics.min) return undefined
  // Iceberg Java compares UUIDs as signed numbers, and so skips row groups that it should read.
  if (leaf.type.kind === 'uuid') return 'is a UUID with statistics'
  if (hasInvertedBounds(statistics, leaf, footer.createdBy)) return 'has statistics whose min is above their max'
  // Old writers ordered the bytes of decimals wrongly, and readers skip row groups by those bounds.
  if (leaf.type.kind === 'decimal' && getChunkStatistics(footer, leaf, chunk).min === undefined)
    return 'has wrong statistics from an old writer'
  return undefined
}

/** Returns the layout, codec, encoding or statistics in `footer` that some reader mishandles in any table. */
export function findStorageIncompatibility(footer: Footer): string | undefined {
  const { leaves, legacyLayouts, rowGroups } = footer
  if (legacyLayouts.length > 0)
    return `column ${legacyLayouts[0].column} is ${LEGACY_LAYOUT_NAMES[legacyLayouts[0].kind]}`
  for (const leaf of leaves) {
    const { fieldPath, index, annotation = '' } = leaf
    if (UNPORTABLE_ANNOTATIONS.has(annotation))
      return `column ${formatFieldPath(fieldPath)} is annotated as ${annotation}`
    for (const { chunks } of rowGroups) {
      const chunk = chunks[index]
      if (UNPORTABLE_CODECS.has(chunk.codec)) return `it is compressed with ${UNPORTABLE_CODECS.get(chunk.codec)}`
      const incompatibility = findChunkIncompatibility(footer, leaf, chunk)
      if (incompatibility) return `column ${formatFieldPath(fieldPath)} ${incompatibility}`
    }
  }
  return undefined
}

/** Returns whether the file has RLE booleans or variable-length decimals, which Spark's vectorized reader rejects. */
export function needsRowReader({ leaves, rowGroups }: Footer): boolean {
  return leaves.some(({ type, physical, index }) =>
    physical === 'BOOLEAN'
      ? rowGroups.some(({ chunks }) => !chunks[index].encodings.includes(PLAIN))
      : physical === 'BYTE_ARRAY' && type.kind === 'decimal',
  )
}
