import { execFileSync, spawnSync } from 'node:child_process'
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { beforeAll, describe, expect, test } from 'vitest'
import { cliPath, runGeoberg } from '../support/cli.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'

const OVERHEAD_MIB = 200
const ROW_GROUPS_MIB = 32
const CLUSTER_MEMORY_MIB = 128
/** Without concurrent and incremental collection, the peak depends on allocations alone and not on machine load. */
const GC_FLAGS = ['--single-threaded-gc', '--no-incremental-marking']
const getPath = (name) => fileURLToPath(new URL(name, import.meta.url))

function runPython(directory, ...args) {
  const bin = installPythonEnvironment('interop-python', getPath('../interop/python/requirements.txt'))
  execFileSync(join(bin, 'python'), [getPath('memory-inputs.py'), ...args], { cwd: directory })
}

/** Runs a command with its standard output in the file `output`, and returns its peak RSS in MiB. */
function measurePeakMib(directory, command) {
  const output = openSync(join(directory, 'output'), 'w')
  const preload = new URL('peak-rss.mjs', import.meta.url).href
  const result = spawnSync(process.execPath, [...GC_FLAGS, '--import', preload, cliPath, ...command.split(' ')], {
    cwd: directory,
    env: { ...process.env, TMPDIR: join(directory, 'tmp') },
    stdio: ['ignore', output, 'pipe', 'pipe'],
    encoding: 'utf8',
  })
  closeSync(output)
  expect(result.status, result.stderr).toBe(0)
  expect(result.output[3]).toMatch(/^\d+$/)
  return Number(result.output[3]) / 1024
}

function createSource(writer, ...args) {
  const directory = createTempDirectory()
  mkdirSync(join(directory, 'tmp'))
  runPython(directory, writer, 'source.parquet', ...args)
  return directory
}

function expectSourceRows(directory) {
  measurePeakMib(directory, 'query geo.t --format arrow')
  runPython(directory, 'assert_same_rows', 'source.parquet', 'output')
}

// `extraMib` is the size of the largest page.
describe.each([
  { name: 'dictionary-encoded polygons of 96 KiB', writer: 'write_repeated', extraMib: 1 },
  { name: '1,500 polygons of 128 KiB', writer: 'write_large', extraMib: 128 },
  // Not a page: V8 lets this much garbage accumulate when every batch has thousands of small buffers.
  { name: '2,000 columns', writer: 'write_wide', extraMib: 80 },
])('peak RSS on $name', ({ writer, extraMib }) => {
  let directory
  beforeAll(() => {
    directory = createSource(writer)
  })

  test.each([
    'inspect source.parquet',
    'migrate source.parquet geo.t',
    'query geo.t --limit 1',
    'query geo.t --format arrow',
    'validate geo.t',
  ])(`%s stays within 200 MiB plus ${extraMib} MiB`, (command) => {
    expect(measurePeakMib(directory, command)).toBeLessThan(OVERHEAD_MIB + extraMib)
  })

  test(`a GeoParquet export takes at most ${ROW_GROUPS_MIB} MiB more, for the two row groups that it holds`, () => {
    const peakMib = measurePeakMib(directory, 'query geo.t --format geoparquet')
    expect(peakMib).toBeLessThan(OVERHEAD_MIB + extraMib + ROW_GROUPS_MIB)
  })

  test(`cluster stays within --memory plus 200 MiB plus ${extraMib} MiB, and keeps every value`, () => {
    const peakMib = measurePeakMib(directory, `cluster geo.t --memory ${CLUSTER_MEMORY_MIB}MB`)
    expect(peakMib).toBeLessThan(CLUSTER_MEMORY_MIB + OVERHEAD_MIB + extraMib)
    expectSourceRows(directory)
    expect(readdirSync(join(directory, 'tmp'))).toEqual([])
  })
})

describe('pages that are decompressed as a stream', () => {
  test.each([
    ['snappy', '1.0'],
    ['snappy', '2.0'],
    ['zstd', '2.0'],
    ['gzip', '1.0'],
    ['brotli', '2.0'],
    ['none', '1.0'],
  ])('give the values that pyarrow wrote with %s in version %s', (compression, version) => {
    const directory = createSource('write_mixed', compression, version)
    // Brotli files cannot be imported in place.
    measurePeakMib(directory, `migrate source.parquet geo.t${compression === 'brotli' ? ' --convert' : ''}`)
    expectSourceRows(directory)
    if (compression !== 'snappy') return
    measurePeakMib(directory, 'cluster geo.t --memory 64MB')
    expectSourceRows(directory)
  })

  test('are rejected when a byte is corrupt', () => {
    const directory = createSource('write_mixed', 'none', '1.0')
    const bytes = readFileSync(join(directory, 'source.parquet'))
    bytes[2 ** 20] ^= 1
    writeFileSync(join(directory, 'source.parquet'), bytes)
    const { status, stderr } = runGeoberg(['migrate', 'source.parquet', 'geo.t'], { cwd: directory })
    expect(stderr).toMatch(/Column geometry of .*source.parquet cannot be read: a page does not match its checksum/)
    expect(status).not.toBe(0)
  })
})
