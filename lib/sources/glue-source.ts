import { type Column, type GlueClient, paginateGetPartitions, type StorageDescriptor } from '@aws-sdk/client-glue'
import { type GlueTable, getGlueClient, getGlueTable, getMetadataLocation, splitGlueName } from '../catalog/glue-api.js'
import { NotFoundError, RejectedError } from '../common/errors.js'
import { buildMessage, type MessageText, referToJob, referToOption } from '../common/message.js'
import { wrapAwsError } from '../storage/aws.js'
import { isWithin, toAbsoluteLocation } from '../storage/location.js'
import type { Storage, StoredObject } from '../storage/storage.js'
import type { Context } from '../table/context.js'
import { parseGlueType } from '../types/glue.js'
import type { Type } from '../types/type.js'
import { getCrawlerExclusions } from './crawler-exclusions.js'
import { listDataFiles } from './data-files.js'
import { selectDataFiles } from './file-selection.js'
import { createTextDeclarer, type DeclaredText, isTextDescriptor, type TextDeclarer } from './glue-text.js'
import { parseHiveValue } from './hive-partitions.js'
import { listFilesAtLocation, listPartitionFiles } from './partition-listing.js'
import { parsePartitionProjection } from './partition-projection.js'
import { type Listing, SkippedSourceError, type Source, type SourceFile } from './source.js'

export interface GlueSourceOptions {
  allowLakeFormation?: boolean
  exclude?: string[]
  client?: GlueClient
}

interface Partition {
  location: string
  values: (string | null)[]
  text?: DeclaredText
}

type FileListing = Pick<Listing, 'files' | 'directories'>

function isParquet(descriptor: StorageDescriptor | undefined): boolean {
  // Hudi and symlink tables have a Parquet SerDe too, but their input formats choose among the files.
  return /\.(Mapred|Deprecated)?ParquetInputFormat$/.test(descriptor?.InputFormat ?? '')
}

/** Returns why `table` cannot be a source, as a clause to follow its `name`, or undefined if it can. */
function findUnsupportedReason(table: GlueTable, name: string): MessageText | undefined {
  const { table_type, classification, 'spark.sql.sources.provider': provider } = table.Parameters ?? {}
  const format = [table_type, provider].find((text) => /^(delta|hudi)$/i.test(text ?? ''))
  if (table.TargetTable) return 'is a resource link. Run geoberg in the account that owns its target'
  if (table.FederatedTable) return 'belongs to an external catalog'
  if (table.TableType === 'VIRTUAL_VIEW' || table.ViewDefinition || table.IsMaterializedView) return 'is a view'
  if (getMetadataLocation(table))
    return buildMessage`is an Iceberg table. Tag its geometry columns with ${referToJob('sync', { table: name })}`
  if (format)
    return `is a ${format.toLowerCase()} table, whose directory also contains files that are no longer part of it`
  if (table.Parameters?.DEPRECATED_BY_CRAWLER)
    return 'has been deprecated by its crawler, which no longer finds its data'
  if (!isParquet(table.StorageDescriptor) && !isTextDescriptor(table.StorageDescriptor)) {
    const { InputFormat, SerdeInfo } = table.StorageDescriptor ?? {}
    const serDe = SerdeInfo?.SerializationLibrary ? `, with ${SerdeInfo.SerializationLibrary}` : ''
    return `is not plain Parquet, CSV or JSON (its format is ${InputFormat ?? classification ?? 'not stated'}${serDe})`
  }
  if (!/^s3[an]?:\/\/./.test(table.StorageDescriptor?.Location ?? '')) return 'has no location on S3'
  return undefined
}

async function readSupportedTable(client: GlueClient, name: string, options: GlueSourceOptions): Promise<GlueTable> {
  const table = await getGlueTable(client, name)
  if (!table) {
    throw new NotFoundError('SOURCE_NOT_FOUND', `There is no Glue table ${name}.`, {
      table: name,
      fix: 'Check its name and AWS_REGION.',
    })
  }
  const reason = findUnsupportedReason(table, name)
  if (reason) throw new SkippedSourceError('UNSUPPORTED_SOURCE', buildMessage`${name} ${reason}.`, { table: name })
  if (table.IsRegisteredWithLakeFormation && !options.allowLakeFormation) {
    throw new SkippedSourceError(
      'LAKE_FORMATION_GOVERNED',
      `Lake Formation governs ${name}, and the target table would not have its row and column filters.`,
      { table: name, fix: buildMessage`To accept that, add ${referToOption('allowLakeFormation', true)}.` },
    )
  }
  return table
}

function parseColumnType(column: Column): Type | undefined {
  try {
    return parseGlueType(column.Type ?? '')
  } catch (error) {
    if (error instanceof RejectedError) return undefined
    throw error
  }
}

function toSourceFiles(objects: StoredObject[], partition: SourceFile['partition'], text?: DeclaredText): SourceFile[] {
  return objects.map(({ location, size, version, archived }) => ({
    location,
    size,
    version,
    archived,
    partition,
    ...text,
  }))
}

