import * as z from 'zod'
import { LOSSES } from '../../actions/sync/ingestion/settings.js'
import { getErrorMessage } from '../../common/errors.js'
import { GiB, KiB, MiB, parseSize } from '../../common/units.js'
import { GEOMETRY_CHOICES } from '../../types/type.js'
import { MINUTE_MS } from './durations.js'

/** The props that `Shape` accepts. Declaration files keep the doc comments of a shape, but not those of a schema. */
export type PropsOf<Shape extends z.ZodRawShape> = z.input<z.ZodObject<Shape>>

export const tableNameSchema = z.string().regex(/^[a-z0-9_-]+\.[a-z0-9_-]+$/, 'expected db.table in lower case')
export const lambdaMemorySchema = z.int().min(1024).max(10_240).default(3008)
const patternsSchema = z.array(
  z.string().regex(/^[^A-Z]*[.*][^A-Z]*$/, 'expected a lower-case pattern such as db.trips_*'),
)
const formatVersionSchema = z.literal([2, 3])
const sizeSchema = z.string().transform((text, context) => {
  try {
    return parseSize(text)
  } catch (error) {
    context.addIssue(getErrorMessage(error))
    return z.NEVER
  }
})

const tableShape = {
  /** Overrides detection, by column. */
  geometry: z.record(z.string(), z.enum(GEOMETRY_CHOICES)).optional(),
  /** Globs of source files to omit, in addition to the crawler's exclusions. */
  exclude: z.array(z.string().min(1)).optional(),
  /** Source columns to omit. */
  excludeColumns: z.array(z.string().min(1)).optional(),
  /** The type to convert each named column to. */
  casts: z.record(z.string(), z.string().min(1)).optional(),
  /** The type of each named partition key. */
  partitionTypes: z.record(z.string(), z.string().min(1)).optional(),
  /** Defaults to the pipeline's setting. */
  convert: z.boolean().optional(),
  /** Adds a point column made from a longitude and a latitude column. */
  points: z.tuple([z.string().min(1), z.string().min(1)]).optional(),
  /** Defaults to the pipeline's setting. It cannot change once the target table exists. */
  formatVersion: formatVersionSchema.optional(),
  /** The CRS for format version 3, if the data declares none. */
  crs: z.string().min(1).optional(),
  /** The kinds of loss that a conversion may cause. */
  acceptLoss: z.array(z.enum(LOSSES)).optional(),
  /** `false` excludes this table from automatic clustering. */
  cluster: z.boolean().optional(),
}

/** The ingestion settings of one source table. */
export interface TableSettings extends PropsOf<typeof tableShape> {}

const tableSchema: z.ZodType<TableSettings, TableSettings> = z.strictObject(tableShape)

export const icebergTableShape = {
  /** The table's `s3://bucket/prefix`. Only its `metadata/`, and if it is clustered its `data/`, are written. */
  location: z.string(),
  /** Clusters the table, and selects the statistics that its readers prune on. By default it is only tagged. */
  cluster: z.enum(['bbox-columns', 'havasu-bounds']).optional(),
}

/** A user-managed Iceberg table that the pipeline may write to. */
export interface IcebergTableSettings extends PropsOf<typeof icebergTableShape> {}

const clusteringShape = {
  /** `false` rewrites only on `geoberg cluster --remote`. @default true */
  automatic: z.boolean().default(true),
  /** The unclustered size at which a rewrite starts. @default '128MB' */
  threshold: sizeSchema.default(128 * MiB),
  /** Delays a rewrite until no file has been added for this long, by at most a day. @default 30 */
  settleMinutes: z.number().min(0).max(1440).default(30),
  /** The number of tasks that run at once, across all tables. The default fits a Lambda concurrency quota of 10. @default 4 */
  concurrency: z.int().min(1).max(1000).default(4),
  /** The memory of a task's Lambda function. A task uses one thread, and the default is one vCPU. @default 1769 */
  taskMemoryMb: lambdaMemorySchema.unwrap().default(1769),
  /** The part of `taskMemoryMb` that a rewrite may use. Less gives more and smaller tasks. @default all but 500 MB */
  memory: sizeSchema.refine((bytes) => bytes >= MiB, 'expected at least 1MB').optional(),
  /** @default as `geoberg cluster` */
  rowGroupRows: z
    .int()
    .min(1)
    .max(2 ** 24)
    .optional(),
  /** @default as `geoberg cluster` */
  targetFileSize: sizeSchema.refine((bytes) => bytes >= KiB && bytes <= 64 * GiB, 'expected 1KB to 64GB').optional(),
  /** @default as `geoberg cluster` */
  compressionLevel: z.int().min(1).max(22).optional(),
}

export interface ClusteringProps extends PropsOf<typeof clusteringShape> {}

/** The construct's props that the handlers read and that cannot refer to another resource. `lib/cdk` adds the rest. */
export const settingsShape = {
  /** Patterns of `db.table`, such as `fleet.trips_*`. @default every table */
  include: patternsSchema.min(1).default(['*']),
  /** @default none */
  exclude: patternsSchema.default([]),
  /** Settings for individual source tables, by `db.table`. */
  tables: z.record(tableNameSchema, tableSchema).default({}),
  /** Tables that get a target table although it will not have their Lake Formation filters. @default none */
  lakeFormationTables: z.array(tableNameSchema).default([]),
  /**
   * Rewrites the files that cannot be imported in place. `true` lifts the size limit, and allows copying files that
   * have a KMS key into a warehouse without one. `false` copies nothing. @default up to 50 GB per table
   */
  convert: z.boolean().optional(),
  /** For new target tables. 3 gives native geometry columns, which Athena cannot read. @default 2 */
  formatVersion: formatVersionSchema.default(2),
  /** Spatial statistics in manifests, for Wherobots. PyIceberg cannot read them. @default each table's own setting */
  havasuBounds: z.boolean().optional(),
  /** @default false */
  clustering: z
    .preprocess(
      (value: boolean | ClusteringProps) => (typeof value === 'boolean' ? { automatic: value } : value),
      z.strictObject(clusteringShape),
    )
    .transform(({ threshold, settleMinutes, targetFileSize, memory, ...rest }) => ({
      ...rest,
      memoryBytes: memory,
      thresholdBytes: threshold,
      debounceMs: settleMinutes * MINUTE_MS,
      targetFileBytes: targetFileSize,
    }))
    .prefault(false),
  /** The interval of the full resync, which covers lost events. @default 360 */
  sweepMinutes: z.int().min(5).max(1440).default(360),
  /** How long an external writer must be idle before a geometry tag is added or restored. @default 5 */
  lullMinutes: z.number().min(0).max(1440).default(5),
  /** Only records what would be done. No role can then write to any table. @default false */
  reportOnly: z.boolean().default(false),
}

/** The validated props as the handlers read them: plain JSON, with defaults applied and references resolved. */
export interface PipelineSettings
  extends Omit<z.output<z.ZodObject<typeof settingsShape>>, 'sweepMinutes' | 'lullMinutes'> {
  databases: string[]
  /** `s3://bucket` or `s3://bucket/prefix`. */
  sources: string[]
  icebergTables: Record<string, IcebergTableSettings>
  acceptUnversioned: string[]
  resyncIntervalMs: number
  writerIdleMs: number
}
