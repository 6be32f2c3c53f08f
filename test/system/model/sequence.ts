import { expect, vi } from 'vitest'
import { clusterTable } from '../../../lib/actions/cluster/cluster.js'
import { connect } from '../../../lib/actions/connect.js'
import { cleanTable } from '../../../lib/actions/maintenance/clean.js'
import { detachTable } from '../../../lib/actions/maintenance/detach.js'
import { rollBackTable } from '../../../lib/actions/maintenance/rollback.js'
import { queryTable } from '../../../lib/actions/query/query.js'
import { migrateSource } from '../../../lib/actions/sync/migrate.js'
import { syncTable } from '../../../lib/actions/sync/sync.js'
import { getCurrentSchema } from '../../../lib/iceberg/schema.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { getGeometryColumns } from '../../../lib/table/geometry-tags.js'
import { RestServerStub } from '../../support/rest-server.js'
import { getPosition, listFilesAddedWithoutBboxes, listFilesWithoutBboxes } from './bbox-rule.js'
import { isExplained, isSourceChangedError } from './expected-errors.js'
import { EXTERNAL_FILE_NAME, ExternalWriter } from './external-writer.js'
import { createFaultyContext, FAULTS, WAREHOUSE } from './faults.js'
import { Random } from './random.js'
import { listReplacedColumns, readWithDuckDb, TableReader } from './reader.js'
import { connectToStub } from './rest-transport.js'
import { getRowKey, SOURCE, SourceModel } from './source-model.js'

const table = 'db.places'
const MINUTE_MS = 60_000
const MONTH_MS = 30 * 24 * 60 * MINUTE_MS
const REWRITE_OPTIONS = { rowGroupRows: 4, memoryBytes: 2 ** 22, workers: 1 }
const STEPS = { changeSource: 7, sync: 6, cluster: 6, externalWriter: 3, rollback: 1, clean: 2 }
const SOURCE_CHANGES = { addFile: 8, overwriteFile: 5, deleteFile: 2, dropPartition: 1, movePartition: 1 }

export const JOBS = {
  ...{
    migrate: migrateSource,
    sync: syncTable,
    cluster: clusterTable,
    rollback: rollBackTable,
    clean: cleanTable,
    detach: detachTable,
  },
  count: async (context, options) => (await queryTable(context, options)).count(),
}

const getSortedKeys = (rows) => rows.map(getRowKey).sort()
/** Whether one of `steps` may have replaced what a concurrent sync or rollback committed. */
const isOvertaken = (steps) => steps.includes('sync') || steps.includes('rollback')
const advanceClock = (ms) => vi.setSystemTime(Date.now() + ms)

/** Returns the expected table: the source as last ingested, with what other engines have added and deleted. */
const createModel = (ingested) => ({ ingested, added: [], deleted: [], hasExternalEdits: false })

function getModelRows({ ingested, added, deleted }) {
  return getSortedKeys([...ingested, ...added]).filter((key) => !deleted.includes(key))
}

/** One random history of a source and its target table, checked against the model after every step. */
export class Sequence {
  log = []
  private readonly storage = new MemoryStorage()
  private catalog = undefined
  private readonly models = new Map()
  private model = undefined
  /** A step is running inside another's storage call. */
  private interleaved = false
  /** The names of the steps that have run inside the outermost job's storage calls. */
  private interleavedSteps = []
  private readonly illegalWrites = []

  /** `counters` counts what happens, over all sequences. `jobs` replaces the jobs under test. */
  constructor(seed, counters, jobs = JOBS, catalogName = 'directory') {
    if (catalogName === 'rest')
      this.restServer = Object.assign(new RestServerStub(this.storage, WAREHOUSE), { canStage: seed % 3 > 0 })
    this.jobs = jobs
    this.counters = counters
    this.random = new Random(seed)
    this.native = this.random.nextChance(10)
    const needsConversion = this.native || this.random.nextChance(35)
    this.settings = this.native
      ? { formatVersion: 3, crs: 'OGC:CRS84' }
      : { havasuBounds: this.random.nextChance(20) || undefined }
    const isText = seed % 4 === 0
    const hasTypeDrift = needsConversion && !isText && this.random.nextChance(60)
    this.source = new SourceModel(this.storage, this.random, needsConversion, hasTypeDrift)
    this.source.isText = isText
    this.reader = new TableReader(this.storage, this.source.archive)
  }

