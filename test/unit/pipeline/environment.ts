import { afterAll, afterEach, vi } from 'vitest'
import { toPipelineSettings, validateProps } from '../../../lib/cdk/validate.js'
import { readStatus } from '../../../lib/pipeline/record-store.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { createIdRange, encodePointFile } from '../../aws/points.js'
import { startAwsStub } from '../../released/aws-stub.js'
import { currentBuild } from '../../released/current-build.js'
import { PipelineDriver } from '../../released/pipeline-driver.js'

export const [SOURCE, TARGET, ROOT] = ['fleet.t', 'fleet_geo.t', 's3://lake/t']

export const aws = await startAwsStub()
const originalOperations = { ...aws.operations }
afterAll(() => aws.close())
afterEach(() => vi.useRealTimers())

export const advanceClock = (ms) => vi.setSystemTime(Date.now() + ms)

/** An in-memory S3 that records one entry in `requests` for each request that S3 would receive. */
class CountingStorage extends MemoryStorage {
  requests = []
  bucket = { isVersioned: true, sendsEvents: true, hasKmsKey: false }
  /** Further properties of stored objects, by location. */
  attributes = new Map()

  record(method, location, result) {
    this.requests.push(`${method} ${location}`)
    return result
  }

  isVersioned = async (location) => this.record('VERSIONING', location, this.bucket.isVersioned)
  sendsEvents = async (location) => this.record('NOTIFICATION', location, this.bucket.sendsEvents)
  writesWithKmsKey = async (location) => this.record('ENCRYPTION', location, this.bucket.hasKmsKey)
  read = (location, options) => this.record('GET', location, super.read(location, options))
  write = (location, ...rest) => this.record('PUT', location, super.write(location, ...rest))

  async stat(location) {
    const object = await this.record('HEAD', location, super.stat(location))
    return object && { ...object, ...this.attributes.get(location) }
  }

  async *list(directory) {
    this.record('LIST', directory)
    let objectCount = 0
    for await (const object of super.list(directory)) {
      if (++objectCount % 1000 === 0) this.record('LIST', directory)
      yield { ...object, ...this.attributes.get(object.location) }
    }
  }
}

/** Deploys a pipeline on stubs, with the source `SOURCE`, which has one file of 10 rows in each daily partition. */
export async function createEnvironment(props = {}, { days = 2, columns = { id: 'int', geom: 'binary' } } = {}) {
  aws.restoreState()
  Object.assign(aws.operations, originalOperations)
  const storage = new CountingStorage()
  const driver = new PipelineDriver(currentBuild, storage, aws)
  const metrics = []
  driver.telemetry = { log() {}, count: (metric) => metrics.push(metric) }
  const context = await driver.connect()
  const describeStorage = (Location) => ({
    Location,
    InputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat',
    Columns: Object.entries(columns).map(([Name, Type]) => ({ Name, Type })),
  })
  const glueTable = {
    DatabaseName: 'fleet',
    Name: 't',
    StorageDescriptor: describeStorage(ROOT),
    PartitionKeys: [{ Name: 'day', Type: 'string' }],
  }
  aws.glue.databases.add('fleet')
  aws.glue.tables.set(SOURCE, glueTable)
  aws.glue.partitions.set(
    SOURCE,
    createIdRange(0, days).map((day) => ({
      Values: [`${day}`],
      StorageDescriptor: describeStorage(`${ROOT}/day=${day}`),
    })),
  )
  const writeFile = (path, rowCount = 10, geometry = undefined) =>
    storage.write(`${ROOT}/${path}`, encodePointFile(createIdRange(0, rowCount), geometry))
  for (const day of createIdRange(0, days)) await writeFile(`day=${day}/a.parquet`)

  const configure = (overrides) => {
    const settings = toPipelineSettings(validateProps({ databases: ['fleet'], buckets: ['lake'], ...overrides }))
    const [eventQueue, tableQueue] = ['https://sqs.invalid/1/events', 'https://sqs.invalid/1/tables']
    const stateMachine = 'arn:aws:states:us-east-1:111122223333:stateMachine:m'
    return currentBuild.recordDeployment(context, {
      name: 'p',
      settings,
      keys: [],
      eventQueue,
      tableQueue,
      stateMachine,
    })
  }
  await configure(props)
  return {
    ...{ storage, driver, context, metrics, glueTable, writeFile, configure },
    /** Checks `SOURCE`, and returns its status record with the S3 requests of that check. */
    async runCheck(request = {}) {
      storage.requests = []
      await driver.checkTable(JSON.stringify({ table: SOURCE, atMs: Date.now(), ...request }))
      const requests = [...storage.requests]
      return { ...(await readStatus(context, SOURCE)), requests }
    },
    async countRows() {
      const { snapshots } = (await context.catalog.load(TARGET)).metadata
      return Number(snapshots.at(-1).summary['total-records'])
    },
  }
}
