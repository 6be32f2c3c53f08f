import { describe, expect, it } from 'vitest'
import { retry, status } from '../../../lib/index.js'
import { DAY_MS, MINUTE_MS } from '../../../lib/pipeline/contract/durations.js'
import { resolveTableNames } from '../../../lib/pipeline/table-patterns.js'
import { listPartitionFiles } from '../../../lib/sources/partition-listing.js'
import { wrapAwsError } from '../../../lib/storage/aws.js'
import { createIdRange, HEX_WKB } from '../../aws/points.js'
import { overrideMethods } from '../../support/iceberg.js'
import { advanceClock, aws, createEnvironment, ROOT, SOURCE, TARGET } from './environment.js'

const filterSourceRequests = ({ requests }) => requests.filter((request) => request.includes(ROOT))
const getWarnings = async (context) => (await status(context))[0].warnings.join('\n')
const buildObjectEvent = (key) =>
  JSON.stringify({ 'detail-type': 'Object Created', detail: { bucket: { name: 'lake' }, object: { key } } })

describe('an idle check', () => {
  it('sends at most 5 + files / 1,000 S3 requests, and still sees an overwritten file', async () => {
    const { runCheck, writeFile, countRows } = await createEnvironment({}, { days: 12 })
    await runCheck()
    await runCheck()
    const idle = await runCheck()
    expect(idle.state).toBe('following')
    expect(filterSourceRequests(idle)).toEqual([`LIST ${ROOT}`])
    expect(idle.requests).toHaveLength(5)
    await writeFile('day=7/a.parquet', 11)
    await runCheck()
    expect(await countRows()).toBe(121)
  })

  it('sends no request to a source whose columns cannot hold geometry', async () => {
    const { runCheck, metrics, driver } = await createEnvironment({}, { columns: { lon: 'double', lat: 'double' } })
    const result = await runCheck()
    expect(result).toMatchObject({ state: 'skipped', reason: expect.stringContaining('points: ["lon","lat"]') })
    expect(filterSourceRequests(result)).toEqual([])
    expect(metrics).not.toContain('TablesSkipped')
    aws.operations.GetCrawler = () => ({ body: { Crawler: { DatabaseName: 'fleet' } } })
    const event = { 'detail-type': 'Glue Crawler State Change', detail: { crawlerName: 'c', state: 'Succeeded' } }
    expect(await driver.routeMessage(JSON.stringify(event))).toEqual([])
  })

  it('does not read a source again that only a setting can fix', async () => {
    const { runCheck, writeFile } = await createEnvironment({}, { days: 1, columns: { id: 'int', geom: 'string' } })
    await writeFile('day=0/a.parquet', 10, { type: 'STRING', of: (id) => `row ${id}` })
    expect(await runCheck()).toMatchObject({ state: 'skipped', code: 'NO_GEOMETRY' })
    advanceClock(2 * DAY_MS)
    expect(filterSourceRequests(await runCheck())).toEqual([`LIST ${ROOT}`])
    await writeFile('day=0/a.parquet', 10, HEX_WKB)
    expect(await runCheck()).toMatchObject({ state: 'converting' })
  })
})

describe('by default', () => {
  it.each([
    [false, 'enable versioning'],
    [undefined, 'allow s3:GetBucketVersioning'],
  ])('a bucket whose versioning is %s is copied, with a hint', async (isVersioned, hint) => {
    const { runCheck, storage, driver, context, countRows } = await createEnvironment()
    storage.bucket.isVersioned = isVersioned
    expect(await runCheck()).toMatchObject({ state: 'converting' })
    await driver.finishExecution(aws.executions.at(-1))
    expect([(await runCheck()).state, await countRows()]).toEqual(['following', 20])
    await runCheck()
    expect(await getWarnings(context)).toContain(hint)
  })

  it('a file with a KMS key is not copied into a warehouse without one, which raises an alarm', async () => {
    const { runCheck, storage, metrics } = await createEnvironment()
    storage.bucket.isVersioned = false
    storage.attributes.set(`${ROOT}/day=1/a.parquet`, { kmsKey: 'the-key' })
    expect(await runCheck()).toMatchObject({ state: 'skipped', reason: expect.stringContaining('the-key') })
    expect([metrics.includes('TablesSkipped'), aws.executions]).toEqual([true, []])
    storage.bucket.hasKmsKey = true
    expect(await runCheck({ retry: true })).toMatchObject({ state: 'converting' })
  })

  it('a table outside the buckets raises an alarm if a column is named like geometry', async () => {
    const { runCheck, metrics } = await createEnvironment({ buckets: ['elsewhere'] })
    expect(await runCheck()).toMatchObject({ state: 'skipped', code: 'SOURCE_NOT_ALLOWED' })
    expect(metrics).toContain('TablesSkipped')
  })
})

