import { selectEvenIndexes } from '../../detect/sample.js'
import { GEO_KEY, parseMetadataJson } from '../../geometry/geoparquet.js'
import { listLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getNameMapping } from '../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { openParquet, type ParquetLocation } from '../../parquet/file.js'
import { getTextFormat } from '../../sources/open-source-file.js'
import type { Listing } from '../../sources/source.js'
import type { Storage } from '../../storage/storage.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns, getRecordedPrimary, setPrimaryGeometry } from '../../table/geometry-tags.js'
import { readInPlaceVersions } from '../../table/source-index/source-index.js'
import { findFieldByPath } from '../sync/schema/schema-merge.js'

const SAMPLED_FILES = 8

/** Returns the ids of the fields that the data declares primary, in order of precedence. */
type DeclaredIdsReader = () => Promise<(number | undefined)[]>

function sampleFiles<File>(files: File[]): File[] {
  return selectEvenIndexes(files.length, SAMPLED_FILES).map((index) => files[index])
}

/** Returns the id in `metadata` of GeoParquet's `primary_column` in each of `files`. `byName` ignores Parquet field ids. */
function readPrimaryIds(
  storage: Storage,
  metadata: TableMetadata,
  files: ParquetLocation[],
  { byName }: { byName: boolean },
): ReturnType<DeclaredIdsReader> {
  const readPrimaryId = async (file: ParquetLocation): Promise<number | undefined> => {
    const { keyValues, schema } = await openParquet(storage, file)
    const name = parseMetadataJson(keyValues.get(GEO_KEY))?.primary_column
    const field = schema.fields.find((candidate) => candidate.name === name)
    if (!field) return undefined
    if (!byName && field.id !== undefined) return field.id
    return findFieldByPath(getCurrentSchema(metadata), getNameMapping(metadata) ?? [], [field.name])?.id
  }
  return Promise.all(files.map(readPrimaryId))
}

/** Reads the primary column that an Iceberg table records or, failing that, that its data files declare. */
export async function readTablePrimaryIds(storage: Storage, metadata: TableMetadata): ReturnType<DeclaredIdsReader> {
  const recorded = getRecordedPrimary(metadata)
  if (recorded !== undefined) return [recorded]
  const { data } = await listLiveFiles(storage, metadata, { statistics: false })
  const parquetFiles = data.filter(({ format = 'PARQUET' }) => format === 'PARQUET')
  const sample = sampleFiles(parquetFiles.sort((a, b) => (a.location < b.location ? -1 : 1)))
  const locations = sample.map(({ location }) => location)
  const versions = await readInPlaceVersions(storage, metadata, locations)
  const files = sample.map(({ location, size }) => ({ location, size, version: versions.get(location) }))
  return readPrimaryIds(storage, metadata, files, { byName: false })
}

/** Reads the primary column that the source in `listing` declares, as field ids of the target table `metadata`. */
export function readSourcePrimaryIds(
  storage: Storage,
  metadata: TableMetadata,
  listing: Listing,
): ReturnType<DeclaredIdsReader> {
  // A target table has the field ids of its source table.
  if (listing.table) return readTablePrimaryIds(storage, listing.table.metadata)
  const parquetFiles = listing.files.filter((file) => !getTextFormat(file))
  return readPrimaryIds(storage, metadata, sampleFiles(parquetFiles), { byName: true })
}

/**
 * Returns `next` with its primary geometry column recorded, unless it has a record. The columns that were geometry in
 * `previous` take precedence, so tagging another does not change the primary. Among several, the declared one is
 * selected, or else the first. With `rebuild`, the declaration overrides both the record and that precedence.
 */
export async function recordPrimaryGeometry(
  { onWarning }: Pick<Context, 'onWarning'>,
  previous: TableMetadata,
  next: TableMetadata,
  readDeclaredIds: DeclaredIdsReader,
  { rebuild = false } = {},
): Promise<TableMetadata> {
  const columns = getGeometryColumns(next)
  if (columns.length === 0 || (!rebuild && getRecordedPrimary(next) !== undefined)) return next
  const previousColumns = getGeometryColumns(previous)
  const retained = previousColumns.flatMap(({ fieldId }) => columns.filter((column) => column.fieldId === fieldId))
  // A sync that has nothing else to do does not commit merely to record the only possible choice.
  if (columns.length === 1 && retained.length === 1) return next
  const candidates = rebuild || retained.length === 0 ? columns : retained
  const declaredIds = candidates.length > 1 ? await readDeclaredIds() : []
  const [declared] = declaredIds.flatMap((id) => candidates.filter(({ fieldId }) => fieldId === id))
  const previousName = previousColumns[0]?.name
  const primary = declared ?? candidates.find(({ name }) => name === previousName) ?? candidates[0]
  if (previousName !== undefined && previousName !== primary.name) {
    onWarning(`The primary geometry column is now ${primary.name}, not ${previousName}. Queries use it by default.`)
  }
  return setPrimaryGeometry(next, primary.fieldId)
}
