import { S3Client } from '@aws-sdk/client-s3'

const createError = (name, httpStatusCode) => Object.assign(new Error(name), { name, $metadata: { httpStatusCode } })

/** Returns an S3 client that holds objects in memory and sends nothing. `requests` collects each operation and key. */
export function createCountingS3Client() {
  const objects = new Map()
  const uploads = new Map()
  const requests = []
  const storeObject = (path, bytes) => {
    objects.set(path, { bytes, ETag: `"${requests.length}"`, LastModified: new Date() })
    return { ETag: objects.get(path).ETag }
  }
  const requireObject = (path) => {
    if (!objects.has(path)) throw createError('NoSuchKey', 404)
    return objects.get(path)
  }
  const operations = {
    GetBucketVersioning: () => ({ Status: 'Enabled' }),
    HeadObject: (path) => ({ ...requireObject(path), ContentLength: objects.get(path).bytes.length }),
    GetObject(path, { Range = 'bytes=0-Infinity', IfMatch }) {
      const { bytes, ETag } = requireObject(path)
      if (IfMatch && IfMatch !== ETag) throw createError('PreconditionFailed', 412)
      const [first, last] = Range.slice('bytes='.length).split('-').map(Number)
      const body = bytes.subarray(first, last + 1)
      return { Body: [body], ContentLength: body.length }
    },
    PutObject(path, { Body, IfMatch, IfNoneMatch }) {
      if ((IfMatch || IfNoneMatch) && IfMatch !== objects.get(path)?.ETag) throw createError('PreconditionFailed', 412)
      return storeObject(path, Buffer.from(Body))
    },
    CreateMultipartUpload: (path) => uploads.set(path, []) && { UploadId: path },
    UploadPart: (path, { Body }) => ({ ETag: String(uploads.get(path).push(Buffer.from(Body))) }),
    CompleteMultipartUpload: (path) => storeObject(path, Buffer.concat(uploads.get(path))),
    ListObjectsV2: (_, { Bucket, Prefix }) => ({
      Contents: [...objects]
        .filter(([path]) => path.startsWith(`${Bucket}/${Prefix}`))
        .map(([path, object]) => ({ ...object, Key: path.slice(Bucket.length + 1), Size: object.bytes.length })),
    }),
    DeleteObjects(_, { Bucket, Delete }) {
      for (const { Key } of Delete.Objects) objects.delete(`${Bucket}/${Key}`)
      return {}
    },
  }
  const client = new S3Client({ region: 'us-east-1' })
  client.send = async ({ constructor: { name }, input }) => {
    const operation = name.replace(/Command$/, '')
    requests.push({ operation, key: input.Key })
    return operations[operation](`${input.Bucket}/${input.Key}`, input)
  }
  return { client, requests }
}