async function listPartitions(client: GlueClient, name: string, declareText?: TextDeclarer): Promise<Partition[]> {
  const { DatabaseName, Name: TableName } = splitGlueName(name)
  // The columns of delimited text are positional, and each partition has its own.
  const request = { DatabaseName, TableName, ExcludeColumnSchema: !declareText }
  const hasTableFormat = declareText ? isTextDescriptor : isParquet
  const partitions: Partition[] = []
  try {
    for await (const page of paginateGetPartitions({ client, pageSize: 1000 }, request)) {
      for (const { Values = [], StorageDescriptor: descriptor } of page.Partitions ?? []) {
        if (!descriptor?.Location || (descriptor.InputFormat && !hasTableFormat(descriptor))) {
          throw new RejectedError(
            'INVALID_PARTITION',
            `Partition ${Values.join('/')} of ${name} has no location or is not ${declareText ? 'CSV or JSON' : 'Parquet'}.`,
            { table: name, fix: 'Correct or drop it in Glue.' },
          )
        }
        partitions.push({
          location: toAbsoluteLocation(descriptor.Location),
          values: Values.map(parseHiveValue),
          text: declareText?.(descriptor),
        })
      }
    }
  } catch (error) {
    throw wrapAwsError(error, `list the partitions of ${name}`)
  }
  return partitions
}

function assertNoOverlap(partitions: Partition[], name: string): void {
  // With the slash, a directory sorts directly before its descendants.
  const sorted = partitions.toSorted((a, b) => (`${a.location}/` < `${b.location}/` ? -1 : 1))
  for (const [index, inner] of sorted.slice(1).entries()) {
    const outer = sorted[index]
    if (!isWithin(inner.location, outer.location)) continue
    const both = [outer, inner].map(({ values, location }) => `${values.join('/')} (${location})`).join(' and ')
    throw new RejectedError('SOURCE_OVERLAP', `Partitions ${both} of ${name} overlap, so rows would be duplicated.`, {
      table: name,
      fix: 'Move or drop one in Glue.',
    })
  }
}

async function listRegisteredFiles(storage: Storage, partitions: Partition[], root: string): Promise<FileListing> {
  const locations = partitions.map(({ location }) => location)
  const lists = await listPartitionFiles(storage, root, locations)
  const externalLocations = locations.filter((location) => !isWithin(location, root))
  return {
    files: lists.flatMap((objects, index) => toSourceFiles(objects, partitions[index].values, partitions[index].text)),
    directories: [root, ...externalLocations],
  }
}

async function listProjectedFiles(
  storage: Storage,
  table: GlueTable,
  name: string,
  location: string,
  text?: DeclaredText,
): Promise<FileListing> {
  const keys = table.PartitionKeys ?? []
  const { directory, parseValues } = parsePartitionProjection({
    name,
    location,
    keys,
    parameters: table.Parameters ?? {},
  })
  const objects = await listDataFiles(storage, directory, (path) => parseValues(path) !== undefined)
  const files = objects.flatMap((object) =>
    toSourceFiles([object], parseValues(object.location.slice(directory.length + 1)) ?? [], text),
  )
  return { files, directories: [directory] }
}

async function listTableFiles(
  storage: Storage,
  client: GlueClient,
  table: GlueTable,
  name: string,
  declareText?: TextDeclarer,
): Promise<FileListing> {
  const root = toAbsoluteLocation(table.StorageDescriptor?.Location ?? '')
  if (!table.PartitionKeys?.length)
    return { files: toSourceFiles(await listFilesAtLocation(storage, root), [], declareText?.()), directories: [root] }
  if (table.Parameters?.['projection.enabled']?.toLowerCase() === 'true') {
    return listProjectedFiles(storage, table, name, root, declareText?.())
  }
  const partitions = await listPartitions(client, name, declareText)
  assertNoOverlap(partitions, name)
  return listRegisteredFiles(storage, partitions, root)
}

/** Returns the source for the Hive-style Glue table `text`. Each listing reads the table's definition again. */
export async function createGlueSource(
  context: Context,
  text: string,
  options: GlueSourceOptions = {},
): Promise<Source> {
  const name = text.toLowerCase()
  if (!/^[^.]+\../.test(name))
    throw new RejectedError('INVALID_TABLE_NAME', `"glue:${text}" is not a Glue table name, expected glue:db.table.`)
  const client = options.client ?? getGlueClient()
  return {
    id: `glue:${name}`,
    async list(): Promise<Listing> {
      const table = await readSupportedTable(client, name, options)
      const declareText = isTextDescriptor(table.StorageDescriptor) ? createTextDeclarer(table, name) : undefined
      const { files, directories } = await listTableFiles(context.storage, client, table, name, declareText)
      const parseColumns = (columns: Column[] = []): { name: string; type: Type | undefined }[] =>
        columns.map((column) => ({ name: column.Name ?? '', type: parseColumnType(column) }))
      return {
        ...selectDataFiles(
          files.sort((a, b) => (a.location < b.location ? -1 : 1)),
          {
            directory: directories[0],
            exclude: [...(options.exclude ?? []), ...getCrawlerExclusions(table, name)],
            declaredFormat: declareText ? 'text' : 'parquet',
          },
        ),
        directories,
        partitionKeys: parseColumns(table.PartitionKeys),
        declaredColumns:
          declareText?.().declaration.columns ??
          parseColumns(table.StorageDescriptor?.Columns).flatMap(({ name, type }) => (type ? [{ name, type }] : [])),
      }
    },
  }
}
