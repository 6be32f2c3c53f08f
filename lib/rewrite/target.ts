import type { FileScanTask } from '../data/read/file-scan-task.js'
import { listSortOrderWarnings, listWriteWarnings } from '../data/write/write-properties.js'
import { buildWriteTarget } from '../data/write/write-target.js'
import { GEO_KEY, readGeoMetadata } from '../geometry/geoparquet.js'
import { ROW_LINEAGE_FIELDS } from '../iceberg/data-file.js'
import { getDataDirectory, type TableMetadata } from '../iceberg/metadata.js'
import { getNameMapping } from '../iceberg/name-mapping.js'
import { getCurrentSchema } from '../iceberg/schema.js'
import { openParquet } from '../parquet/file.js'
import type { Context } from '../table/context.js'
import type { RewriteTarget } from './types.js'

/** Returns the target for the table's current schema. Rows that are already in a v3 table keep their lineage fields. */
export function createRewriteTarget(metadata: TableMetadata, { rowsAreNew = false } = {}): RewriteTarget {
  // The spec keeps columns of the type `unknown` out of data files.
  const fields = getCurrentSchema(metadata).fields.filter(({ type }) => type.kind !== 'null')
  return {
    ...buildWriteTarget(metadata),
    schema: {
      kind: 'struct',
      fields: metadata['format-version'] > 2 && !rowsAreNew ? [...fields, ...ROW_LINEAGE_FIELDS] : fields,
    },
    nameMapping: getNameMapping(metadata),
    tableUuid: metadata['table-uuid'] as string,
    dataDirectory: getDataDirectory(metadata),
    warnings: [...listWriteWarnings(metadata), ...listSortOrderWarnings(metadata)],
  }
}

/**
 * Completes `target` for a rewrite whose first input is `file`, and reports its warnings. Output files of GeoParquet
 * input stay GeoParquet; adding the `geo` key to other files would cost readers that the table has today.
 * `zstdLevel` overrides the table's compression level.
 */
export async function resolveTarget(
  { storage, onWarning }: Pick<Context, 'storage' | 'onWarning'>,
  { warnings = [], ...target }: RewriteTarget,
  file: FileScanTask | undefined,
  zstdLevel: number | undefined,
): Promise<RewriteTarget> {
  for (const warning of warnings) onWarning(warning)
  const { codec = 'zstd' } = target
  if (codec !== 'zstd' && zstdLevel !== undefined) {
    onWarning(`The zstd compression level ${zstdLevel} is ignored, because the table's codec is ${codec}.`)
  }
  const isParquet = file !== undefined && (file.format ?? 'PARQUET') === 'PARQUET'
  const geo = isParquet ? (await openParquet(storage, file)).keyValues.get(GEO_KEY) : undefined
  const declaredCoverings = new Map<string, string>()
  for (const [name, { covering }] of readGeoMetadata(geo)) if (covering) declaredCoverings.set(name, covering.xmin[0])
  return {
    ...target,
    compressionLevel: (codec === 'zstd' ? zstdLevel : undefined) ?? target.compressionLevel,
    geoparquet: target.geoparquet ?? geo !== undefined,
    declaredCoverings,
  }
}
