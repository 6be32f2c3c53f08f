// The jobs that wrote the fixtures' tables. The tests run them again on the current code to compare the stored keys.
import { setTimeout } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { createIds, encodeSourceFile, getCoordinates } from './source-files.js'

export const S3_ROOT = 's3://fixture'
export const WAREHOUSE = `${S3_ROOT}/warehouse`

/** Select lists of the source files, for the tables that do not use the default. */
const SOURCE_COLUMNS = {
  in_place: 'id, name, wkb AS geometry, NULL::BLOB AS all_null',
  converted: "id, name, lon, lat, id::UBIGINT AS unsigned, '2024-01-02 03:04:05.123456789'::TIMESTAMP_NS AS seen",
  encodings: `id, name, wkb AS geometry, {x: lon, y: lat} AS geoarrow, 'SRID=4326;POINT (' || lon || ' ' || lat || ')' AS ewkt,
    '{"type":"Feature","id":1,"properties":{},"geometry":{"type":"Point","coordinates":[' || lon || ',' || lat || ']}}' AS feature`,
  // Too large for the memory of one task, so clustering has a scatter phase.
  wide: 'id, name, wkb AS geometry, repeat(name, if(id < 10, 8000, 1)) AS padding',
  wkt: "id, name, 'POINT (' || lon || ' ' || lat || ')' AS geometry",
}

const GEOPARQUET_METADATA = JSON.stringify({
  version: '1.1.0',
  primary_column: 'geometry',
  columns: {
    geometry: { encoding: 'WKB', geometry_types: [], edges: 'spherical' },
    geoarrow: { encoding: 'point', geometry_types: [] },
  },
})
const COPY_OPTIONS = { encodings: [`KV_METADATA {geo: '${GEOPARQUET_METADATA}'}`] }

/** Returns the location of the source file of `name` that holds the ids from `10 * fileIndex`. */
export const getSourceLocation = (root, name, fileIndex) =>
  `${root}/sources/${name}/region=${fileIndex % 2 ? 'odd' : 'even'}/part-${fileIndex}.parquet`

/** Writes or replaces a source file. By default it holds the 10 ids from `10 * fileIndex`. */
export async function writeSourceFile(storage, root, name, fileIndex, ids) {
  const rowIds = ids ?? createIds(10 * fileIndex, 10 * fileIndex + 10)
  const bytes = await encodeSourceFile(rowIds, SOURCE_COLUMNS[name], COPY_OPTIONS[name])
  await storage.write(getSourceLocation(root, name, fileIndex), bytes)
}

/** Returns the steps that scenarios are made of, bound to the table `db.<name>` and the library `geoberg`. */
export function createSteps(geoberg, context, root, name) {
  const table = `db.${name}`
  const addFile = (fileIndex) => writeSourceFile(context.storage, root, name, fileIndex)
  const run = (job, options) => geoberg[job](context, { table, ...options })
  return {
    run,
    async migrate(options) {
      await addFile(0)
      await addFile(1)
      await run('migrate', { source: `${root}/sources/${name}`, ...options })
    },
    async syncThirdFile() {
      await addFile(2)
      await run('sync')
    },
    async insertThirdFile() {
      const features = createIds(20, 30).map((id) => ({
        type: 'Feature',
        properties: { id, name: `row ${id}`, region: 'even' },
        geometry: { type: 'Point', coordinates: getCoordinates(id) },
      }))
      const file = `${root}/inserts/${name}.geojson`
      await context.storage.write(file, Buffer.from(JSON.stringify({ type: 'FeatureCollection', features })))
      await run('insert', { file })
    },
  }
}

/** By table name. Every table ends with the ids 0 to 29, and its previous snapshot has the ids 0 to 19. */
export const TABLE_SCENARIOS = {
  async in_place({ migrate, syncThirdFile }) {
    await migrate({ acceptUnversioned: ['fixture'], allowLakeFormation: true })
    await syncThirdFile()
  },
  async clustered({ migrate, run, syncThirdFile }) {
    await migrate()
    await run('cluster', { geoparquet: true, bboxColumns: true, compressionLevel: 1 })
    await syncThirdFile()
  },
  async converted({ migrate, syncThirdFile }) {
    await migrate({ points: ['lon', 'lat'], acceptLoss: ['sub-microsecond'], ignorePartitionKeys: ['batch'] })
    await syncThirdFile()
  },
  async encodings({ migrate, syncThirdFile }) {
    await migrate({ convert: true })
    await syncThirdFile()
  },
  async wkt({ migrate, run, syncThirdFile }) {
    await migrate()
    await run('cluster')
    await syncThirdFile()
    await run('pause')
  },
  async v3({ migrate, syncThirdFile }) {
    await migrate({ formatVersion: 3, crs: 'EPSG:4326' })
    await syncThirdFile()
  },
  async v3_projected({ migrate, syncThirdFile }) {
    await migrate({ formatVersion: 3, crs: 'EPSG:3857' })
    await syncThirdFile()
  },
  async havasu({ migrate, run, syncThirdFile }) {
    await migrate({ havasuBounds: true, crs: 'EPSG:4326' })
    await run('cluster')
    await syncThirdFile()
  },
  async detached({ migrate, run, insertThirdFile }) {
    await migrate()
    await run('detach')
    await insertThirdFile()
  },
  async detached_in_place({ migrate, run, syncThirdFile }) {
    await migrate()
    await syncThirdFile()
    await run('detach', { keepBorrowing: true })
  },
}

/** The jobs that follow another engine's commits. `generate.ts` makes those commits. */
export async function runJobsAfterExternalEdits(geoberg, context) {
  await geoberg.sync(context, { table: 'db.appended' })
  await geoberg.cluster(context, { table: 'db.appended' })
  await geoberg.cluster(context, { table: 'db.position_deletes' })
  await geoberg.sync(context, { table: 'db.user_managed' })
  await geoberg.cluster(context, { table: 'db.user_managed', bboxColumns: true, compressionLevel: 1 })
  await geoberg.migrate(context, { source: 'db.user_managed', table: 'db.from_iceberg', convert: true })
  await geoberg.migrate(context, {
    source: 'db.user_managed',
    table: 'db.from_iceberg_v3',
    formatVersion: 3,
    crs: 'EPSG:4326',
  })
  // An orphan file that is past its grace period makes `clean` set a table property.
  const { metadata } = await context.catalog.load('db.appended')
  const orphan = `${metadata.location}/metadata/ledger-${metadata['table-uuid']}-${'0'.repeat(16)}.json.gz`
  await context.storage.write(orphan, gzipSync('[]'))
  await setTimeout(5)
  await geoberg.clean(context, { table: 'db.appended', graceMs: 0 })
}

/** Creates every table of `TABLE_SCENARIOS` that `names` lists, with its source under `root`. */
export async function runTableScenarios(geoberg, context, root, names = Object.keys(TABLE_SCENARIOS)) {
  for (const name of names) await TABLE_SCENARIOS[name](createSteps(geoberg, context, root, name))
}
