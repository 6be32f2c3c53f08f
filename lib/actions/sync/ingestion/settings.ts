import { CorruptError, RejectedError } from '../../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../../common/message.js'
import type { Conversion } from '../../../data/convert/conversions.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getValidatedProperties, setGeobergProperties } from '../../../table/properties.js'

/** The losses that a conversion can be allowed to cause. */
export const LOSSES = ['sub-microsecond'] as const
export type Loss = (typeof LOSSES)[number]

/** How a target table ingests files. It stores these options, so later syncs need not repeat them. */
export interface IngestionOptions {
  /**
   * Whether to rewrite the files that cannot be imported in place. Default: up to 50 GiB of them in one sync. True lifts
   * that limit, and is the default with `points` or format version 3.
   */
  convert?: boolean
  /** The longitude and latitude columns to make a point column of. */
  points?: [string, string]
  /** The CRS of geometry that does not state one: `EPSG:4326` and the like, or PROJJSON text. */
  crs?: string
  acceptLoss?: Loss[]
  /** Names of unversioned S3 buckets whose files may be imported in place. */
  acceptUnversioned?: string[]
  /** Accept a Glue table that Lake Formation governs, although the target table will not have its filters. */
  allowLakeFormation?: boolean
  /** Partition keys whose values are ignored. */
  ignorePartitionKeys?: string[]
  /** Types by column name, in place of those that the source files have. */
  casts?: Record<string, string>
  /** Columns of the source that the table leaves out. */
  excludeColumns?: string[]
  /** Globs of source files that are not ingested. */
  exclude?: string[]
  /** Types by partition key, in place of those inferred from directory names. */
  partitionTypes?: Record<string, string>
}

/** The unit of an integer column whose files record an Arrow type for it. */
export interface ColumnUnit {
  fieldId: number
  /** The Arrow type, such as `duration[us]`. */
  unit: string
  /** Source files have had different units. */
  mixed?: boolean
}

export interface IngestionSettings extends IngestionOptions {
  conversions?: Conversion[]
  /** Ids of binary and text columns that have held only nulls, and so may still be detected as geometry. */
  allNullFieldIds?: number[]
  units?: ColumnUnit[]
  /** The UUID of the source, if that is an Iceberg table. */
  sourceUuid?: string
}

const PROPERTY = 'geoberg.intake'

/** The key of each setting in the JSON of `PROPERTY`. These keys, and those inside the values, are a stored format. */
const STORED_KEYS: Record<keyof IngestionSettings, string> = {
  acceptLoss: 'acceptLoss',
  acceptUnversioned: 'acceptUnversioned',
  allowLakeFormation: 'allowLakeFormation',
  casts: 'casts',
  conversions: 'conversions',
  convert: 'convert',
  crs: 'crs',
  exclude: 'exclude',
  excludeColumns: 'excludeColumns',
  ignorePartitionKeys: 'ignorePartitionKeys',
  partitionTypes: 'partitionTypes',
  points: 'points',
  sourceUuid: 'sourceUuid',
  allNullFieldIds: 'undecided',
  units: 'units',
}

/** Returns the settings that `metadata` stores. Throws `CorruptError` if they are not a JSON object. */
export function getIngestionSettings(metadata: TableMetadata | undefined): IngestionSettings {
  const text = metadata && getValidatedProperties(metadata)[PROPERTY]
  try {
    const stored = JSON.parse(text ?? '{}')
    const keys = Object.entries(STORED_KEYS).filter(([, key]) => key in stored)
    return Object.fromEntries(keys.map(([name, key]) => [name, stored[key]]))
  } catch (cause) {
    throw new CorruptError('INVALID_PROPERTY', `The table property ${PROPERTY} is not a JSON object.`, {
      cause,
      fix: "Restore it from the table's earlier metadata.",
    })
  }
}

const isEmptyValue = (value: unknown): boolean =>
  !value || (typeof value === 'object' && Object.keys(value).length === 0)

/** Stores `settings` without their empty values and in the order of `STORED_KEYS`, so equal settings give equal text. */
export function setIngestionSettings(metadata: TableMetadata, settings: IngestionSettings): TableMetadata {
  const entries = Object.entries(STORED_KEYS)
    .map(([name, key]) => [key, settings[name as keyof IngestionSettings]])
    // Only `convert` has a default other than false.
    .filter(([key, value]) => (key === STORED_KEYS.convert ? value !== undefined : !isEmptyValue(value)))
  return setGeobergProperties(metadata, {
    [PROPERTY]: entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : undefined,
  })
}

/** Returns the casts, exclusions and partition types of `stored` together with those of `options`. */
function accumulateOptions(stored: IngestionOptions, options: IngestionOptions): IngestionOptions {
  const uniteLists = (first: string[] = [], second?: string[]) => second && [...new Set([...first, ...second])]
  return {
    casts: options.casts && { ...stored.casts, ...options.casts },
    partitionTypes: options.partitionTypes && { ...stored.partitionTypes, ...options.partitionTypes },
    exclude: uniteLists(stored.exclude, options.exclude),
    excludeColumns: uniteLists(stored.excludeColumns, options.excludeColumns),
  }
}

/**
 * Returns the settings of `metadata`, overridden by the defined values of `options`. Casts, exclusions and partition
 * types are added to the stored ones, and replace them only in a `rebuild`. Throws `RejectedError` if that would
 * change an option that determined the schema or partition spec of an existing table.
 */
export function mergeIngestionSettings(
  table: string,
  metadata: TableMetadata | undefined,
  options: IngestionOptions,
  { formatVersion, rebuild }: { formatVersion?: number; rebuild: boolean },
): IngestionSettings {
  const settings = getIngestionSettings(metadata)
  const immutableOptions = {
    formatVersion: [formatVersion, metadata?.['format-version']],
    points: [options.points, settings.points],
    crs: [rebuild ? undefined : options.crs, settings.crs],
    ignorePartitionKeys: [options.ignorePartitionKeys, settings.ignorePartitionKeys],
  }
  for (const [option, [requested, stored]] of metadata ? Object.entries(immutableOptions) : []) {
    if (requested === undefined || String(requested) === String(stored ?? '')) continue
    const rebuildJob = referToJob('sync', { table, rebuild: true, crs: options.crs })
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${table} was created ${stored ? 'with' : 'without'} ${referToOption(option, stored)}, and that cannot change to ${requested}.`,
      {
        table,
        fix:
          option === 'crs'
            ? buildMessage`Migrate to a new table name, or run ${rebuildJob}.`
            : 'Migrate to a new table name.',
      },
    )
  }
  const requested = rebuild ? options : { ...options, ...accumulateOptions(settings, options) }
  return { ...settings, ...Object.fromEntries(Object.entries(requested).filter(([, value]) => value !== undefined)) }
}
