import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { connect } from '../../lib/actions/connect.js'
import { migrateSource } from '../../lib/actions/sync/migrate.js'
import { syncTable } from '../../lib/actions/sync/sync.js'
import { loadTable } from '../../lib/catalog/catalog.js'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { getIdentityValues } from '../../lib/iceberg/partition.js'
import { getCurrentSchema } from '../../lib/iceberg/schema.js'
import { LocalStorage } from '../../lib/storage/local.js'
import { duckdb, quoteSqlString } from './duckdb.js'
import { createTempDirectory } from './temp-directory.js'

// Otherwise DuckDB rejects incomplete `geo` metadata, and rewrites the bytes of the columns that it names.
await duckdb('SET enable_geoparquet_conversion = false')

export const TABLE = 'geo.t'

/** Returns SQL for `count` rows with ids from `first` and a WKT point. */
export const createPoints = (first, count = 10, extraColumns = '') =>
  `SELECT i::INT AS id, 'POINT (' || (i % 170) || ' ' || (i % 80) || ')' AS geom ${extraColumns} FROM range(${first}, ${first + count}) t(i)`

export const createRange = (first, count = 10) => Array.from({ length: count }, (_, index) => first + index)

/** Records each call, and lets a test act before one. */
class RecordingStorage extends LocalStorage {
  calls = []
  before = async (_method, _location) => {}

  constructor() {
    super()
    for (const method of ['read', 'write', 'create', 'remove', 'stat']) {
      const original = this[method].bind(this)
      this[method] = async (location, ...rest) => {
        this.calls.push({ method, location })
        await this.before(method, location)
        return original(location, ...rest)
      }
    }
  }

  /** Returns the locations passed to `methods` since the last call. */
  take(...methods) {
    return this.calls.splice(0).flatMap((call) => (methods.includes(call.method) ? [call.location].flat() : []))
  }
}

/** Creates an empty source directory and warehouse. DuckDB writes the source and reads the table's files. */
export async function createSourceFixture() {
  const root = createTempDirectory()
  const source = join(root, 'source')
  const storage = new RecordingStorage()
  const messages = []
  const context = await connect({
    warehouse: join(root, 'warehouse'),
    storage,
    onWarning: (text) => messages.push(text),
  })
  const createPath = (name) => {
    mkdirSync(dirname(join(source, name)), { recursive: true })
    return join(source, name)
  }
  const readMetadata = async (name = TABLE) => (await loadTable(context.catalog, name)).metadata
  const listDataFiles = async (name = TABLE) => (await listLiveFiles(storage, await readMetadata(name))).data

  /** Returns `columns` of every live file, with the partition values of its manifest entry. */
  async function readRows(columns = '*', name = TABLE) {
    const table = await readMetadata(name)
    const names = new Map(getCurrentSchema(table).fields.map((field) => [field.id, field.name]))
    const all = []
    for (const file of await listDataFiles(name)) {
      const constants = Object.fromEntries(
        [...getIdentityValues(table, file)].map(([id, value]) => [names.get(id), value]),
      )
      const read = await duckdb(
        `SELECT ${columns} FROM read_parquet(${quoteSqlString(file.location)}, hive_partitioning = false)`,
      )
      all.push(...read.map((row) => ({ ...row, ...constants })))
    }
    return all.sort((a, b) => a.id - b.id)
  }

  return {
    root,
    source,
    storage,
    context,
    messages,
    createPath,
    readMetadata,
    listDataFiles,
    readRows,
    readIds: async (name = TABLE) => (await readRows('id', name)).map((row) => Number(row.id)),
    readFields: async (name = TABLE) => {
      const table = await readMetadata(name)
      return table.schemas.find((schema) => schema['schema-id'] === table['current-schema-id']).fields
    },
    writeParquet: (name, sql, options = '') =>
      duckdb(`COPY (${sql}) TO ${quoteSqlString(createPath(name))} (FORMAT parquet ${options})`),
    writeBytes: (name, bytes) => writeFileSync(createPath(name), bytes),
    migrate: (options = {}) => migrateSource(context, { source, table: TABLE, ...options }),
    sync: (options = {}) => syncTable(context, { table: TABLE, ...options }),
  }
}
