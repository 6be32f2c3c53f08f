import { mkdirSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { DELETE_FILE_PATH_ID, DELETE_POSITION_ID } from '../../lib/iceberg/data-file.js'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { linkToBaseMetadata } from '../../lib/iceberg/metadata.js'
import { GEOMETRY_TAG, getCurrentSchema, mapFieldsJson } from '../../lib/iceberg/schema.js'
import { writeSnapshot } from '../../lib/iceberg/write-snapshot.js'
import { query } from '../../lib/index.js'
import { LocalStorage } from '../../lib/storage/local.js'
import { duckdb, quoteSqlString } from './duckdb.js'
import { createDirectoryContext, createFileEntry, createMetadata } from './iceberg.js'
import { createTempDirectory } from './temp-directory.js'

/** Returns SQL for a WKB point, or with an SRID an EWKB one. */
export function encodeWkbPoint(x, y, srid) {
  const head = srid ? Buffer.of(1, 1, 0, 0, 0x20, srid & 255, srid >> 8, 0, 0) : Buffer.of(1, 1, 0, 0, 0)
  return `unhex('${Buffer.concat([head, Buffer.from(Float64Array.of(x, y).buffer)]).toString('hex')}')`
}

/** Returns the relative path of every file below `directory`. */
export const listFiles = (directory) =>
  readdirSync(directory, { recursive: true })
    .filter((name) => statSync(join(directory, name)).isFile())
    .sort()

/** Commits as an engine that does not know Havasu does: the tags and Havasu's version key are lost. */
export async function commitAsExternalWriter({ catalog }, name, change = (metadata) => metadata) {
  const base = await catalog.load(name)
  const changed = await change(base.metadata)
  const schemas = changed.schemas.map((schema) => mapFieldsJson(schema, ({ [GEOMETRY_TAG]: _tag, ...field }) => field))
  const erased = { ...changed, schemas, 'havasu.format-version': undefined }
  return catalog.commit(name, base, linkToBaseMetadata(erased, base.metadata, base.metadataLocation))
}

/** Creates the user-managed Iceberg table `db.t` on disk, whose data and delete files DuckDB writes. */
export async function createUserManagedTable(columns, options) {
  const context = createDirectoryContext(new LocalStorage(), createTempDirectory())
  const name = 'db.t'
  const directory = context.catalog.getTableLocation(name)
  mkdirSync(`${directory}/data`, { recursive: true })
  await context.catalog.commit(name, undefined, createMetadata(directory, columns, options))
  let fileCount = 0
  const table = {
    context,
    name,
    directory,
    readMetadata: async () => (await context.catalog.load(name)).metadata,
    listLiveFiles: async () => listLiveFiles(context.storage, await table.readMetadata()),
    change: (change) => commitAsExternalWriter(context, name, change),
    snapshot: (change) =>
      table.change((metadata) => writeSnapshot(context.storage, metadata, { havasuBounds: false, ...change })),
    async write(select, ids, entry) {
      const location = `${directory}/data/${++fileCount}.parquet`
      const fields = Object.entries(ids).map(([column, id]) => `"${column}": ${id}`)
      const [{ Count }] = await duckdb(
        `COPY (${select}) TO ${quoteSqlString(location)} (FIELD_IDS {${fields}}, ROW_GROUP_SIZE 2048)`,
      )
      return createFileEntry(location, { rows: Number(Count), size: statSync(location).size, ...entry })
    },
    async readFieldIds(select) {
      const { fields } = getCurrentSchema(await table.readMetadata())
      const names = (await duckdb(`DESCRIBE ${select}`)).map((column) => column.column_name)
      return Object.fromEntries(names.map((column) => [column, fields.find((field) => field.name === column).id]))
    },
    async append(select, entry) {
      const file = await table.write(select, await table.readFieldIds(select), entry)
      await table.snapshot({ operation: 'append', add: [file] })
      return file
    },
    async deleteEqual(select, entry) {
      const ids = await table.readFieldIds(select)
      const file = await table.write(select, ids, {
        content: 'equality-deletes',
        equalityIds: Object.values(ids),
        ...entry,
      })
      await table.snapshot({ operation: 'delete', add: [file] })
    },
    async deleteAt({ location, partition }, positions) {
      const select = `SELECT ${quoteSqlString(location)} AS file_path, unnest([${positions}])::BIGINT AS pos`
      const ids = { file_path: DELETE_FILE_PATH_ID, pos: DELETE_POSITION_ID }
      await table.snapshot({
        operation: 'delete',
        add: [await table.write(select, ids, { content: 'position-deletes', partition })],
      })
    },
    /** Returns the live values of `column`, sorted. */
    values: (column) => readColumnValues(context, name, column),
  }
  return table
}

export async function readColumnValues(context, table, column) {
  const values = []
  for await (const row of (await query(context, { table, columns: [column] })).rows()) values.push(row[column])
  return values.sort((a, b) => (a < b ? -1 : 1))
}