describe('a bad file', () => {
  it('is skipped and reported until it is repaired, while other files are ingested', async () => {
    const { runCheck, storage, writeFile, countRows, context, metrics } = await createEnvironment()
    const location = `${ROOT}/day=1/a.parquet`
    await runCheck()
    await storage.write(location, Buffer.from('PAR1 and then truncated'))
    await writeFile('day=0/b.parquet', 5)
    expect([(await runCheck()).state, await countRows()]).toEqual(['following', 15])
    await runCheck()
    metrics.length = 0
    expect(filterSourceRequests(await runCheck())).toHaveLength(1)
    expect(metrics).toContain('TablesSkipped')
    expect(await status(context)).toMatchObject([{ skippedFiles: [location] }])
    await writeFile('day=1/a.parquet')
    expect([(await runCheck()).skippedFiles, await countRows()]).toEqual([undefined, 25])
  })

  it.each([
    ['archived', ({ storage }) => storage.attributes.set(`${ROOT}/day=1/a.parquet`, { archived: true })],
    [
      'excluded by the crawler',
      ({ glueTable }) => Object.assign(glueTable, { Parameters: { exclusions: `["${ROOT}/day=1/**"]` } }),
    ],
    ['excluded by a setting', ({ configure }) => configure({ tables: { [SOURCE]: { exclude: ['day=1/*'] } } })],
  ])('that is %s is omitted and counted', async (_case, omitFile) => {
    const environment = await createEnvironment()
    const { runCheck, countRows, context } = environment
    await omitFile(environment)
    await runCheck()
    expect([(await runCheck()).state, await countRows()]).toEqual(['following', 10])
    expect(await getWarnings(context)).toContain('day=1/a.parquet')
  })

  it('that fails a conversion is skipped in the next one', async () => {
    const { runCheck, storage, driver, countRows } = await createEnvironment()
    const location = `${ROOT}/day=1/a.parquet`
    storage.bucket.isVersioned = false
    await runCheck()
    const execution = aws.executions.at(-1)
    const { read } = storage
    // Intelligent-Tiering archives an object without changing its listing.
    storage.read = (path, options) =>
      path === location
        ? Promise.reject(wrapAwsError({ name: 'InvalidObjectState' }, 'read', { file: path }))
        : read(path, options)
    await expect(driver.finishExecution(execution)).rejects.toMatchObject({ code: 'OBJECT_ARCHIVED' })
    Object.assign(execution, { step: 'abandon', state: { ...execution.state, error: { Error: 'States.TaskFailed' } } })
    await driver.finishExecution(execution)
    expect(await runCheck()).toMatchObject({ state: 'converting', skippedFiles: [{ location }] })
    await driver.finishExecution(aws.executions.at(-1))
    expect([(await runCheck()).state, await countRows()]).toEqual(['following', 10])
  })

  it('stops a table that has no other files', async () => {
    const { runCheck, storage } = await createEnvironment({}, { days: 1 })
    await storage.write(`${ROOT}/day=0/a.parquet`, Buffer.from('PAR1 and then truncated'))
    expect(await runCheck()).toMatchObject({ state: 'stopped', code: 'CORRUPT_DATA_FILE' })
  })
})

describe('a target table', () => {
  it('is withdrawn while Lake Formation governs its source, and is restored whole', async () => {
    const { runCheck, glueTable, context, configure, countRows, metrics } = await createEnvironment()
    await runCheck()
    const { metadata } = await context.catalog.load(TARGET)
    glueTable.IsRegisteredWithLakeFormation = true
    for (let check = 0; check < 2; check++)
      expect(await runCheck()).toMatchObject({ state: 'stopped', code: 'LAKE_FORMATION_GOVERNED' })
    expect([aws.glue.tables.has(TARGET), metrics.includes('TablesStopped')]).toEqual([false, true])
    await configure({ lakeFormationTables: [SOURCE] })
    await runCheck()
    expect([(await runCheck()).state, await countRows()]).toEqual(['following', 20])
    expect((await context.catalog.load(TARGET)).metadata.snapshots).toEqual(metadata.snapshots)
  })

  it('is created although Lake Formation denies reading missing tables, and is withdrawn if it hides the source', async () => {
    const { runCheck } = await createEnvironment()
    const denial = { __type: 'AccessDeniedException', message: 'Insufficient Lake Formation permission(s) on t' }
    aws.operations.GetTable = (input) =>
      aws.glue.tables.has(`${input.DatabaseName}.${input.Name}`)
        ? aws.glue.operations.GetTable(input)
        : { status: 400, body: denial }
    expect(await runCheck()).toMatchObject({ state: 'following' })
    aws.glue.tables.delete(SOURCE)
    expect([(await runCheck()).code, aws.glue.tables.has(TARGET)]).toEqual(['LAKE_FORMATION_GOVERNED', false])
  })

  it('stays dropped until retry', async () => {
    const { runCheck, countRows } = await createEnvironment()
    await runCheck()
    aws.glue.tables.delete(TARGET)
    for (let check = 0; check < 2; check++)
      expect(await runCheck()).toMatchObject({ state: 'stopped', reason: expect.stringContaining('geoberg retry') })
    expect([(await runCheck({ retry: true })).state, await countRows()]).toEqual(['following', 20])
  })

  it('is replaced after retry if its source has other partition keys', async () => {
    const { runCheck, glueTable, context, countRows } = await createEnvironment()
    await runCheck()
    glueTable.PartitionKeys = []
    expect(await runCheck()).toMatchObject({ state: 'stopped', reason: expect.stringContaining('geoberg retry') })
    await runCheck({ retry: true })
    expect([(await runCheck()).state, await countRows()]).toEqual(['following', 20])
    expect((await context.catalog.load(TARGET)).metadata['partition-specs'][0].fields).toEqual([])
  })
})

