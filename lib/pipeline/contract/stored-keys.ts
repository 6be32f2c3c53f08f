// The strings in this module are a stored format: existing warehouses, queues and executions contain them.
import type {
  Deployment,
  FailureCause,
  Failures,
  RewriteRecord,
  RewriteRequest,
  StatusRecord,
  SyncRequest,
} from './records.js'

type ElementType<T> = T extends readonly (infer Element)[] ? Element : NonNullable<T>

/** The stored key of every property of `T`, with the keys of its value if that is an object or a list of objects. */
type KeyMap<T> = { [Name in keyof T]-?: string | [string, KeyMap<ElementType<T[Name]>>] }

type UntypedKeyMap = { [name: string]: string | [string, UntypedKeyMap] }

/** Converts a record to and from the JSON value that is stored. */
export interface RecordCodec<T> {
  encode(record: T): unknown
  decode(stored: unknown): T
}

function invertKeyMap(keys: UntypedKeyMap): UntypedKeyMap {
  return Object.fromEntries(
    Object.entries(keys).map(([name, key]) =>
      typeof key === 'string' ? [key, name] : [key[0], [name, invertKeyMap(key[1])]],
    ),
  )
}

/** Renames the keys of `value`. Keeps unknown keys, and the key order, on which the settings digest depends. */
function renameKeys(value: unknown, keys: UntypedKeyMap): unknown {
  if (Array.isArray(value)) return value.map((element) => renameKeys(element, keys))
  if (typeof value !== 'object' || value === null) return value
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => {
      const key = Object.hasOwn(keys, name) ? keys[name] : name
      return typeof key === 'string' ? [key, item] : [key[0], renameKeys(item, key[1])]
    }),
  )
}

function createCodec<T>(keys: KeyMap<T>): RecordCodec<T> {
  const names = invertKeyMap(keys as UntypedKeyMap)
  return {
    encode: (record) => renameKeys(record, keys as UntypedKeyMap),
    decode: (stored) => renameKeys(stored, names) as T,
  }
}

const CAUSE_KEYS: KeyMap<FailureCause> = { code: 'code', file: 'file', needsSetting: 'needsSetting' }

const FAILURE_KEYS: KeyMap<Failures> = {
  consecutiveCount: 'inARow',
  sameInputCount: 'onInput',
  inputDigest: 'input',
  settingsDigest: 'settings',
  failedAtMs: 'atMs',
  reason: 'reason',
  ...CAUSE_KEYS,
}

export const statusCodec = createCodec<StatusRecord>({
  state: 'state',
  reason: 'reason',
  code: 'code',
  target: 'target',
  metadataLocation: 'metadataLocation',
  settingsDigest: 'settings',
  checkedAtMs: 'checkedAtMs',
  syncedAtMs: 'syncedAtMs',
  cleanedAtMs: 'cleanedAtMs',
  backlogSinceMs: 'backlogSinceMs',
  nextCheckAtMs: 'revisitAtMs',
  running: ['running', { inputDigest: 'input' }],
  idleDigest: 'idleDigest',
  withdrawnLocation: 'withdrawnLocation',
  skippedFiles: ['skippedFiles', { location: 'location', version: 'version', code: 'code', reason: 'reason' }],
  warnings: 'warnings',
  failures: ['failures', FAILURE_KEYS],
})

export const rewriteRecordCodec = createCodec<RewriteRecord>({
  running: [
    'running',
    {
      execution: 'execution',
      operation: 'purpose',
      plan: 'plan',
      inputDigest: 'input',
      progress: ['progress', { done: 'done', total: 'total' }],
      taskError: 'taskError',
      taskFailure: ['taskFailure', CAUSE_KEYS],
    },
  ],
  failures: ['failures', { ...FAILURE_KEYS, operation: 'purpose' }],
})

/** The values of `tables` and `icebergTables` are stored with their public prop names. */
export const deploymentCodec = createCodec<Deployment>({
  name: 'name',
  settings: [
    'settings',
    {
      databases: 'databases',
      sources: 'sources',
      include: 'include',
      exclude: 'exclude',
      tables: 'tables',
      icebergTables: 'icebergTables',
      lakeFormationTables: 'lakeFormationTables',
      acceptUnversioned: 'acceptUnversioned',
      convert: 'convert',
      formatVersion: 'formatVersion',
      havasuBounds: 'havasuBounds',
      reportOnly: 'reportOnly',
      clustering: [
        'clustering',
        {
          automatic: 'automatic',
          concurrency: 'concurrency',
          taskMemoryMb: 'taskMemoryMb',
          rowGroupRows: 'rowGroupRows',
          compressionLevel: 'compressionLevel',
          memoryBytes: 'memoryBytes',
          thresholdBytes: 'thresholdBytes',
          debounceMs: 'settleMs',
          targetFileBytes: 'targetFileBytes',
        },
      ],
      resyncIntervalMs: 'sweepMs',
      writerIdleMs: 'lullMs',
    },
  ],
  keys: ['keys', { directory: 'folder', key: 'key' }],
  eventQueue: 'eventQueue',
  tableQueue: 'tableQueue',
  stateMachine: 'stateMachine',
})

export const syncRequestCodec = createCodec<SyncRequest>({
  table: 'table',
  requestedAtMs: 'atMs',
  changedGlueTable: 'onlyEntry',
  retry: 'retry',
  debounce: 'debounce',
})

/** Other options are stored with their public names. */
const CLUSTER_OPTION_KEYS: Partial<KeyMap<NonNullable<RewriteRequest['options']>>> = { geometry: 'by' }

export const rewriteRequestCodec = createCodec<RewriteRequest>({
  table: 'table',
  conversion: ['conversion', { plan: 'plan', inputDigest: 'input' }],
  previousRewrites: 'previousRewrites',
  options: ['options', CLUSTER_OPTION_KEYS as Required<typeof CLUSTER_OPTION_KEYS>],
})
