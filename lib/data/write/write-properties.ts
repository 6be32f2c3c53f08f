import { RejectedError } from '../../common/errors.js'
import { getDataDirectory, type TableMetadata } from '../../iceberg/metadata.js'
import { MetricsModes } from '../../iceberg/metrics-modes.js'
import { findField } from '../../iceberg/schema.js'
import { COMPRESSORS, type CodecName, isWritableCodec } from '../../parquet/codecs.js'
import { isWithin } from '../../storage/location.js'
import type { ObjectStorageLayout } from '../../table/file-names.js'
import { formatFieldPath } from '../../types/type.js'

const CODEC_KEY = 'write.parquet.compression-codec'
const LEVEL_KEY = 'write.parquet.compression-level'
const BLOOM_FILTER_PREFIX = 'write.parquet.bloom-filter-enabled.column.'

/** What a table's `write.*` properties specify for new data files. Plain data, so a plan can store it. */
export interface WriteProperties {
  /** Default: zstd. */
  codec?: CodecName
  /** Default: that of the codec. */
  compressionLevel?: number
  /** Absent if data files go directly into the data directory. */
  objectStorage?: ObjectStorageLayout
}

const isTrue = (text: string | undefined): boolean => text?.toLowerCase() === 'true'

function getRequestedCodec({ properties }: TableMetadata): string {
  const name = properties[CODEC_KEY]?.toLowerCase() ?? 'zstd'
  // PyIceberg passes the name to pyarrow, which calls it `none`.
  return name === 'none' ? 'uncompressed' : name
}

/** Parses the `write.*` properties of `metadata`. Throws `RejectedError` for an invalid level or metrics mode. */
export function parseWriteProperties(metadata: TableMetadata): WriteProperties {
  // The modes apply at commit. Parsing them here fails a job before it writes any data file.
  new MetricsModes(metadata)
  const codec = getRequestedCodec(metadata)
  return {
    ...(isWritableCodec(codec) && { codec, compressionLevel: parseCompressionLevel(metadata, codec) }),
    objectStorage: getObjectStorageLayout(metadata),
  }
}

function parseCompressionLevel({ properties }: TableMetadata, codec: CodecName): number | undefined {
  const text = properties[LEVEL_KEY]
  const { levels } = COMPRESSORS[codec]
  if (text === undefined || !levels) return undefined
  const level = Number(text)
  if (/^-?\d+$/.test(text) && level >= levels.min && level <= levels.max) return level
  throw new RejectedError('INVALID_PROPERTY', `The table property ${LEVEL_KEY} is "${text}".`, {
    fix: `For ${codec}, set it to an integer from ${levels.min} to ${levels.max}.`,
  })
}

function getObjectStorageLayout(metadata: TableMetadata): ObjectStorageLayout | undefined {
  const { properties, location } = metadata
  if (!isTrue(properties['write.object-storage.enabled'])) return undefined
  // As in Iceberg Java, a data directory that tables may share gets the last two segments of the table's location.
  const isShared = !isWithin(getDataDirectory(metadata), location)
  return {
    tablePath: isShared ? location.split('/').filter(Boolean).slice(-2).join('/') : undefined,
    partitionedPaths: isTrue(properties['write.object-storage.partitioned-paths'] ?? 'true'),
  }
}

/** Returns a warning for each `write.*` property of `metadata` that new data files do not satisfy. */
export function listWriteWarnings(metadata: TableMetadata): string[] {
  const warnings: string[] = []
  const codec = getRequestedCodec(metadata)
  if (!isWritableCodec(codec)) {
    warnings.push(`The table has ${CODEC_KEY}=${codec}, which geoberg cannot write. Its new data files use zstd.`)
  }
  const bloomFilterColumns = Object.entries(metadata.properties)
    .filter(([key, value]) => key.startsWith(BLOOM_FILTER_PREFIX) && isTrue(value))
    .map(([key]) => key.slice(BLOOM_FILTER_PREFIX.length))
  if (bloomFilterColumns.length > 0) {
    warnings.push(
      `The table enables bloom filters for ${bloomFilterColumns.join(', ')}, and geoberg writes none. Its new data ` +
        'files have no bloom filters, so equality filters on those columns may read more row groups.',
    )
  }
  return warnings
}

/** Returns a warning if `metadata` has a default sort order, which other engines apply when they rewrite files. */
export function listSortOrderWarnings(metadata: TableMetadata): string[] {
  const sortOrder = metadata['sort-orders'].find((order) => order['order-id'] === metadata['default-sort-order-id'])
  const sortFields = (sortOrder?.fields ?? []) as { 'source-id': number }[]
  if (sortFields.length === 0) return []
  const names = sortFields.map((field) => formatFieldPath(findField(metadata, field['source-id']) ?? []))
  return [
    `The table has a sort order on ${names.join(', ')}. Clustered files are not in that order, and an engine that ` +
      'applies it when it compacts them undoes the clustering. In Spark, ALTER TABLE ... WRITE UNORDERED removes it.',
  ]
}