describe('S3 notifications', () => {
  it('cause one delayed check for a burst of writes, and none for other prefixes', async () => {
    const { runCheck, driver, writeFile, countRows } = await createEnvironment()
    await runCheck()
    expect(await driver.routeMessage(buildObjectEvent('t2/a.parquet'))).toEqual([])
    for (const rowCount of [11, 12, 13]) {
      await writeFile('day=0/a.parquet', rowCount)
      const [body] = await driver.routeMessage(buildObjectEvent('t/day%3D0/a.parquet'))
      await driver.checkTable(body)
    }
    const requeued = aws.messages.filter(({ queueUrl }) => queueUrl.endsWith('events'))
    expect([requeued.length, await countRows()]).toEqual([1, 20])
    advanceClock(MINUTE_MS)
    await driver.checkTable((await driver.routeMessage(requeued[0].body))[0])
    expect(await countRows()).toBe(23)
  })

  it('are reported in status if the bucket does not send them', async () => {
    const { runCheck, storage, context } = await createEnvironment()
    await runCheck()
    expect(await getWarnings(context)).toBe('')
    storage.bucket.sendsEvents = false
    await runCheck({ retry: true })
    expect(await getWarnings(context)).toContain('lake sends no events to EventBridge')
  })
})

describe('the commands', () => {
  it('report a database and a bucket that do not exist', async () => {
    const { context, storage } = await createEnvironment({ databases: ['fleet', 'flete'], buckets: ['lake', 'laek'] })
    aws.operations.GetTables = (input) =>
      input.DatabaseName === 'flete'
        ? aws.glue.failure('EntityNotFoundException')
        : aws.glue.operations.GetTables(input)
    const list = (directory) => {
      if (directory === 's3://laek') throw wrapAwsError({ name: 'NoSuchBucket' }, 'list')
      return storage.list(directory)
    }
    expect(await status({ ...context, storage: overrideMethods(storage, { list }) })).toMatchObject([
      { table: 'flete.*', state: 'stopped', code: 'SOURCE_NOT_FOUND' },
      { table: 's3://laek', state: 'stopped', code: 'BUCKET_NOT_FOUND' },
    ])
  })

  it('take source names and patterns, and reject unknown tables', async () => {
    const { context, runCheck } = await createEnvironment()
    await runCheck()
    for (const table of [SOURCE, TARGET, `glue:${SOURCE}`, 'fleet.*', 'fleet_geo.*']) {
      expect(await resolveTableNames(context, table)).toEqual([TARGET])
      expect(await retry(context, { table })).toMatchObject({ tables: [SOURCE], queued: true })
    }
    for (const table of ['fleet.typo', 'fleet.typo*'])
      await expect(retry(context, { table })).rejects.toMatchObject({ code: 'TABLE_NOT_FOUND' })
    await expect(resolveTableNames(context, 'other.*')).rejects.toMatchObject({ code: 'TABLE_NOT_FOUND' })
  })
})

it('lists 3,000 partitions with 4 requests, and a partition each if the root holds far more other objects', async () => {
  const { storage } = await createEnvironment({}, { days: 0 })
  const locations = createIdRange(0, 3000).map((hour) => `${ROOT}/hour=${hour}`)
  for (const location of locations) await storage.write(`${location}/a.parquet`, Buffer.from('x'))
  const listPartitions = async (selected) => {
    storage.requests = []
    const lists = await listPartitionFiles(storage, ROOT, selected)
    expect(lists.map((files) => files.map(({ location }) => location))).toEqual(
      selected.map((location) => [`${location}/a.parquet`]),
    )
    return storage.requests
  }
  expect(await listPartitions(locations)).toHaveLength(4)
  expect(await listPartitions([locations[2999]])).toEqual([...Array(3).fill(`LIST ${ROOT}`), `LIST ${locations[2999]}`])
})
