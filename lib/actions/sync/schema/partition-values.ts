import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import { compareScalars } from '../../../iceberg/bounds.js'
import type { Partition } from '../../../iceberg/data-file.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getCurrentSchema } from '../../../iceberg/schema.js'
import { ChunkReader } from '../../../parquet/chunk-reader.js'
import type { ParquetFile } from '../../../parquet/file.js'
import { decodeScalars } from '../../../parquet/scalars.js'
import type { Leaf } from '../../../parquet/schema.js'
import { getChunkStatistics } from '../../../parquet/statistics.js'
import { escapeGlob } from '../../../sources/exclusion.js'
import { inferPartitionType, isNullSpelling } from '../../../sources/partition-types.js'
import type { Listing, PartitionKey, SourceFile } from '../../../sources/source.js'
import { getParentLocation } from '../../../storage/location.js'
import { formatType } from '../../../types/glue-printer.js'
import { parseScalar } from '../../../types/parse-scalar.js'
import type { Field, Scalar, Type } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import { encodeValuePresence, hasNoValues } from '../footers/sample-files.js'

const ROWS_PER_READ = 65_536
/** Keys that count time, whose zero padding has no meaning: `month=01` follows `month=12`. */
const CALENDAR_KEY = /(^|_)(month|mm|week|day|dd|doy|hour|hh|hr|minute|second|[mdh])$/i

function parsePartitionValue(type: Type, text: string | null): Scalar | null | undefined {
  if (text === null) return null
  if (type.kind === 'binary') return Buffer.from(text)
  return parseScalar(type, text) ?? (isNullSpelling(text) ? null : undefined)
}

function findKeyLeaf<L extends Pick<Leaf, 'fieldPath'>>(leaves: L[], key: string): L | undefined {
  return leaves.find(({ fieldPath }) => fieldPath.length === 1 && fieldPath[0].name.toLowerCase() === key.toLowerCase())
}

/** Returns whether `text`, a value of `key`, means null because the file's own column for `key` has no value. */
function isConfirmedNull(
  text: string | null,
  key: string,
  leaves: Pick<Leaf, 'fieldPath'>[],
  valuePresence: string,
): boolean {
  const leaf = text !== null && isNullSpelling(text) ? findKeyLeaf(leaves, key) : undefined
  return leaf !== undefined && hasNoValues(valuePresence, leaves.indexOf(leaf))
}

/** Returns the partition values of `file`, whose footer is `footer`, in the types of `columns`. */
export function parsePartitionValues(
  file: SourceFile,
  columns: Field[],
  footer: { signature: FooterSignature; valuePresence: string },
): Partition {
  return columns.map(({ name, type }, index) => {
    if (isConfirmedNull(file.partition[index], name, footer.signature.leaves, footer.valuePresence)) return null
    const value = parsePartitionValue(type, file.partition[index])
    if (value !== undefined) return value
    throw new RejectedError(
      'INVALID_PARTITION',
      `${file.location} is in the partition ${name}=${file.partition[index]}, but ${name} has the type ${formatType(type)}.`,
      {
        file: file.location,
        column: name,
        fix: buildMessage`To keep its rows, migrate to a new table name with ${referToOption('partitionTypes', { [name]: 'string' })}. To leave them out, add ${referToOption('exclude', [escapeGlob(getParentLocation(file.location))])}.`,
      },
    )
  })
}

/**
 * Throws if a key whose ingested values made it an integer gains a value that an integer would alter, such as
 * `zip=01234`. A type from a catalog or from `partitionTypes` accepts such values.
 */
export function assertIntegerKeysRoundTrip(
  metadata: TableMetadata,
  { files, partitionKeys }: Listing,
  isIngested: (file: SourceFile) => boolean,
): void {
  for (const [index, { name, type }] of partitionKeys.entries()) {
    const column = getCurrentSchema(metadata).fields.find((field) => field.name.toLowerCase() === name.toLowerCase())
    if (type || column?.type.kind !== 'int' || CALENDAR_KEY.test(name)) continue
    if (!inferPartitionType(files.filter(isIngested).map(({ partition }) => partition[index]))) continue
    for (const { location, partition } of files) {
      const value = parsePartitionValue(column.type, partition[index])
      if (value === null || value === undefined || String(value) === partition[index]) continue
      throw new RejectedError(
        'INVALID_PARTITION',
        `${location} is in the partition ${name}=${partition[index]}, which the integer column ${name} would store as ${value}.`,
        {
          file: location,
          column: name,
          fix: buildMessage`To accept that, add ${referToOption('partitionTypes', { [name]: formatType(column.type) })}. To keep the text, migrate to a new table name with ${referToOption('partitionTypes', { [name]: 'string' })}.`,
        },
      )
    }
  }
}

async function hasOnlyValue(file: ParquetFile, leaf: Leaf, value: Scalar | null): Promise<boolean> {
  const isValue = (other: Scalar | undefined): boolean =>
    value !== null && other !== undefined && compareScalars(other, value) === 0
  for (const rowGroup of file.rowGroups) {
    const { nullCount, min, max } = getChunkStatistics(file, leaf, rowGroup.chunks[leaf.index])
    if (value === null ? nullCount === rowGroup.rowCount : nullCount === 0 && isValue(min) && isValue(max)) continue
    const reader = new ChunkReader(file, rowGroup, leaf)
    for (let remaining = rowGroup.rowCount; remaining > 0; remaining -= ROWS_PER_READ) {
      const { rowCount, values } = await reader.read(Math.min(remaining, ROWS_PER_READ))
      if (values.count !== (value === null ? 0 : rowCount) || !decodeScalars(values, leaf).every(isValue)) return false
    }
  }
  return true
}

/**
 * Throws if `file` has a column for one of `keys` with other values than its partition. Some readers take the value
 * from the partition and some from the column.
 */
export async function validatePartitionColumns(
  file: ParquetFile,
  listed: SourceFile,
  keys: PartitionKey[],
): Promise<void> {
  for (const [index, { name }] of keys.entries()) {
    const leaf = findKeyLeaf(file.leaves, name)
    if (!leaf) continue
    const text = listed.partition[index]
    const value = parsePartitionValue(leaf.type, text)
    if (value !== undefined && (await hasOnlyValue(file, leaf, value))) continue
    if (isConfirmedNull(text, name, file.leaves, encodeValuePresence(file))) continue
    throw new RejectedError(
      'INVALID_PARTITION',
      `${file.location} is in the partition ${name}=${text ?? 'null'}, but its own column ${leaf.fieldPath[0].name} holds other values.`,
      {
        file: file.location,
        column: name,
        fix: buildMessage`Add ${referToOption('ignorePartitionKeys', [name])} to keep the column's values.`,
      },
    )
  }
}
