import { NotFoundError, RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { createFileScanTask } from '../../data/read/file-scan-task.js'
import { createTableMetadata, type TableMetadata } from '../../iceberg/metadata.js'
import { getNameMapping } from '../../iceberg/name-mapping.js'
import { getCurrentSchema, setCurrentSchema } from '../../iceberg/schema.js'
import type { SnapshotFile } from '../../scan/snapshot-files.js'
import { resolveSnapshotSchema, type TableView } from '../../scan/table-view.js'
import { createPathSource } from '../../sources/path-source.js'
import { createOverlayStorage } from '../../storage/overlay.js'
import type { Context } from '../../table/context.js'
import { createSourceIndex } from '../../table/source-index/source-index.js'
import { mapFields } from '../../types/map-fields.js'
import { readSourcePrimaryIds, recordPrimaryGeometry } from '../tag/primary-geometry.js'
import type { FooterSignature } from './footers/footer-signature.js'
import { FooterStore } from './footers/footer-store.js'
import { planFileIngestion } from './ingestion/file-ingestion.js'
import type { IngestionPlan } from './ingestion/ingestion.js'
import { getDefaultTableName } from './migrate.js'
import { findFieldByPath } from './schema/schema-merge.js'
import { listSource } from './source-listing.js'

/** The name of the table that is planned. It is never stored. */
const PLANNED_TABLE = 'query.files'
/** What a manifest would record for a file that no snapshot has added. */
const UNCOMMITTED_ENTRY = { content: 'data', snapshotId: 0n, sequenceNumber: 0, fileSequenceNumber: 0 } as const

/** Returns `metadata` with nanoseconds in each timestamp column that has them in a file, which a v2 table cannot store. */
function restoreNanoseconds(metadata: TableMetadata, signatures: FooterSignature[]): TableMetadata {
  const schema = getCurrentSchema(metadata)
  const mapping = getNameMapping(metadata) ?? []
  const fieldIds = new Set(
    signatures
      .flatMap(({ leaves }) => leaves)
      .filter(({ type }) => type.kind === 'timestamp' && type.unit === 'ns' && !type.int96)
      .map(({ fieldPath }) => fieldPath.map(({ name }) => name))
      .map((path) => findFieldByPath(schema, mapping, path)?.id),
  )
  if (fieldIds.size === 0) return metadata
  const restored = mapFields(schema, (field) =>
    fieldIds.has(field.id) && field.type.kind === 'timestamp'
      ? { ...field, type: { ...field.type, unit: 'ns' } }
      : field,
  )
  return setCurrentSchema(metadata, restored)
}

/** Returns every file of `plan`, to be read where it is. Only the statistics in its footer are used. */
async function listPlannedFiles(plan: IngestionPlan): Promise<SnapshotFile[]> {
  const files = plan.filesToConvert.map(({ input, specId, partition }) => ({ ...input, specId, partition }))
  for await (const { location, size, rows, version, specId, partition } of plan.readEntries()) {
    const entry = { ...UNCOMMITTED_ENTRY, location, size, rows, specId, partition }
    files.push({ ...createFileScanTask(plan.pendingMetadata, entry, [], version), specId, partition })
  }
  return files
    .sort((a, b) => (a.location < b.location ? -1 : 1))
    .map((file) => ({ ...UNCOMMITTED_ENTRY, ...file, bboxes: [], isVersionResolved: true }))
}

async function planSourceView(context: Context, path: string): Promise<TableView> {
  const source = await createPathSource(context.storage, path, { onWarning: context.onWarning })
  const listing = await listSource(context, { table: undefined, source, settings: {} }, createSourceIndex())
  if (listing.files.length === 0)
    throw new NotFoundError('SOURCE_NOT_FOUND', `${source.id} does not exist or holds no data files.`, {
      file: source.id,
    })

  // Footers that do not fit the buffer stay in memory too, and the warehouse is not searched for stored ones.
  const storage = { ...createOverlayStorage(context.storage), async *list() {} }
  const planningContext = { ...context, storage }
  const footers = new FooterStore(planningContext, PLANNED_TABLE)
  await footers.read(listing.files, listing.partitionKeys)
  const empty = createTableMetadata({ location: source.id, schema: { kind: 'struct', fields: [] } })
  const plan = await planFileIngestion(
    {
      context: planningContext,
      table: path,
      source: source.id,
      origin: path,
      metadata: empty,
      listing,
      files: listing.files,
      settings: {},
      overrides: {},
      rebuild: false,
      allowsNoGeometry: true,
    },
    footers,
  )
  const readDeclaredIds = () => readSourcePrimaryIds(storage, plan.pendingMetadata, listing)
  const metadata = await recordPrimaryGeometry(planningContext, empty, plan.pendingMetadata, readDeclaredIds)
  const view = resolveSnapshotSchema(restoreNanoseconds(metadata, [...footers.getSignatures(listing.files).keys()]))
  const files = await listPlannedFiles(plan)
  return {
    ...view,
    name: path,
    exportName: getDefaultTableName(path),
    snapshotId: undefined,
    target: { ...view.target, ...plan.readOptions },
    files,
  }
}

/**
 * Returns the file, directory or glob `path` as the table that `migrate` would make of it. Writes nothing: a file that
 * `migrate` would rewrite is converted as it is read.
 */
export async function loadSourceView(context: Context, path: string): Promise<TableView> {
  try {
    return await planSourceView(context, path)
  } catch (cause) {
    const needsOption = cause instanceof RejectedError && cause.fix !== undefined && cause.context.option !== undefined
    if (!needsOption) throw cause
    const fix = buildMessage`Make a table with ${referToJob('migrate', { source: path })}, which takes these options: ${cause.fix}`
    throw new RejectedError(cause.code, cause.problem, { ...cause.context, fix, cause })
  }
}
