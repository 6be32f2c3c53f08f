import { randomBytes, randomUUID } from 'node:crypto'
import { CreateBucketCommand, PutBucketVersioningCommand, S3Client } from '@aws-sdk/client-s3'
import { afterAll, describe, expect, it } from 'vitest'
import { GlueCatalog } from '../../lib/catalog/glue.js'
import { MiB } from '../../lib/common/units.js'
import { getClientSettings } from '../../lib/storage/aws.js'
import { S3Storage } from '../../lib/storage/s3.js'
import { startEmulator } from '../support/emulator.js'
import { defineCatalogContract } from '../unit/catalog/contract.js'
import { defineStorageContract } from '../unit/storage/contract.js'

const emulator = await startEmulator()
afterAll(emulator.stop)
const s3 = new S3Client({ ...getClientSettings(), forcePathStyle: true })

async function createBucketStorage() {
  const Bucket = `test-${randomUUID()}`
  await s3.send(new CreateBucketCommand({ Bucket }))
  return { storage: new S3Storage(), root: `s3://${Bucket}`, Bucket }
}

describe('S3 satisfies the storage contract', () => defineStorageContract(createBucketStorage))

describe('Glue satisfies the catalog contract', async () => {
  const { storage, root } = await createBucketStorage()
  defineCatalogContract(() => ({ storage, catalog: new GlueCatalog(storage, root) }))
})

it('streams a large object in parts', async () => {
  const { storage, root } = await createBucketStorage()
  const bytes = randomBytes(20 * MiB)
  const writer = await storage.create(`${root}/big`)
  for (let offset = 0; offset < bytes.length; offset += 3_000_001)
    await writer.write(bytes.subarray(offset, offset + 3_000_001))
  await writer.close()
  expect((await storage.stat(`${root}/big`)).version).toMatch(/-3"$/)
  expect(bytes.equals(await storage.read(`${root}/big`))).toBe(true)
})

it('knows whether a bucket is versioned', async () => {
  const { storage, root, Bucket } = await createBucketStorage()
  expect(await storage.isVersioned(`${root}/a`)).toBe(false)
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }))
  expect(await storage.isVersioned(`${root}/a`)).toBe(true)
})

it('names a bucket that does not exist', async () => {
  await expect(new S3Storage().read('s3://no-such-bucket/a')).rejects.toMatchObject({
    code: 'BUCKET_NOT_FOUND',
    message: expect.stringContaining('no-such-bucket'),
  })
})
