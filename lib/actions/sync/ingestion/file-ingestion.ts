import type { DataFile } from '../../../iceberg/data-file.js'
import { setProperties } from '../../../iceberg/metadata.js'
import { getNameMapping } from '../../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../../iceberg/schema.js'
import { getTextTaskFields } from '../../../sources/open-source-file.js'
import type { SourceFile } from '../../../sources/source.js'
import { getGeometryColumns } from '../../../table/geometry-tags.js'
import { walkFields } from '../../../types/type.js'
import { findUnversionedBuckets, getBucketName } from '../bucket-checks.js'
import { unpackMetrics } from '../footers/footer-metrics.js'
import type { FooterStore } from '../footers/footer-store.js'
import { evolveTableForFiles } from '../schema/file-schema.js'
import { findDurationChanges } from '../schema/integer-units.js'
import { getPartitionColumns } from '../schema/partition-columns.js'
import { parsePartitionValues } from '../schema/partition-values.js'
import { findLocationIncompatibility, findSchemaIncompatibility } from './in-place-compatibility.js'
import type { FileToConvert, IngestionPlan, IngestionRequest } from './ingestion.js'
import { getIngestionSettings } from './settings.js'

/** Plans the ingestion of the Parquet files in `request`, whose footers have been read into `footers`. */
export async function planFileIngestion(request: IngestionRequest, footers: FooterStore): Promise<IngestionPlan> {
  const { metadata, matches, incompatibilities, readMapping } = await evolveTableForFiles(request, footers)
  const nameMapping = getNameMapping(metadata) ?? []
  const { conversions, acceptLoss, acceptUnversioned, units } = getIngestionSettings(metadata)
  const columns = getPartitionColumns(request.table, metadata, nameMapping, request.listing.partitionKeys)
  const specId = metadata['partition-specs'][0]['spec-id']
  const fields = new Map(Array.from(walkFields(getCurrentSchema(metadata)), ({ field }) => [field.id, field]))
  const signaturePlans = new Map(
    [...matches].map(([signature, matched]) => {
      const leaves = signature.leaves.map(({ fieldPath }) =>
        fields.get(matched.get(fieldPath[fieldPath.length - 1])?.id),
      )
      return [
        signature,
        {
          leaves,
          incompatibility: incompatibilities.get(signature) ?? findSchemaIncompatibility(signature, matched, metadata),
          durationChanges: findDurationChanges(signature, leaves, units),
        },
      ]
    }),
  )

  const hasBboxColumns = getGeometryColumns(metadata).some(({ bbox }) => bbox)
  const findImportObstacle = ({ location }: SourceFile): string | undefined =>
    request.context.catalog.getImportObstacle?.(request.table, location)
  const unversionedBuckets = await findUnversionedBuckets(
    request.context,
    hasBboxColumns ? [] : request.files.filter((file) => !findImportObstacle(file)),
    acceptUnversioned,
  )

  const inPlaceFiles: IngestionPlan['inPlaceFiles'] = []
  const filesToConvert: FileToConvert[] = []
  for (const file of request.files) {
    const { rowCount, signature } = footers.get(file)
    if (rowCount === 0) continue
    const partition = parsePartitionValues(file, columns, footers.get(file))
    const incompatibility =
      signaturePlans.get(signature)?.incompatibility ??
      findLocationIncompatibility(file.location) ??
      findImportObstacle(file)
    const unversionedBucket = incompatibility ? undefined : unversionedBuckets.get(getBucketName(file.location))
    const reason = incompatibility ?? unversionedBucket?.reason
    if (reason === undefined && !hasBboxColumns) inPlaceFiles.push(file)
    else {
      const { location, size, version } = file
      const constants = new Map(columns.map(({ id }, index) => [id as number, partition[index]]))
      filesToConvert.push({
        specId,
        partition,
        reason: reason ?? 'the table has bbox columns',
        onlyForBboxColumns: reason === undefined,
        unversionedBucket,
        input: {
          location,
          size,
          version,
          rows: rowCount,
          constants,
          deletes: [],
          sequenceNumber: 0,
          ...getTextTaskFields(file),
          durationChanges: signaturePlans.get(signature)?.durationChanges,
        },
      })
    }
  }
  const needsRowReader = inPlaceFiles.some((file) => footers.get(file).signature.needsRowReader)
  return {
    pendingMetadata: needsRowReader
      ? setProperties(metadata, { 'read.parquet.vectorization.enabled': 'false' })
      : metadata,
    inPlaceFiles,
    filesToConvert,
    readOptions: { nameMapping: readMapping, byName: true, conversions, losses: acceptLoss },
    getRowCount: (file) => footers.get(file).rowCount,
    async *readEntries(): AsyncIterable<DataFile & { version?: string }> {
      for await (const [file, metrics, position] of footers.readMetrics(inPlaceFiles)) {
        const { location, size, version } = file
        const { rowCount, signature } = footers.get(file)
        const partition = parsePartitionValues(file, columns, footers.get(file))
        yield {
          content: 'data',
          location,
          version,
          specId,
          partition,
          rows: rowCount,
          size,
          ...unpackMetrics(metrics, position, signaturePlans.get(signature)?.leaves ?? []),
        }
      }
    },
  }
}