  async run(directory) {
    this.catalog = (await this.connect()).catalog
    this.log.push(JSON.stringify(this.settings))
    for (let files = 1 + this.random.nextInt(4); files > 0; files--) await this.source.addFile(4)
    await this.runStep('sync')
    for (let steps = 6 + this.random.nextInt(12); steps > 0; steps--) {
      // A crashed job's lease ends with time, since its process is ours and lives on.
      advanceClock(this.random.nextChance(10) ? MONTH_MS : 10 * MINUTE_MS)
      await this.runStep(this.random.pickWeighted(STEPS))
    }
    await this.finish(directory)
  }

  /** Returns a context without faults. */
  private connect() {
    if (this.restServer) return connectToStub(this.storage, WAREHOUSE, (request) => this.restServer.respond(request))
    return connect({ warehouse: WAREHOUSE, storage: this.storage })
  }

  private incrementCounter(name) {
    this.counters[name] = (this.counters[name] ?? 0) + 1
  }

  private addLogLine(text) {
    this.log.push(`${this.interleaved ? '    ' : ''}${text.replace(/[0-9a-f-]{16,}/g, '*')}`)
  }

  /** A step returns the models that may hold after it, if it can change the rows. */
  private async runStep(name) {
    const method = this.model || name === 'changeSource' ? name : 'sync'
    if (this.interleaved) this.interleavedSteps.push(method)
    const allowed = await this[method]()
    await this.checkRows(allowed ?? [this.model])
    this.incrementCounter('steps')
  }

  private async checkRows(allowed) {
    expect(this.illegalWrites, "writes and removals outside geoberg's own files").toEqual([])
    const loaded = await this.catalog.load(table)
    if (!loaded) return expect(allowed, 'a missing table').toContain(undefined)
    const files = await this.reader.readFiles(loaded.metadata)
    expect(listFilesAddedWithoutBboxes(loaded.metadata, files), 'files added without bbox values').toEqual([])
    const rows = getSortedKeys(files.flatMap(({ contents }) => contents))
    const models = allowed.filter(Boolean)
    this.model = models.find((model) => String(getModelRows(model)) === String(rows)) ?? models[0]
    expect(rows, 'rows of the table').toEqual(this.model && getModelRows(this.model))
    // A job may commit more than once, and each of its snapshots holds the rows from before it or after it.
    for (const { 'snapshot-id': id } of loaded.metadata.snapshots) {
      if (!this.models.has(id)) this.models.set(id, [this.model, ...models])
    }
  }

  /**
   * Runs a job with random faults and interruptions. An error must be explained by one of those or accepted by
   * `expected`. `concurrentSteps` in the result names the steps that ran during the job. A fault is not among them:
   * a job that reports success after a fault must have done all of its work.
   */
  private async runJob(
    label,
    run,
    expected = undefined,
    { withoutFaults = false, withoutInterleaving = withoutFaults } = {},
  ) {
    const { random } = this
    const pickCall = () => {
      const changesOnly = random.nextChance(50)
      return { changesOnly, at: 1 + random.nextInt(changesOnly ? random.pick([4, 8, 20]) : random.pick([20, 50, 120])) }
    }
    const events = []
    if (!withoutFaults && random.nextChance(50)) events.push({ ...pickCall(), fault: random.pick(FAULTS) })
    if (!withoutInterleaving && !this.interleaved && random.nextChance(40))
      events.push({ ...pickCall(), runConcurrently: () => this.interleave() })
    const { context, end, counts } = await createFaultyContext(
      this.storage,
      events,
      (location) => {
        if (!location.startsWith(`${WAREHOUSE}/`) || location.includes(EXTERNAL_FILE_NAME))
          this.illegalWrites.push(location)
      },
      this.restServer,
    )
    this.addLogLine(label)
    if (!this.interleaved) this.interleavedSteps = []
    const outcome = await run(context).then(
      (result) => ({ result }),
      (error) => ({ error }),
    )
    await end()
    const happened = events.filter((event) => event.happened)
    for (const { fault = 'interruption', happened: call } of happened) {
      this.addLogLine(`  ${fault} at ${call}`)
      this.incrementCounter(fault)
    }
    const { error } = outcome
    if (error) this.addLogLine(`  failed: ${error.message}`)
    // The outer job is suspended while an interleaved one runs, so only its lease can affect that one.
    const concurrentSteps = this.interleaved ? [] : this.interleavedSteps
    const circumstances = {
      job: label.split(' ')[0],
      faults: happened.flatMap(({ fault }) => fault ?? []),
      concurrentSteps,
      isInterleaved: this.interleaved,
    }
    if (error && !isExplained(error, circumstances) && !(await expected?.(error, concurrentSteps))) throw error
    this.incrementCounter(`${circumstances.job} ${error ? 'failed' : 'done'}`)
    return { ...outcome, writes: counts.changes, concurrentSteps }
  }

