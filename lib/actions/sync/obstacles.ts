import { isDeepStrictEqual } from 'node:util'
import { getErrorText, RejectedError } from '../../common/errors.js'
import { buildMessage, type JobReference, joinTexts, type Message, referToJob } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { SkippedSourceError } from '../../sources/source.js'
import type { Context } from '../../table/context.js'
import { FooterStore } from './footers/footer-store.js'
import type { IngestionOptions } from './ingestion/settings.js'
import { parseSyncOptions, type SyncSourceOptions } from './options.js'
import { planSync, type SyncPlan } from './plan.js'
import { PointsRequiredError } from './point-suggestion.js'
import { createSyncRequest } from './sync-source.js'

const MAX_OBSTACLE_COUNT = 20

/**
 * The options that are taken from a suggested fix. Others need a decision that planning cannot assume: their value in
 * the fix is only an example (`crs`, `geometry`), or they permit reading governed data (`allowLakeFormation`).
 */
const RESOLVING_OPTIONS: string[] = [
  'convert',
  'acceptLoss',
  'casts',
  'excludeColumns',
  'exclude',
  'partitionTypes',
  'ignorePartitionKeys',
] satisfies (keyof IngestionOptions)[]

/** What stands between a source and its target table. */
export interface ObstacleSearch {
  /** The errors that successive attempts would give, each with the fixes of the earlier ones applied. */
  obstacles: RejectedError[]
  /** The requested options with those fixes. */
  options: SyncSourceOptions
  /** The plan for `options`. Absent if no option resolves the last obstacle. */
  plan?: SyncPlan
}

/** Returns `options` with the first option that the fix of `error` suggests, if that changes them. */
function applyFix(options: SyncSourceOptions, error: RejectedError): SyncSourceOptions | undefined {
  if (error instanceof PointsRequiredError) return { ...options, points: error.points }
  for (const part of joinTexts([error.fix]).parts) {
    if (typeof part === 'string' || 'job' in part) continue
    const { option, value } = part
    if (value === undefined || !RESOLVING_OPTIONS.includes(option)) continue
    const current = Reflect.get(options, option)
    const merged = Array.isArray(value)
      ? [...new Set([...(current ?? []), ...value])]
      : typeof value === 'object'
        ? { ...current, ...value }
        : value
    if (!isDeepStrictEqual(merged, current)) return { ...options, [option]: merged }
  }
  return undefined
}

/** Plans a sync of `source` into `table` until it passes, applying the fix of each rejection. Writes and warns nothing. */
export async function findObstacles(
  context: Context,
  { table, source }: { table: string; source: string },
  requested: SyncSourceOptions,
  footers = new FooterStore(context, table, true),
): Promise<ObstacleSearch> {
  const silentContext = { ...context, onWarning: () => {} }
  const obstacles: RejectedError[] = []
  for (let options = requested; ; ) {
    try {
      const request = await createSyncRequest(
        silentContext,
        table,
        source,
        parseSyncOptions({ ...options, dryRun: true }),
      )
      return { obstacles, options, plan: await planSync(silentContext, request, footers) }
    } catch (error) {
      if (!(error instanceof RejectedError)) throw error
      if (!obstacles.some(({ message }) => message === error.message)) obstacles.push(error)
      const fixed = obstacles.length < MAX_OBSTACLE_COUNT && applyFix(options, error)
      if (!fixed) return { obstacles, options }
      options = fixed
    }
  }
}

/** Returns a message that shows how to run `job` with `options` for real. */
function referToSyncJob(job: 'migrate' | 'sync', options: SyncSourceOptions): Message {
  const { dryRun: _dryRun, deadline: _deadline, ...otherOptions } = options
  return referToJob(job, otherOptions as JobReference['options'])
}

/**
 * Throws `error`, with which `job` failed for `options`. After a dry run, the error lists every obstacle. If options are
 * known that resolve all of them, it ends with the complete command.
 */
export async function rethrowWithObstacles(
  context: Context,
  job: 'migrate' | 'sync',
  target: { table: string; source: string },
  options: SyncSourceOptions,
  error: unknown,
): Promise<never> {
  // A caller that defers conversions is not a command that could be repeated.
  if (!(error instanceof RejectedError) || options.deferConversion) throw error
  if (!options.dryRun) {
    if (!(error instanceof PointsRequiredError)) throw error
    const command = referToSyncJob(job, { ...options, points: error.points })
    throw new PointsRequiredError(error.problem, error.points, buildMessage`run ${command}`)
  }
  if (!applyFix(options, error)) throw error
  const search = await findObstacles(context, target, options)
  const [first] = search.obstacles
  if (!first) throw error
  const lines = search.obstacles.map((obstacle) => buildMessage`- ${getErrorText(obstacle)}`)
  throw new (first instanceof SkippedSourceError ? SkippedSourceError : RejectedError)(
    first.code,
    joinTexts([`${target.source} has ${formatCount(lines.length, 'obstacle')}:`, ...lines], '\n'),
    {
      ...first.context,
      fix: search.plan && buildMessage`With these fixes, the command is ${referToSyncJob(job, search.options)}.`,
    },
  )
}
