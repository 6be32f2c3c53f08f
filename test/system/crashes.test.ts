import { spawn } from 'node:child_process'
import { cpSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { connect } from '../../lib/actions/connect.js'
import { cleanTable } from '../../lib/actions/maintenance/clean.js'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { isClustered } from '../../lib/table/file-names.js'
import { cliPath } from '../support/cli.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { Random } from './model/random.js'

const table = 'db.places'
const ROWS = 60_000
const KILLS = Number(process.env.GEOBERG_KILLS ?? 12)
const sourceDirectory = createTempDirectory()
const MIGRATE = ['migrate', sourceDirectory, table, '--convert']
// So little memory that the rewrite spills, on two threads.
const CLUSTER = ['cluster', table, '--memory', '8MB', '--workers', '2', '--row-group-rows', '1000']

/** Half the files have an unsigned column, so migrating imports some in place and converts the others. */
async function writeFile(directory, number, rows) {
  mkdirSync(join(directory, `part=${number % 2}`), { recursive: true })
  await duckdb(`COPY (SELECT ${number * rows} + i AS id, i::${number % 4 < 2 ? 'uinteger' : 'int'} AS size, md5(id::varchar) AS name,
      'POINT (' || hash(id) % 3600 / 10 || ' ' || hash(-id) % 900 / 10 || ')' AS geom FROM range(${rows}) t(i))
    TO ${quoteSqlString(join(directory, `part=${number % 2}`, `${number}.parquet`))}`)
}

/** Returns the count and a checksum of the rows, by DuckDB. */
async function computeDigest(files) {
  const [digest] =
    await duckdb(`SELECT count(*) AS n, count(DISTINCT id) AS ids, sum(hash(id, size::bigint, name, geom)) AS hash
    FROM read_parquet([${files.map(quoteSqlString)}], union_by_name = true, hive_partitioning = false)`)
  return digest
}

const listFiles = (directory) =>
  readdirSync(directory, { recursive: true })
    .map((name) => join(directory, name))
    .filter((path) => statSync(path).isFile())

async function readTableState(warehouse) {
  const { catalog, storage } = await connect({ warehouse })
  const { metadata } = (await catalog.load(table)) ?? {}
  if (!metadata) return undefined
  const files = (await listLiveFiles(storage, metadata)).data.map(({ location }) => location)
  const clustered = files.every((location) => isClustered(metadata['table-uuid'], location))
  return { files, clustered, digest: await computeDigest(files) }
}

function startCommand(warehouse, args, { prefix = [], nodeArgs = [], env = {} } = {}) {
  const [program, ...rest] = [...prefix, process.execPath, ...nodeArgs, cliPath, '--warehouse', warehouse, ...args]
  const child = spawn(program, rest, { env: { ...process.env, ...env }, stdio: ['ignore', 'ignore', 'pipe'] })
  let stderr = ''
  child.stderr.on('data', (text) => {
    stderr += text
  })
  return {
    child,
    ended: new Promise((resolve) => child.on('close', (status, signal) => resolve({ status, signal, stderr }))),
  }
}

async function runCommand(warehouse, args) {
  const { status, stderr } = await startCommand(warehouse, args).ended
  expect(status, stderr).toBe(0)
}

let expected
let sourceChangeTimes
const readChangeTimes = (directory) => listFiles(directory).map((path) => [path, statSync(path).ctimeMs])
const warehouse = join(createTempDirectory(), 'warehouse')
const migrated = join(createTempDirectory(), 'migrated')

beforeAll(async () => {
  for (let number = 0; number < 12; number++) await writeFile(sourceDirectory, number, ROWS / 12)
  expected = await computeDigest(listFiles(sourceDirectory))
  sourceChangeTimes = readChangeTimes(sourceDirectory)
  await runCommand(warehouse, MIGRATE)
  cpSync(warehouse, migrated, { recursive: true })
})

describe.each([
  ['migrate', MIGRATE],
  ['cluster', CLUSTER],
])('%s', (name, args) => {
  function resetWarehouse() {
    rmSync(warehouse, { recursive: true })
    if (name === 'cluster') cpSync(migrated, warehouse, { recursive: true })
    else mkdirSync(warehouse)
  }

  /** The table is the old one or the new one, a rerun finishes the job, and `clean` removes the orphan files. */
  async function checkRecovery() {
    const interruptedState = await readTableState(warehouse)
    if (interruptedState || name === 'cluster') expect(interruptedState.digest).toEqual(expected)
    await runCommand(warehouse, args)
    await cleanTable(await connect({ warehouse }), { table, graceMs: 0, olderThanMs: 0 })
    const state = await readTableState(warehouse)
    expect(state).toMatchObject({ digest: expected, clustered: name === 'cluster' })
    const unused = listFiles(warehouse).filter(
      (path) => /\.parquet|\/rewrites\//.test(path) && !state.files.includes(path),
    )
    expect(unused).toEqual([])
    expect(readChangeTimes(sourceDirectory)).toEqual(sourceChangeTimes)
  }

  /** Runs the job, and kills it once it has changed the warehouse `limit` times. */
  async function runUntil(limit) {
    resetWarehouse()
    const { child, ended } = startCommand(warehouse, args)
    const seen = new Set(listFiles(warehouse))
    const before = seen.size
    const timer = setInterval(() => {
      try {
        for (const path of readdirSync(warehouse, { recursive: true })) seen.add(join(warehouse, path))
      } catch (error) {
        if (error.code !== 'ENOENT') throw error
      }
      if (seen.size - before >= limit) child.kill('SIGKILL')
    }, 2)
    const outcome = await ended.finally(() => clearInterval(timer))
    return { ...outcome, changes: seen.size - before }
  }

  test('survives kill -9 at random moments', async () => {
    // Progress is counted in files and not in time, so that the kills spread over the job on any machine.
    const { changes } = await runUntil(Number.POSITIVE_INFINITY)
    const random = new Random(name)
    let killed = 0
    for (let round = 0; round < KILLS; round++) {
      const { signal } = await runUntil(Math.ceil(((round + random.nextInt(100) / 100) * changes) / KILLS))
      if (signal === 'SIGKILL') killed++
      await checkRecovery()
    }
    expect(killed).toBeGreaterThan(KILLS / 2)
  })

  test.each([0, 300, 20_000, 300_000])('stops with the cause when the disk is full after %i bytes', async (bytes) => {
    resetWarehouse()
    const nodeArgs = ['--import', new URL('disk-limit.mjs', import.meta.url).href]
    const { status, stderr } = await startCommand(warehouse, args, {
      nodeArgs,
      env: { DISK_LIMIT_BYTES: String(bytes) },
    }).ended
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(/^geoberg: .*no space left.*\n$/m) })
    await checkRecovery()
  })

  test('recovers when a file reaches the size limit of the kernel', async () => {
    resetWarehouse()
    const { status, stderr } = await startCommand(warehouse, args, {
      prefix: ['sh', '-c', 'ulimit -f 100 && exec "$@"', 'sh'],
    }).ended
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('EFBIG') })
    await checkRecovery()
  })
})