  private async interleave() {
    this.interleaved = true
    // Sometimes the job is suspended for so long that its lease and the grace period for its files run out.
    if (this.random.nextChance(25)) advanceClock(MONTH_MS)
    const names = this.random.pick([['changeSource', 'sync'], ['externalWriter'], [], []])
    try {
      for (const name of names.length > 0 ? names : [this.random.pickWeighted(STEPS)]) {
        await this.checkRows([this.model, ...(this.outerMayCommit?.() ?? [])])
        await this.runStep(name)
      }
    } finally {
      this.interleaved = false
    }
  }

  private async changeSource() {
    const change = this.random.pickWeighted(SOURCE_CHANGES)
    await this.source[change]()
    this.addLogLine(change)
  }

  /** Runs a job that may commit one of `outcomes()`, which steps that interrupt it may then find in the table. */
  private async runChangingJob(outcomes, job) {
    if (!this.interleaved) this.outerMayCommit = outcomes
    try {
      return await job()
    } finally {
      if (!this.interleaved) this.outerMayCommit = undefined
    }
  }

  private async sync(options = {}) {
    const rebuild = options.rebuild ?? (this.stopped && this.random.nextChance(50))
    const before = this.source.rows
    const after = (ingested) => (rebuild || !this.model ? createModel(ingested) : { ...this.model, ingested })
    const outcomes = () => [after(this.source.rows), after(before)]
    const run = (context) =>
      this.model && (rebuild || this.random.nextChance(70))
        ? this.jobs.sync(context, { table, rebuild })
        : this.jobs.migrate(context, { source: SOURCE, table, ...this.settings })
    // A rebuild may overtake this sync, which then stops for the table that it loaded.
    const hadExternalEdits = this.model?.hasExternalEdits
    const hadExternalRows = this.model?.added.length > 0
    // Appended rows stop only a sync that changes the type of a column.
    const isRetypeStop = ({ context }) => context.column && (hadExternalRows || this.model?.added.length > 0)
    const isSyncStop = (error) =>
      error.code === 'SYNC_STOPPED' && Boolean(hadExternalEdits || this.model?.hasExternalEdits || isRetypeStop(error))
    const hasNothing = (rows) => (this.model ? rows.length === 0 : rows.every(({ geom }) => !geom))
    const isEmpty = (error) =>
      ['SOURCE_EMPTY', 'NO_GEOMETRY'].includes(error.code) && [before, this.source.rows].some(hasNothing)
    const { error, concurrentSteps } = await this.runChangingJob(outcomes, () =>
      this.runJob(rebuild ? 'sync --rebuild' : 'sync', run, (item) => isSyncStop(item) || isEmpty(item), options),
    )
    this.stopped = error ? this.stopped || isSyncStop(error) : false
    if (error && isSyncStop(error)) this.incrementCounter(error.context.column ? 'retyping stopped' : 'sync stopped')
    if (!error && concurrentSteps.length === 0) await this.checkCurrent()
    // A sync that was overtaken may rightly end with what the later step left.
    return error || isOvertaken(concurrentSteps) ? [this.model, ...outcomes()] : outcomes()
  }

  /** Asserts that every in-place file has its stored version, every bbox value is right, and the geometry tag exists. */
  private async checkCurrent() {
    const { metadata } = (await this.catalog.load(table)) ?? expect.fail('sync succeeded, and the table does not exist')
    expect(await this.listStaleFiles(metadata), 'in-place files that have changed').toEqual([])
    const wrongFiles = listFilesWithoutBboxes(metadata, await this.reader.readFiles(metadata))
    if (wrongFiles) this.incrementCounter('sync with bbox columns')
    expect(wrongFiles ?? [], 'files with null or stale bbox values').toEqual([])
    expect(getCurrentSchema(metadata).fields.flatMap(({ geometry }) => geometry ?? [])).toEqual(
      this.native || this.restServer ? [] : ['wkb'],
    )
    expect(getGeometryColumns(metadata).map(({ encoding }) => encoding)).toEqual(['wkb'])
  }

  private async listStaleFiles(metadata) {
    const stale = []
    for (const { location, version } of await this.reader.readFiles(metadata)) {
      if (location.startsWith(SOURCE) && (await this.storage.stat(location))?.version !== version) stale.push(location)
    }
    return stale
  }

