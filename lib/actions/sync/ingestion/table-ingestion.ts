import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getNameMapping } from '../../../iceberg/name-mapping.js'
import type { ListedTable } from '../../../sources/source.js'
import { evolveTableForTable } from '../schema/table-schema.js'
import type { FileToConvert, IngestionPlan, IngestionRequest } from './ingestion.js'
import { getIngestionSettings } from './settings.js'

/**
 * Plans the ingestion of the files of the Iceberg table `source`. All are rewritten, because its compaction and
 * snapshot expiry would delete files that were imported in place.
 */
export async function planTableIngestion(request: IngestionRequest, source: ListedTable): Promise<IngestionPlan> {
  const { settings } = request
  if (settings.sourceUuid && settings.sourceUuid !== source.metadata['table-uuid']) {
    throw new RejectedError(
      'SYNC_STOPPED',
      `${request.source} has been dropped and recreated since ${request.table} was created from it.`,
      { table: request.table, fix: 'Migrate the source to a new table name.' },
    )
  }
  if (source.metadata['format-version'] > request.metadata['format-version']) {
    throw new RejectedError('INVALID_OPTION', `${request.source} is a v3 table, so its target table must be one too.`, {
      table: request.table,
      fix: buildMessage`Migrate it with ${referToOption('formatVersion', 3)}.`,
    })
  }
  const pendingMetadata = await evolveTableForTable(request, source.metadata)
  const { conversions = [] } = getIngestionSettings(pendingMetadata)
  const getPartitionFieldIds = (metadata: TableMetadata, specId: number): number[] =>
    metadata['partition-specs'].find((spec) => spec['spec-id'] === specId)?.fields.map((field) => field['field-id']) ??
    []
  const filesToConvert = request.files.flatMap(({ location }): FileToConvert[] => {
    const listed = source.files.get(location)
    if (!listed?.entry.rows) return []
    const { specId, partition } = listed.entry
    const sourceFieldIds = getPartitionFieldIds(source.metadata, specId)
    const targetPartition = getPartitionFieldIds(pendingMetadata, specId).map(
      (id) => partition[sourceFieldIds.indexOf(id)],
    )
    return [
      {
        input: listed.input,
        specId,
        partition: targetPartition,
        reason: 'it belongs to an Iceberg table, which may delete it',
      },
    ]
  })
  return {
    pendingMetadata,
    inPlaceFiles: [],
    filesToConvert,
    readOptions: { nameMapping: getNameMapping(source.metadata), conversions, losses: settings.acceptLoss },
    getRowCount: ({ location }) => source.files.get(location)?.entry.rows ?? 0,
    async *readEntries() {},
  }
}
