// Does what `aws s3 sync` and a Glue crawler do, for emulators whose crawlers create nothing.
import {
  BatchCreatePartitionCommand,
  type Column,
  CreateTableCommand,
  type PartitionInput,
  type StorageDescriptor,
  UpdateTableCommand,
} from '@aws-sdk/client-glue'
import { getGlueClient, getGlueTable, splitGlueName } from '../lib/catalog/glue-api.js'
import { RejectedError } from '../lib/common/errors.js'
import { MiB } from '../lib/common/units.js'
import { openParquet } from '../lib/parquet/file.js'
import { createPathSource } from '../lib/sources/path-source.js'
import type { Listing, SourceFile } from '../lib/sources/source.js'
import { getParentLocation } from '../lib/storage/location.js'
import type { Storage } from '../lib/storage/storage.js'
import { printGlueType } from '../lib/types/glue-printer.js'
import { mapFields } from '../lib/types/map-fields.js'
import type { Field } from '../lib/types/type.js'

/** The value of `UPDATED_BY_CRAWLER` in the tables that this module may change. */
const CRAWLER_NAME = 'geoberg-upload'
const PARTITIONS_PER_REQUEST = 100
const CHUNK_BYTES = 16 * MiB

export interface UploadOptions {
  /** A local directory of Parquet files, with or without `key=value` subdirectories. */
  directory: string
  /** `db.table` */
  table: string
  /** `s3://bucket/prefix` */
  location: string
}

export function buildStorageDescriptor(Columns: Column[], location: string): StorageDescriptor {
  return {
    Location: `${location}/`,
    Columns,
    InputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat',
    OutputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat',
    SerdeInfo: { SerializationLibrary: 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe' },
  }
}

/** Returns `field` as a crawler sees it: without geometry annotations, time zones and time units. */
function toCrawledField(field: Field): Field {
  const { kind } = field.type
  if (kind === 'geometry' || kind === 'geography') return { ...field, type: { kind: 'binary' } }
  return kind === 'timestamp' ? { ...field, type: { kind, unit: 'us', utc: false } } : field
}

/** Reads the union of the files' columns, without partition keys. The last file with a column decides its type. */
async function readColumns(storage: Storage, { files, partitionKeys }: Listing): Promise<Column[]> {
  const typesByName = new Map<string, string>()
  for (const file of files) {
    const { fields } = mapFields((await openParquet(storage, file)).schema, toCrawledField)
    for (const { name, type } of fields) typesByName.set(name.toLowerCase(), printGlueType(type))
  }
  for (const { name } of partitionKeys) typesByName.delete(name.toLowerCase())
  return Array.from(typesByName, ([Name, Type]) => ({ Name, Type }))
}

async function* readChunks(storage: Storage, { location, size }: SourceFile): AsyncIterable<Uint8Array> {
  for (let start = 0; start < size; start += CHUNK_BYTES)
    yield storage.read(location, { range: { start, end: start + CHUNK_BYTES } })
}

/** Returns whether `destination` is a copy of `file`. Throws `RejectedError` if it exists with other contents. */
async function isUploaded(storage: Storage, file: SourceFile, destination: string): Promise<boolean> {
  const object = await storage.stat(destination)
  if (!object) return false
  let isEqual = object.size === file.size
  for (let start = 0; isEqual && start < file.size; start += CHUNK_BYTES) {
    const range = { start, end: start + CHUNK_BYTES }
    isEqual =
      Buffer.compare(await storage.read(file.location, { range }), await storage.read(destination, { range })) === 0
  }
  if (isEqual) return true
  throw new RejectedError('INVALID_OPTION', `${destination} exists and differs from ${file.location}.`, {
    fix: 'Source files are never overwritten. Delete that object, or choose another --table.',
  })
}

async function uploadFile(storage: Storage, file: SourceFile, destination: string): Promise<void> {
  const writer = await storage.create(destination)
  try {
    for await (const chunk of readChunks(storage, file)) await writer.write(chunk)
    await writer.close()
  } catch (error) {
    await writer.abort()
    throw error
  }
}

async function createPartitions(table: string, partitions: PartitionInput[]): Promise<void> {
  const { DatabaseName, Name: TableName } = splitGlueName(table)
  for (let start = 0; start < partitions.length; start += PARTITIONS_PER_REQUEST) {
    const PartitionInputList = partitions.slice(start, start + PARTITIONS_PER_REQUEST)
    const command = new BatchCreatePartitionCommand({ DatabaseName, TableName, PartitionInputList })
    const { Errors = [] } = await getGlueClient().send(command)
    const failure = Errors.find(({ ErrorDetail }) => ErrorDetail?.ErrorCode !== 'AlreadyExistsException')
    if (failure)
      throw new Error(
        `Could not create the partition ${failure.PartitionValues} of ${table}: ${failure.ErrorDetail?.ErrorMessage}`,
      )
  }
}

/**
 * Uploads the files of `directory` that `location` lacks, and creates or updates `table` and its partitions in Glue.
 * Returns the number of uploaded files. Throws before it writes anything if it would replace an object or another
 * program's table.
 */
export async function uploadTable(storage: Storage, { directory, table, location }: UploadOptions): Promise<number> {
  const listing = await (await createPathSource(storage, directory, { onWarning: console.error })).list()
  if (listing.files.length === 0) throw new RejectedError('INVALID_OPTION', `${directory} contains no Parquet files.`)
  const root =
    listing.directories[0] === listing.files[0].location
      ? getParentLocation(listing.directories[0])
      : listing.directories[0]
  const getDestination = (file: SourceFile): string => location + file.location.slice(root.length)
  const columns = await readColumns(storage, listing)
  const existing = await getGlueTable(getGlueClient(), table)
  if (existing && existing.Parameters?.UPDATED_BY_CRAWLER !== CRAWLER_NAME) {
    throw new RejectedError('INVALID_OPTION', `${table} exists, and this command did not create it.`, {
      fix: 'Choose another --table.',
    })
  }

  const newFiles: SourceFile[] = []
  for (const file of listing.files) if (!(await isUploaded(storage, file, getDestination(file)))) newFiles.push(file)
  for (const file of newFiles) await uploadFile(storage, file, getDestination(file))

  const { DatabaseName, Name } = splitGlueName(table)
  const TableInput = {
    Name,
    TableType: 'EXTERNAL_TABLE',
    Parameters: { classification: 'parquet', UPDATED_BY_CRAWLER: CRAWLER_NAME },
    PartitionKeys: listing.partitionKeys.map(({ name }) => ({ Name: name.toLowerCase(), Type: 'string' })),
    StorageDescriptor: buildStorageDescriptor(columns, location),
  }
  if (existing) await getGlueClient().send(new UpdateTableCommand({ DatabaseName, TableInput }))
  else await getGlueClient().send(new CreateTableCommand({ DatabaseName, TableInput }))

  const partitions = new Map<string, PartitionInput>()
  for (const file of listing.partitionKeys.length > 0 ? listing.files : []) {
    const partitionLocation = getDestination(file).replace(/(.*=[^/]*)\/.*/s, '$1')
    partitions.set(partitionLocation, {
      Values: file.partition.map((value) => value ?? '__HIVE_DEFAULT_PARTITION__'),
      StorageDescriptor: buildStorageDescriptor(columns, partitionLocation),
    })
  }
  await createPartitions(table, [...partitions.values()])
  return newFiles.length
}
