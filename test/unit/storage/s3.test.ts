import { Readable } from 'node:stream'
import { S3Client } from '@aws-sdk/client-s3'
import { expect, it } from 'vitest'
import { MiB } from '../../../lib/common/units.js'
import { getClientSettings, MAX_REQUESTS } from '../../../lib/storage/aws.js'
import { S3Storage } from '../../../lib/storage/s3.js'
import { createConnectionError, stubClient } from '../../support/stub-aws.js'

function createStubStorage(respond, keys = {}) {
  const { requests, settings } = stubClient(respond)
  return { requests, storage: new S3Storage({ client: new S3Client({ ...getClientSettings(), ...settings }), keys }) }
}

const createErrorResponse = (status, code) => ({
  status,
  body: `<Error><Code>${code}</Code><Message>${code}</Message></Error>`,
})
const createObjectResponse = (body) => ({ body, headers: { 'content-length': String(body.length), etag: '"v"' } })
const decodeText = (bytes) => Buffer.from(bytes).toString()

it('paginates a listing, and marks archived objects', async () => {
  const formatEntry = (key, extra = '') =>
    `<Contents><Key>${key}</Key><Size>1</Size><ETag>"e"</ETag>${extra}</Contents>`
  const glacier = '<StorageClass>GLACIER</StorageClass>'
  const restored = '<RestoreStatus><RestoreExpiryDate>2030-01-01T00:00:00Z</RestoreExpiryDate></RestoreStatus>'
  const pages = {
    first: `${formatEntry('t/')}${formatEntry('t/a')}<NextContinuationToken>empty</NextContinuationToken>`,
    empty: '<NextContinuationToken>last</NextContinuationToken>',
    last: formatEntry('t/b', glacier) + formatEntry('t/c', glacier + restored),
  }
  const { storage } = createStubStorage(({ query }) => ({
    body: `<R>${pages[query['continuation-token'] ?? 'first']}</R>`,
  }))
  const listed = []
  for await (const { location, archived } of storage.list('s3://bucket/t')) listed.push([location, archived])
  expect(listed).toEqual([
    ['s3://bucket/t/a', false],
    ['s3://bucket/t/b', true],
    ['s3://bucket/t/c', false],
  ])
})

it('tells a denied bucket check from a setting that is off', async () => {
  const readSettings = (response) => {
    const { storage } = createStubStorage(() => response)
    return Promise.all(
      ['isVersioned', 'sendsEvents', 'writesWithKmsKey'].map((method) => storage[method]('s3://bucket/a')),
    )
  }
  const encryption =
    '<ApplyServerSideEncryptionByDefault><SSEAlgorithm>aws:kms</SSEAlgorithm></ApplyServerSideEncryptionByDefault>'
  const enabled = `<R><Status>Enabled</Status><EventBridgeConfiguration/><Rule>${encryption}</Rule></R>`
  expect(await readSettings({ body: enabled })).toEqual([true, true, true])
  expect(await readSettings({ body: '<R></R>' })).toEqual([false, false, false])
  expect(await readSettings(createErrorResponse(403, 'AccessDenied'))).toEqual([undefined, undefined, false])
})

it.each([
  [true, 'requester'],
  [undefined, undefined],
])('with requesterPays %s, reads and lists as the payer %s', async (requesterPays, payer) => {
  const { requests, settings } = stubClient(() => createObjectResponse('<R></R>'))
  const storage = new S3Storage({ client: new S3Client({ ...getClientSettings(), ...settings }), requesterPays })
  await storage.stat('s3://bucket/a')
  await storage.read('s3://bucket/a')
  for await (const _object of storage.list('s3://bucket'));
  expect(requests.map(({ headers }) => headers['x-amz-request-payer'])).toEqual([payer, payer, payer])
})

it('writes with the KMS key of the most specific directory', async () => {
  const keys = { 's3://bucket': 'warehouse-key', 's3://bucket/db': 'database-key' }
  const { storage, requests } = createStubStorage(() => ({}), keys)
  for (const path of ['db/a', 'other/a']) await storage.write(`s3://bucket/${path}`, new Uint8Array(1))
  expect(requests.map(({ headers }) => headers['x-amz-server-side-encryption-aws-kms-key-id'])).toEqual([
    'database-key',
    'warehouse-key',
  ])
})

it('shares one client, and so its sockets, among storages', () => {
  expect(new S3Storage().client).toBe(new S3Storage({ keys: {} }).client)
})

