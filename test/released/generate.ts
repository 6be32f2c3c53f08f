// Writes test/fixtures/<release>/ with a released build. Never run it again for a release that has fixtures.
//
// To add a release:
//   1. Check it out in another directory, and run `npm ci` there.
//   2. If it has moved a module that `importModule` loads below, correct the path.
//   3. npx tsx test/released/generate.ts <that directory> <its commit> <a Python with test/interop's requirements>
//   4. Add the commit to RELEASES in fixture-files.ts.
import '../support/offline.js'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import os from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { startAwsStub } from './aws-stub.js'
import { getFixtureDirectory, getLogicalIdsUrl, LOCAL_ROOT, LOCAL_TABLES, writeFixture } from './fixture-files.js'
import { PipelineDriver } from './pipeline-driver.js'
import { runPipelineScenario } from './pipeline-scenario.js'
import { RecordingStorage } from './recording-storage.js'
import { encodeParquet } from './source-files.js'
import {
  createSteps,
  getSourceLocation,
  runJobsAfterExternalEdits,
  runTableScenarios,
  S3_ROOT,
  WAREHOUSE,
} from './table-scenarios.js'
import { listLogicalIds, PIPELINE_PROPS, synthesizeTemplates } from './templates.js'

const [buildDirectory, release, python] = process.argv.slice(2)
// Leases store the host name.
os.hostname = () => 'fixture-host'
syncBuiltinESMExports()

const importModule = (path) => import(resolve(buildDirectory, path))
const build = {
  ...(await importModule('test/released/current-build.ts')).currentBuild,
  ...(await importModule('lib/iceberg/write-snapshot.ts')),
  ...(await importModule('lib/iceberg/metadata.ts')),
}

const listFiles = (directory) =>
  fs.readdirSync(directory, { recursive: true }).filter((path) => fs.statSync(join(directory, path)).isFile())

async function generateS3Warehouse() {
  const storage = new RecordingStorage(build)
  const context = await build.connect({ warehouse: WAREHOUSE, storage })
  await runTableScenarios(build, context, S3_ROOT)
  writeFixture(release, 's3-warehouse', { objects: storage.dumpObjects(), writes: storage.writes })
}

async function generateLocalWarehouse() {
  fs.mkdirSync(LOCAL_ROOT)
  try {
    const context = await build.connect({ warehouse: `${LOCAL_ROOT}/warehouse` })
    await runTableScenarios(build, context, LOCAL_ROOT, LOCAL_TABLES)
    const files = listFiles(LOCAL_ROOT).map((path) => {
      const location = join(LOCAL_ROOT, path)
      const stats = fs.statSync(location, { bigint: true })
      const fields = ['size', 'mtimeNs', 'ctimeNs', 'ino'].map((field) => [field, String(stats[field])])
      return { location, stats: Object.fromEntries(fields), base64: fs.readFileSync(location, 'base64') }
    })
    writeFixture(release, 'local-warehouse', { files })
  } finally {
    fs.rmSync(LOCAL_ROOT, { recursive: true })
  }
}

/** Runs `statement` in PyIceberg with `table` bound to `db.<name>`, and copies the files it adds into `storage`. */
async function editWithPyIceberg(storage, name, statement) {
  const directory = fs.mkdtempSync(join(os.tmpdir(), 'geoberg-pyiceberg-'))
  for (const { location, base64 } of storage.dumpObjects()) {
    const path = join(directory, location.slice('s3://'.length))
    fs.mkdirSync(dirname(path), { recursive: true })
    fs.writeFileSync(path, base64, 'base64')
  }
  const script = fileURLToPath(new URL('pyiceberg_edit.py', import.meta.url))
  execFileSync(python, [script, directory, `${WAREHOUSE}/db/${name}`, statement], { stdio: 'inherit' })
  for (const path of listFiles(directory)) {
    const location = `s3://${path}`
    if (!(await storage.stat(location))) await storage.write(location, fs.readFileSync(join(directory, path)))
  }
  fs.rmSync(directory, { recursive: true })
}

/** Deletes the row with id 3 from `db.<name>` with a position delete file, which PyIceberg cannot write. */
async function commitPositionDelete({ storage, catalog }, name) {
  const base = await catalog.load(`db.${name}`)
  const location = `${base.metadata.location}/data/external-deletes.parquet`
  const bytes = await encodeParquet(`SELECT '${getSourceLocation(S3_ROOT, name, 0)}' AS file_path, 3::BIGINT AS pos`, [
    'FIELD_IDS {file_path: 2147483546, pos: 2147483545}',
  ])
  await storage.write(location, bytes)
  const file = { content: 'position-deletes', location, specId: 0, partition: ['even'], rows: 1, size: bytes.length }
  const metadata = await build.writeSnapshot(storage, base.metadata, { operation: 'delete', add: [file] })
  await catalog.commit(base.name, base, build.linkToBaseMetadata(metadata, base.metadata, base.metadataLocation))
}

async function generateExternalEdits() {
  const storage = new RecordingStorage(build)
  const context = await build.connect({ warehouse: WAREHOUSE, storage })
  for (const name of ['appended', 'overwritten', 'position_deletes']) {
    await createSteps(build, context, S3_ROOT, name).migrate()
  }
  await editWithPyIceberg(storage, 'appended', 'table.append(create_rows(100, 110))')
  await editWithPyIceberg(storage, 'overwritten', 'table.delete("id = 3")')
  await editWithPyIceberg(
    storage,
    'user_managed',
    'table.append(create_rows(0, 20)); table.append(create_rows(20, 30))',
  )
  await commitPositionDelete(context, 'position_deletes')
  const objectsAfterEdits = storage.dumpObjects()
  storage.writes.length = 0
  await runJobsAfterExternalEdits(build, context)
  writeFixture(release, 'external-edits', { objectsAfterEdits, objects: storage.dumpObjects(), writes: storage.writes })
}

async function generatePipeline() {
  const aws = await startAwsStub()
  const storage = new RecordingStorage(build)
  const driver = new PipelineDriver(build, storage, aws)
  const checkpoints = []
  await runPipelineScenario(driver, (name) => {
    const writeIndexes = storage.dumpObjects().map((object) => storage.writes.indexOf(object))
    checkpoints.push({ name, timeMs: Date.now(), writeIndexes, aws: aws.dumpState() })
  })
  aws.close()
  writeFixture(release, 'pipeline', { checkpoints, writes: storage.writes, payloads: driver.payloads })
}

function generateTemplates() {
  for (const [name, props] of Object.entries(PIPELINE_PROPS)) {
    const templates = synthesizeTemplates(build, props)
    fs.writeFileSync(getLogicalIdsUrl(release, name), `${listLogicalIds(templates).join('\n')}\n`)
  }
}

fs.mkdirSync(getFixtureDirectory(release))
await generateS3Warehouse()
await generateLocalWarehouse()
await generateExternalEdits()
await generatePipeline()
generateTemplates()
