import { crc32 } from 'node:zlib'
import avsc from 'avsc'
import { snappyCompressor } from 'hysnappy'
import { expect, test } from 'vitest'
import { openAvro } from '../../../lib/iceberg/avro.js'
import { loadZstd } from '../../../lib/parquet/codecs.js'

const SCHEMA = { type: 'record', name: 'r', fields: [{ name: 'text', type: 'string' }] }
const RECORDS = Array.from({ length: 3000 }, (_, index) => ({ text: `${index} `.repeat(200) }))
const MAX_RAW_BLOCK_BYTES = 128 * 1024

/** Returns `RECORDS` as a container file of one block, written by avsc with `compress` as the codec `codec`. */
async function encodeContainer(codec, compress) {
  const codecs = { [codec]: (bytes, callback) => callback(null, Buffer.from(compress(bytes))) }
  const encoder = new avsc.streams.BlockEncoder(SCHEMA, { codec, codecs, blockSize: 2 ** 22 })
  for (const record of RECORDS) encoder.write(record)
  return Buffer.concat(await encoder.end().toArray())
}

async function readRecords(bytes) {
  const records = []
  for await (const block of openAvro(bytes, 'a.avro', { names: new Map(), exact: new Set() }).blocks())
    records.push(...block)
  return records
}

/** Returns a zstd frame of raw blocks that does not record its content size, as streaming writers produce. */
function encodeUnsizedFrame(bytes) {
  const parts = [Buffer.from('28b52ffd0058', 'hex')]
  for (let offset = 0; offset < bytes.length; offset += MAX_RAW_BLOCK_BYTES) {
    const block = bytes.subarray(offset, offset + MAX_RAW_BLOCK_BYTES)
    const header = Buffer.alloc(3)
    header.writeUIntLE(block.length * 8 + Number(offset + block.length === bytes.length), 0, 3)
    parts.push(header, block)
  }
  return Buffer.concat(parts)
}

function encodeSnappyBlock(bytes, checksum = crc32(bytes)) {
  const trailer = Buffer.alloc(4)
  trailer.writeUInt32BE(checksum)
  return Buffer.concat([snappyCompressor()(bytes), trailer])
}

const { compress } = await loadZstd()

test.each([
  ['zstandard', 'with a content size', (bytes) => compress(bytes, 1)],
  ['zstandard', 'without a content size', encodeUnsizedFrame],
  ['snappy', 'with a checksum', encodeSnappyBlock],
])('reads a %s block %s', async (codec, _, compressBlock) => {
  expect(await readRecords(await encodeContainer(codec, compressBlock))).toEqual(RECORDS)
})

test.each([
  ['zstandard', 'that is truncated', (bytes) => compress(bytes, 1).subarray(0, -10)],
  ['snappy', 'with a wrong checksum', (bytes) => encodeSnappyBlock(bytes, 1)],
  ['bzip2', 'as unsupported', (bytes) => bytes],
])('rejects a %s block %s', async (codec, _, compressBlock) => {
  await expect(readRecords(await encodeContainer(codec, compressBlock))).rejects.toMatchObject({
    code: 'CORRUPT_METADATA',
    context: { file: 'a.avro' },
  })
})