  private async cluster(options = {}) {
    const { random } = this
    const choice = options.withoutFaults
      ? {}
      : { all: random.nextChance(25), where: random.nextChance(15) ? "part = 'a'" : undefined }
    const run = (context) => this.jobs.cluster(context, { table, ...choice, ...REWRITE_OPTIONS })
    const listCurrentStaleFiles = async () => this.listStaleFiles((await this.catalog.load(table)).metadata)
    const wasStale = (await listCurrentStaleFiles()).length > 0
    const isStaleError = async (error, concurrentSteps) =>
      isSourceChangedError(error) &&
      (wasStale || concurrentSteps.includes('changeSource') || (await listCurrentStaleFiles()).length > 0)
    const { error, concurrentSteps } = await this.runJob(
      `cluster ${JSON.stringify(choice)}`,
      run,
      isStaleError,
      options,
    )
    if (error || wasStale || concurrentSteps.length > 0) return
    const { plan } = await clusterTable(await this.connect(), {
      table,
      where: choice.where,
      ...REWRITE_OPTIONS,
      dryRun: true,
    })
    expect(plan?.groups ?? [], 'file groups that a successful cluster left').toEqual([])
  }

  private async externalWriter() {
    const { random, model } = this
    const loaded = await this.catalog.load(table)
    const engine = new ExternalWriter(this.storage, this.catalog, loaded)
    const files = (await this.reader.readFiles(loaded.metadata)).filter(({ contents }) => contents.length > 0)
    const edits = { deleteByPosition: this.native ? 0 : 1, deleteByEquality: 1, deleteByRewrite: 1, compact: 2 }
    const action = random.pickWeighted({ setProperty: 1, addColumn: 1, append: 3, ...(files.length > 0 && edits) })
    this.addLogLine(`another engine: ${action}`)
    this.incrementCounter('external commits')
    if (action === 'setProperty' || action === 'addColumn') return engine[action]()
    if (action === 'append') {
      const rows = [this.source.createRow('a'), this.source.createRow('a')]
      // The second row has a stale bbox value, if the table has that column.
      await engine.append([rows[0], { ...rows[1], geom_xmin: 999 }])
      return [{ ...model, added: [...model.added, ...rows] }]
    }
    const file = random.pick(files)
    if (action === 'compact') {
      const merged = files.filter(({ partition }) => partition[0] === file.partition[0]).slice(0, 3)
      await engine.rewrite(
        merged,
        merged.flatMap(({ contents }) => contents),
        'replace',
      )
      return [{ ...model, hasExternalEdits: true }]
    }
    const row = random.pick(file.contents)
    if (action === 'deleteByPosition') await engine.deleteByPosition(file, row)
    else if (action === 'deleteByEquality') await engine.deleteByEquality(row)
    else
      await engine.rewrite(
        [file],
        file.contents.filter((item) => item !== row),
        'overwrite',
      )
    return [{ ...model, deleted: [...model.deleted, getRowKey(row)], hasExternalEdits: true }]
  }

  private async rollback() {
    const { metadata } = await this.catalog.load(table)
    const snapshotId = this.random.pick(metadata.snapshots)['snapshot-id']
    const outcomes = () => this.models.get(snapshotId)
    const sequence = metadata.snapshots.find((item) => item['snapshot-id'] === snapshotId)['sequence-number']
    const stale = await this.listStaleFiles({ ...metadata, 'current-snapshot-id': snapshotId })
    const run = (context) => this.jobs.rollback(context, { table, snapshot: snapshotId })
    const isRetyped = listReplacedColumns(metadata, snapshotId).length > 0
    const isRejected = (error, concurrentSteps) =>
      error.code === 'SNAPSHOT_UNAVAILABLE' &&
      (stale.length > 0 ||
        (error.context.column && (isRetyped || concurrentSteps.includes('sync'))) ||
        concurrentSteps.some((step) => step === 'changeSource' || step === 'clean'))
    const { error, concurrentSteps } = await this.runChangingJob(outcomes, () =>
      this.runJob(`rollback to ${sequence}`, run, isRejected),
    )
    // The rows cannot tell a compacted snapshot from the one before it.
    const isCommitted = (await this.catalog.load(table)).metadata['current-snapshot-id'] === snapshotId
    if (!error && concurrentSteps.length === 0) {
      expect(isCommitted, 'whether a successful rollback made its snapshot current').toBe(true)
      if (snapshotId !== metadata['current-snapshot-id']) expect(stale, 'changed files of that snapshot').toEqual([])
    }
    return isCommitted ? outcomes() : [this.model, ...outcomes()]
  }

