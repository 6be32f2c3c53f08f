// Maps a rewrite plan and its task results to and from their keys in the warehouse. The `Stored` types are the file
// format; a member that they inherit is stored under its own name.
import { deserialize, serialize } from 'node:v8'
import { ConflictError, NotFoundError, RejectedError } from '../common/errors.js'
import type { DataFile } from '../iceberg/data-file.js'
import type { Storage } from '../storage/storage.js'
import type { CellMap } from './cell-map.js'
import type { RewriteOptions } from './options.js'
import type { GatheredGroup, PlannedGroup, RewritePlan, RewriteTarget, ScatterResult } from './types.js'

const BASE_VERSION = 1
/** A plan with `stagingBytes`. A reader of version 1 would take each merged extent of its spill for one block. */
const MERGED_SPILL_VERSION = 2

type StoredCellMap = Omit<CellMap, 'boundedCellCount' | 'unboundedCellCount'> & { cells: number; boxlessCells: number }
type StoredGroup = Omit<PlannedGroup, 'cellMap' | 'cellsPerFile'> & { cellMap?: StoredCellMap; cellsPerTask?: number }
type StoredTarget = Omit<RewriteTarget, 'dataDirectory'> & { dataFolder: string }
type StoredPlan = Omit<RewritePlan, 'operation' | 'options' | 'target' | 'groups'> & {
  purpose: unknown
  tuning: RewriteOptions
  target: StoredTarget
  groups: StoredGroup[]
}
type StoredScatterResult = Omit<ScatterResult, 'blockIndexes'> & { loads: Float64Array[] }
type StoredGatheredGroup = Omit<GatheredGroup, 'outputFiles'> & { copies: DataFile[] }

function serializeCellMap({ boundedCellCount, unboundedCellCount, ...tree }: CellMap): StoredCellMap {
  return { ...tree, cells: boundedCellCount, boxlessCells: unboundedCellCount }
}

function parseCellMap({ cells, boxlessCells, ...tree }: StoredCellMap): CellMap {
  return { ...tree, boundedCellCount: cells, unboundedCellCount: boxlessCells }
}

function serializeGroup({ cellMap, cellsPerFile, ...group }: PlannedGroup): StoredGroup {
  return { ...group, cellMap: cellMap && serializeCellMap(cellMap), cellsPerTask: cellsPerFile }
}

function parseGroup({ cellMap, cellsPerTask, ...group }: StoredGroup): PlannedGroup {
  return { ...group, cellMap: cellMap && parseCellMap(cellMap), cellsPerFile: cellsPerTask }
}

export function serializePlan({ operation, options, ...plan }: RewritePlan): StoredPlan {
  const { dataDirectory, ...target } = plan.target
  const groups = plan.groups.map(serializeGroup)
  return { ...plan, purpose: operation, tuning: options, target: { ...target, dataFolder: dataDirectory }, groups }
}

export function getPlanVersion({ options }: RewritePlan): number {
  return options.stagingBytes ? MERGED_SPILL_VERSION : BASE_VERSION
}

export function parsePlan({ purpose: operation, tuning: options, ...plan }: StoredPlan): RewritePlan {
  const { dataFolder: dataDirectory, ...target } = plan.target
  const groups = plan.groups.map(parseGroup)
  return { ...plan, operation, options, target: { ...target, dataDirectory }, groups }
}

export function serializeScatterResult({ blockIndexes, ...result }: ScatterResult): StoredScatterResult {
  return { ...result, loads: blockIndexes }
}

export function parseScatterResult({ loads, ...result }: StoredScatterResult): ScatterResult {
  return { ...result, blockIndexes: loads }
}

export function serializeGatherResult(groups: GatheredGroup[]): StoredGatheredGroup[] {
  return groups.map(({ outputFiles, ...group }) => ({ ...group, copies: outputFiles }))
}

export function parseGatherResult(groups: StoredGatheredGroup[]): GatheredGroup[] {
  return groups.map(({ copies, ...group }) => ({ ...group, outputFiles: copies }))
}

/** Writes `value` unless `location` exists, in which case an earlier or concurrent attempt has written its equivalent. */
export async function writeRecordOnce(
  storage: Storage,
  location: string,
  value: unknown,
  version = BASE_VERSION,
): Promise<void> {
  try {
    await storage.write(location, serialize({ version, value }), { ifAbsent: true })
  } catch (error) {
    if (!(error instanceof ConflictError)) throw error
  }
}

/** Returns the value that `writeRecordOnce` wrote. Throws `ConflictError` if `location` does not exist. */
export async function readRecord<Stored>(storage: Storage, location: string): Promise<Stored> {
  const bytes = await storage.read(location).catch((error) => {
    if (!(error instanceof NotFoundError)) throw error
    throw new ConflictError(
      'REWRITE_ABORTED',
      `${location} does not exist, so its rewrite was aborted or has not finished.`,
      { file: location },
    )
  })
  const { version, value } = deserialize(bytes)
  if (version === BASE_VERSION || version === MERGED_SPILL_VERSION) return value
  throw new RejectedError(
    'UNSUPPORTED_VERSION',
    `${location} has version ${version}, expected at most ${MERGED_SPILL_VERSION}.`,
    {
      file: location,
      fix: 'Upgrade geoberg.',
    },
  )
}