it('pins a ranged read to the version', async () => {
  const { storage, requests } = createStubStorage(() => createObjectResponse('345'))
  expect(decodeText(await storage.read('s3://bucket/a', { range: { start: 3, end: 6 }, version: '"v"' }))).toBe('345')
  expect(requests).toMatchObject([{ headers: { range: 'bytes=3-5', 'if-match': '"v"' } }])
})

it('retries after throttling and after a truncated body', async () => {
  const truncated = { ...createObjectResponse('whole'), body: Readable.from([Buffer.from('wh')]) }
  const responses = [createErrorResponse(503, 'SlowDown'), truncated, createObjectResponse('whole')]
  expect(decodeText(await createStubStorage(() => responses.shift()).storage.read('s3://bucket/a'))).toBe('whole')
})

it('keeps the number of requests in flight bounded', async () => {
  let activeCount = 0
  let maxActiveCount = 0
  const { storage } = createStubStorage(async () => {
    maxActiveCount = Math.max(maxActiveCount, ++activeCount)
    await new Promise((resolve) => setTimeout(resolve, 20))
    activeCount--
    return createObjectResponse('x')
  })
  await Promise.all(Array.from({ length: 3 * MAX_REQUESTS }, (_, index) => storage.read(`s3://bucket/${index}`)))
  expect(maxActiveCount).toBeGreaterThan(1)
  expect(maxActiveCount).toBeLessThanOrEqual(MAX_REQUESTS)
})

it.each([
  ['same', '"v"'],
  ['diff', 'COMMIT_CONFLICT'],
])(
  'distinguishes its own first attempt from another writer when a conditional write is retried (%s)',
  async (stored, outcome) => {
    let putCount = 0
    const { storage } = createStubStorage(({ method }) => {
      if (method !== 'PUT') return createObjectResponse(stored)
      if (++putCount === 1) throw createConnectionError()
      return createErrorResponse(412, 'PreconditionFailed')
    })
    const write = storage.write('s3://bucket/a', Buffer.from('same'), { ifAbsent: true })
    expect(await write.catch((error) => error.code)).toBe(outcome)
  },
)

const createMultipartResponder =
  (onPart) =>
  ({ method, query }) => {
    if ('uploads' in query) return { body: '<R><UploadId>u</UploadId></R>' }
    return method === 'PUT' ? onPart(query.partNumber) : { body: '<R><ETag>"all"</ETag></R>' }
  }

it('sends parts of a size that S3 accepts, under the KMS key of their prefix', async () => {
  const { storage, requests } = createStubStorage(
    createMultipartResponder((part) => ({ headers: { etag: `e${part}` } })),
    { 's3://bucket/db': 'db-key' },
  )
  const writer = await storage.create('s3://bucket/db/a')
  for (let written = 0; written < 17; written++) await writer.write(new Uint8Array(MiB))
  await writer.close()
  await storage.write('s3://bucket/db2/a', new Uint8Array(1))

  expect(requests.filter(({ query }) => query.partNumber).map(({ body }) => body.length / MiB)).toEqual([8, 8, 1])
  expect(requests.at(-2).body.match(/e\d/g)).toEqual(['e1', 'e2', 'e3'])
  const getKmsKey = ({ headers }) => headers['x-amz-server-side-encryption-aws-kms-key-id']
  expect([getKmsKey(requests[0]), getKmsKey(requests.at(-1))]).toEqual(['db-key', undefined])
})

it('aborts an upload whose part is denied, and suggests a fix', async () => {
  const { storage, requests } = createStubStorage(
    createMultipartResponder(() => createErrorResponse(403, 'AccessDenied')),
  )
  const writer = await storage.create('s3://bucket/a')
  await writer.write(new Uint8Array(9 * MiB))
  await expect(writer.close()).rejects.toMatchObject({
    code: 'SERVICE_ERROR',
    context: { file: 's3://bucket/a' },
    message: expect.stringContaining('AccessDenied'),
    fix: expect.stringContaining('IAM'),
  })
  expect(requests.at(-1)).toMatchObject({ method: 'DELETE', query: { uploadId: 'u' } })
})

it('deletes a thousand objects per request, and reports a failed deletion', async () => {
  const failureBody = '<R><Error><Key>7</Key><Code>AccessDenied</Code><Message>no</Message></Error></R>'
  const { storage, requests } = createStubStorage(({ body }) => ({
    body: body.includes('<Key>7<') ? failureBody : '<R></R>',
  }))
  const locations = Array.from({ length: 1500 }, (_, index) => `s3://bucket/${index}`)
  await expect(storage.remove(locations)).rejects.toMatchObject({
    code: 'SERVICE_ERROR',
    context: { file: 's3://bucket/7' },
  })
  expect(requests.map(({ body }) => body.match(/<Key>/g).length)).toEqual([500, 1000])
})