describe('eight processes on one table', () => {
  const WRITERS = [...Array(8).keys()]

  test('ingest every source file once, while others cluster', async () => {
    const [source, warehouseDirectory] = [createTempDirectory(), createTempDirectory()]
    await writeFile(source, 100, 50)
    const migrate = ['migrate', source, table, '--convert']
    const failures = []
    await Promise.all(
      WRITERS.map(async (writer) => {
        for (const round of [0, 1]) {
          // A file appears whole, as on S3.
          const staging = createTempDirectory()
          await writeFile(staging, 2 * writer + round, 50)
          const [staged] = listFiles(staging)
          mkdirSync(dirname(staged.replace(staging, source)), { recursive: true })
          renameSync(staged, staged.replace(staging, source))
          const { status, stderr } = await startCommand(
            warehouseDirectory,
            round === 1 && writer % 3 === 0 ? ['cluster', table] : migrate,
          ).ended
          if (status !== 0) failures.push(stderr)
        }
      }),
    )
    // A job may end with a commit conflict, and then says so.
    expect(failures.filter((message) => !/again|no table/.test(message))).toEqual([])
    await runCommand(warehouseDirectory, migrate)
    expect((await readTableState(warehouseDirectory)).digest).toEqual(await computeDigest(listFiles(source)))
  })

  test('commit every insert exactly once, while another clusters', async () => {
    const [source, warehouseDirectory] = [createTempDirectory(), createTempDirectory()]
    await writeFile(source, 2, 50)
    await runCommand(warehouseDirectory, ['migrate', source, table])
    await runCommand(warehouseDirectory, ['detach', table])
    const insert = async (writer) => {
      for (const round of [0, 1, 2]) {
        const file = join(createTempDirectory(), 'row.ndjson')
        writeFileSync(
          file,
          JSON.stringify({ id: -1 - 3 * writer - round, part: '0', geom: `POINT (${writer} ${round})` }),
        )
        await runCommand(warehouseDirectory, ['insert', table, file])
      }
    }
    const cluster = async () => {
      for (const _ of [0, 1]) await runCommand(warehouseDirectory, ['cluster', table, '--all'])
    }
    await Promise.all([...WRITERS.map(insert), cluster()])
    expect((await readTableState(warehouseDirectory)).digest).toMatchObject({ n: '74', ids: '74' })
  })
})
