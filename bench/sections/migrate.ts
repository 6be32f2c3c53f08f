import { copyFileSync, linkSync, mkdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { CreateBucketCommand, PutBucketVersioningCommand, S3Client } from '@aws-sdk/client-s3'
import { mapConcurrently } from '../../lib/common/concurrency.js'
import { GiB } from '../../lib/common/units.js'
import { getClientSettings } from '../../lib/storage/aws.js'
import { S3Storage } from '../../lib/storage/s3.js'
import { startEmulator } from '../../test/support/emulator.js'
import { type DataSet, loadDataSet } from '../data-sets.js'
import {
  computeMedian,
  formatMebibytes,
  formatRatioAtLeast,
  formatSeconds,
  markIfMissed,
  printTable,
  type Row,
} from '../markdown.js'
import { assertEqual, listParquetFiles, type Run, removeDirectory } from '../run.js'
import type { Timing } from '../timing.js'
import { cliPath, runGeobergJob, runPython, timeProcess } from '../tools.js'

/** The rows of 2,000 small files. */
const WHOLE_PROCESS_ROWS = 600_000

interface StorageTarget {
  name: string
  source: string
  endpoint?: string
  createWarehouse(): string
}

async function compareWithPeer(
  run: Run,
  data: DataSet,
  { name, source, endpoint, createWarehouse }: StorageTarget,
): Promise<Row> {
  console.error(`migrate: ${name}`)
  const runs = []
  for (let round = 0; round < (endpoint ? 1 : run.settings.repeats); round++) {
    runs.push(await runGeobergJob('migrate', { warehouse: createWarehouse(), source }))
    assertEqual('Rows migrated', runs[round].rows, data.rowCount)
  }
  const wall = computeMedian(runs.map((timing) => timing.wall))
  const row: Row = { Storage: name, Files: data.fileCount, geoberg: formatSeconds(wall) }
  if (run.settings.peers.includes('pyiceberg')) {
    const args = {
      source,
      endpoint,
      warehouse: createWarehouse(),
      catalogFile: join(run.createJobDirectory(), 'catalog.db'),
    }
    const peer = await runPython<Timing & { rows: number }>('peers', 'pyiceberg_add_files', args)
    assertEqual('Rows that add_files took', peer.rows, data.rowCount)
    Object.assign(row, { add_files: formatSeconds(peer.wall), 'Speed-up': formatRatioAtLeast(peer.wall / wall, 5) })
  }
  row['Peak memory'] = formatMebibytes(runs[0].peakBytes)
  if (endpoint) row['Requests per file'] = (runs[0].requests / data.fileCount).toFixed(2)
  return row
}

/** Times both tools from the start of their process to its exit, so that start-up counts. */
async function compareWholeProcesses(run: Run): Promise<Row> {
  console.error('migrate: whole processes')
  const { directory: source, fileCount } = await loadDataSet('small-files', WHOLE_PROCESS_ROWS)
  const timeMigration = (): number =>
    timeProcess([cliPath, '--warehouse', run.createJobDirectory(), 'migrate', source, 'bench.t'])
  const wall = computeMedian(Array.from({ length: run.settings.repeats }, timeMigration))
  const row: Row = { Storage: 'disk, whole process', Files: fileCount, geoberg: formatSeconds(wall) }
  if (!run.settings.peers.includes('pyiceberg')) return row
  const [warehouse, start] = [run.createJobDirectory(), performance.now()]
  await runPython('peers', 'pyiceberg_add_files', { source, warehouse, catalogFile: join(warehouse, 'catalog.db') })
  const peerWall = (performance.now() - start) / 1000
  return { ...row, add_files: formatSeconds(peerWall), 'Speed-up': formatRatioAtLeast(peerWall / wall, 5) }
}

/** Migrates ten hard links to a copy of each file. Linking the original would change the version that a sync compares. */
async function measureTenfoldFiles(run: Run, data: DataSet): Promise<Row> {
  console.error('migrate: ten times the files')
  const source = run.createJobDirectory()
  for (const file of listParquetFiles(data.directory)) {
    const path = join(source, relative(data.directory, file))
    mkdirSync(dirname(path), { recursive: true })
    copyFileSync(file, path)
    for (let copy = 1; copy < 10; copy++) linkSync(path, path.replace(/parquet$/, `${copy}.parquet`))
  }
  const { wall, peakBytes, rows } = await runGeobergJob('migrate', { warehouse: run.createJobDirectory(), source })
  removeDirectory(source)
  assertEqual('Rows migrated', rows, data.rowCount * 10)
  const peak = markIfMissed(formatMebibytes(peakBytes), peakBytes < GiB)
  return { Storage: 'disk', Files: data.fileCount * 10, geoberg: formatSeconds(wall), 'Peak memory': peak }
}

async function measureOnEmulator(run: Run, data: DataSet): Promise<Row> {
  const { endpoint, stop } = await startEmulator()
  try {
    const Bucket = `geoberg-bench-${Date.now()}`
    const client = new S3Client({ ...getClientSettings(), forcePathStyle: true })
    await client.send(new CreateBucketCommand({ Bucket }))
    await client.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }))
    const source = `s3://${Bucket}/source`
    const storage = new S3Storage()
    await mapConcurrently(listParquetFiles(data.directory), 8, (file) =>
      storage.write(`${source}/${relative(data.directory, file)}`, readFileSync(file)),
    )
    let warehouseCount = 0
    const createWarehouse = (): string => `s3://${Bucket}/warehouse-${warehouseCount++}`
    return await compareWithPeer(run, data, { name: 'S3 emulator', source, endpoint, createWarehouse })
  } finally {
    await stop()
  }
}

export async function runMigrateSection(run: Run): Promise<void> {
  const data = await loadDataSet('small-files', run.settings.rows)
  const onDisk = await compareWithPeer(run, data, {
    name: 'disk',
    source: data.directory,
    createWarehouse: () => run.createJobDirectory(),
  })
  printTable(
    'Migrate',
    "Against PyIceberg's add_files, which ran once, as did geoberg on the emulator and on ten times the files. " +
      'Target: 5x, about one request per file, and 100,000 files in under 1 GiB.',
    [
      await compareWholeProcesses(run),
      onDisk,
      await measureOnEmulator(run, data),
      await measureTenfoldFiles(run, data),
    ],
  )
}

export async function runSyncSection(run: Run): Promise<void> {
  const data = await loadDataSet('small-files', run.settings.rows)
  const inPlace = run.createJobDirectory()
  await runGeobergJob('migrate', { warehouse: inPlace, source: data.directory })
  const rows: Row[] = []
  for (const [state, warehouse] of Object.entries({
    'in place': inPlace,
    clustered: (await run.getOutput('geoberg', data)).root,
  })) {
    const { wall, footerReads, writes } = await runGeobergJob('sync', { warehouse })
    rows.push({
      Table: state,
      'Source files': data.fileCount,
      Wall: formatSeconds(wall),
      'Footers read': markIfMissed(String(footerReads), footerReads === 0),
      Writes: markIfMissed(String(writes), writes === 0),
    })
  }
  printTable('Sync with nothing changed', 'Target: no footer read and no write.', rows)
}
