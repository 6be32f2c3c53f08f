import { readFileSync } from 'node:fs'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { CorruptError } from '../../../lib/common/errors.js'
import { ChunkReader } from '../../../lib/parquet/chunk-reader.js'
import { openParquet } from '../../../lib/parquet/file.js'
import { decodeScalars } from '../../../lib/parquet/scalars.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { createTempDirectory } from '../../support/temp-directory.js'

async function writeParquetWithDuckdb(options) {
  const path = `${createTempDirectory()}/a.parquet`
  await duckdb(`COPY (SELECT i AS id, i % 3 = 0 AS flag, 'k' || i % 4 AS kind, nullif(md5(i::VARCHAR)[:i % 9], '') AS text,
    i / 7 AS ratio, [{a: i::INT}, NULL][:i % 3] AS items FROM range(60) t(i)) TO ${quoteSqlString(path)} (${options})`)
  return readFileSync(path)
}

async function readAllColumns(bytes, size) {
  const storage = new MemoryStorage()
  await storage.write('/a.parquet', bytes)
  const file = await openParquet(storage, { location: '/a.parquet', size })
  for (const rowGroup of file.rowGroups) {
    for (const leaf of file.leaves) {
      const column = await new ChunkReader(file, rowGroup, leaf).read(rowGroup.rowCount)
      expect(column.rowCount).toBe(rowGroup.rowCount)
      expect(decodeScalars(column.values, leaf)).not.toContain(undefined)
    }
  }
  return file
}

it.each([
  'COMPRESSION uncompressed',
  'COMPRESSION uncompressed, PARQUET_VERSION v2',
  'COMPRESSION snappy',
  'COMPRESSION zstd',
  'COMPRESSION lz4',
])('gives whole columns or an error naming the file for mutated bytes (%s)', async (options) => {
  const original = await writeParquetWithDuckdb(options)
  const mutation = fc.tuple(fc.nat(original.length - 1), fc.nat(255))
  let rejectedCount = 0
  const property = fc.asyncProperty(
    fc.array(fc.noBias(mutation), { minLength: 1, maxLength: 3 }),
    async (mutations) => {
      const bytes = Buffer.from(original)
      for (const [offset, value] of mutations) bytes[offset] = value
      await readAllColumns(bytes).catch((error) => {
        if (
          !(error instanceof CorruptError && error.code === 'CORRUPT_DATA_FILE' && error.context.file === '/a.parquet')
        )
          throw error
        rejectedCount++
      })
    },
  )
  await fc.assert(property, { seed: 7, numRuns: Number(process.env.GEOBERG_RUNS ?? 400), endOnFailure: true })
  expect(rejectedCount).toBeGreaterThan(40)
})

it('rejects a file that is truncated or is not Parquet', async () => {
  const bytes = await writeParquetWithDuckdb('COMPRESSION zstd')
  const expected = {
    code: 'CORRUPT_DATA_FILE',
    context: { file: '/a.parquet' },
    message: expect.stringMatching(/^\/a.parquet .* does not end with PAR1/),
  }
  await expect(readAllColumns(bytes.subarray(0, -20))).rejects.toMatchObject(expected)
  await expect(readAllColumns(Buffer.from('id,name\n1,a\n'))).rejects.toMatchObject(expected)
})

it.each([-100, 100, 1e6])('reads a file whose recorded size is off by %d', async (sizeDelta) => {
  const bytes = await writeParquetWithDuckdb('COMPRESSION zstd')
  expect(await readAllColumns(bytes, bytes.length + sizeDelta)).toMatchObject({ rowCount: 60, size: bytes.length })
})