  private async clean(options = {}) {
    const run = (context) => this.jobs.clean(context, { table })
    const { error, concurrentSteps } = await this.runJob('clean', run, undefined, options)
    if (!error && concurrentSteps.length === 0) {
      const { expiredSnapshots, removedFiles } = await cleanTable(await this.connect(), { table, dryRun: true })
      expect([expiredSnapshots, removedFiles], 'snapshots and files that a successful clean left').toEqual([0, 0])
    }
    const { metadata } = await this.catalog.load(table)
    for (const snapshot of metadata.snapshots) await this.reader.readFiles(metadata, snapshot['snapshot-id'])
  }

  /** Without faults the jobs must finish, then write nothing, and leave no orphan file. */
  private async finish(directory) {
    const runWithoutFaults = async (name, options = {}) => {
      advanceClock(MONTH_MS)
      await this.checkRows((await this[name]({ ...options, withoutFaults: true })) ?? [this.model])
    }
    await this.source.addFile(3)
    await runWithoutFaults('sync', { rebuild: false })
    if (this.stopped) await runWithoutFaults('sync', { rebuild: true })
    expect(getSortedKeys(this.model.ingested)).toEqual(getSortedKeys(this.source.rows))
    if (this.random.nextChance(50)) await runWithoutFaults('cluster')
    await runWithoutFaults('clean')
    const { writes } = await this.runJob('sync again', (context) => syncTable(context, { table }), undefined, {
      withoutFaults: true,
    })
    expect(writes, 'writes of a sync with nothing to do').toBe(0)

    if (this.random.nextChance(25)) {
      await this.retireSource()
      await runWithoutFaults('clean')
    }

    const { metadata } = await this.catalog.load(table)
    const files = await this.reader.readFiles(metadata)
    expect(
      getSortedKeys(await readWithDuckDb(this.storage, files, directory, this.native)),
      'as DuckDB reads it',
    ).toEqual(getModelRows(this.model))
    await this.checkWindow(files.flatMap(({ contents }) => contents))
    await this.checkNoLeak(metadata)
    if (metadata.properties['geoberg.replaced-field-ids']) this.incrementCounter('column retyped')
  }

  /** A detached table needs nothing of its source. */
  private async retireSource() {
    const run = (context) => this.jobs.detach(context, { table, ...REWRITE_OPTIONS })
    for (const withoutFaults of [false, true]) {
      advanceClock(10 * MINUTE_MS)
      const { error } = await this.runJob('detach', run, undefined, { withoutFaults, withoutInterleaving: true })
      await this.checkRows([this.model])
      if (error) continue
      const { metadata } = await this.catalog.load(table)
      const inPlaceFiles = (await this.reader.readFiles(metadata)).filter(({ location }) => location.startsWith(SOURCE))
      expect(inPlaceFiles, 'source files that a detached table reads').toEqual([])
      expect(metadata.properties['geoberg.following'], 'geoberg.following of a detached table').toBe('false')
    }
    await this.storage.remove([...this.source.files.keys()])
  }

  private async checkWindow(rows) {
    const [xmin, ymin] = [this.random.nextInt(240) - 180, this.random.nextInt(120) - 90]
    const bbox = { xmin, ymin, xmax: xmin + 120, ymax: ymin + 60 }
    const inside = rows.filter((row) => {
      const [x, y] = getPosition(row)
      return x >= xmin && x <= bbox.xmax && y >= ymin && y <= bbox.ymax
    })
    const run = (context) => this.jobs.count(context, { table, bbox })
    for (const withoutFaults of [false, true]) {
      const { error, result } = await this.runJob('query', run, undefined, { withoutFaults, withoutInterleaving: true })
      if (!error) expect(result, 'rows in a window').toBe(inside.length)
    }
  }

  private async checkNoLeak(metadata) {
    const needed = new Set()
    for (const snapshot of metadata.snapshots) {
      for (const { location } of await this.reader.readFiles(metadata, snapshot['snapshot-id'])) needed.add(location)
    }
    const leaked = []
    for await (const { location } of this.storage.list(WAREHOUSE)) {
      const isState = location.includes('/rewrites/')
      if (isState || (/geoberg-.*\.parquet$/.test(location) && !needed.has(location))) leaked.push(location)
    }
    expect(leaked, 'files that clean left behind').toEqual([])
  }
}
