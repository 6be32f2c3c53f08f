import { setTimeout as sleep } from 'node:timers/promises'
import {
  type _Object,
  DeleteObjectsCommand,
  GetBucketEncryptionCommand,
  GetBucketNotificationConfigurationCommand,
  GetBucketVersioningCommand,
  GetObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3'
import pLimit from 'p-limit'
import { GeobergError, RejectedError } from '../common/errors.js'
import { getClientSettings, getErrorCode, getHttpStatus, MAX_REQUESTS, wasRetried, wrapAwsError } from './aws.js'
import { isWithin, joinLocation } from './location.js'
import { parseS3Address } from './s3-address.js'
import { type Encryption, S3Upload } from './s3-upload.js'
import type { AccessGrant, ObjectWriter, ReadOptions, Storage, StoredObject, WriteCondition } from './storage.js'
import { createFileChangedError, createFileNotFoundError, createWriteConflictError } from './storage-errors.js'

export interface S3Options {
  client?: S3Client
  /** The KMS key for objects written below each prefix. Defaults to the JSON in `GEOBERG_KMS_KEYS`. */
  keys?: Record<string, string>
  /** Accepts the charges for reading requester-pays buckets. Defaults to `GEOBERG_REQUESTER_PAYS=true`. */
  requesterPays?: boolean
  /** The size of a multipart upload's first parts. Default: 8 MiB. */
  partBytes?: number
}

/** Applies to the two failures that the SDK does not retry: a truncated body, and a 409 from concurrent writes. */
const MAX_ATTEMPTS = 4
const DELETES_PER_REQUEST = 1000

function readKmsKeysFromEnvironment(): Record<string, string> {
  try {
    return JSON.parse(process.env.GEOBERG_KMS_KEYS || '{}')
  } catch {
    throw new RejectedError('INVALID_SETTINGS', 'GEOBERG_KMS_KEYS is not valid JSON.', {
      fix: 'Write it like {"s3://bucket/prefix": "<key ARN>"}.',
    })
  }
}

let sharedClient: S3Client | undefined

/** Returns the thread's one client. A client per `S3Storage` would keep its idle sockets open in a warm Lambda. */
export function getSharedClient(): S3Client {
  // Emulators have no host name per bucket.
  const forcePathStyle = Boolean(process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL)
  sharedClient ??= new S3Client({ ...getClientSettings(), forcePathStyle, followRegionRedirects: true })
  return sharedClient
}

/** Returns a client that signs with the credentials of `grant`, and shares the sockets of the thread's client. */
export function createGrantedClient({ region, endpoint, forcePathStyle, getCredentials }: AccessGrant): S3Client {
  const { config } = getSharedClient()
  return new S3Client({
    ...getClientSettings(),
    requestHandler: config.requestHandler,
    // A user of vended credentials may have no AWS configuration. S3 redirects to the bucket's region.
    region: region ?? (() => config.region().catch(() => 'us-east-1')),
    followRegionRedirects: true,
    endpoint,
    forcePathStyle: forcePathStyle ?? (endpoint !== undefined || config.forcePathStyle),
    async credentials() {
      const { expiresMs, ...credentials } = await getCredentials()
      return { ...credentials, expiration: new Date(expiresMs) }
    },
  })
}

/** Returns the reply to `request`, or undefined if it is denied. By default only a bucket's owner may send it. */
async function readBucketSetting<Reply>(request: Promise<Reply>, description: string): Promise<Reply | undefined> {
  try {
    return await request
  } catch (error) {
    if (getHttpStatus(error) === 403) return undefined
    throw wrapAwsError(error, `read the ${description}`)
  }
}

function isArchived({ StorageClass, RestoreStatus }: _Object): boolean {
  return (StorageClass === 'GLACIER' || StorageClass === 'DEEP_ARCHIVE') && !RestoreStatus?.RestoreExpiryDate
}

export class S3Storage implements Storage {
  private readonly client: S3Client
  private readonly partBytes: number | undefined
  private readonly payer: { RequestPayer?: 'requester' }
  /** The most specific directory comes first. */
  private readonly keys: [directory: string, key: string][]
  private readonly limit = pLimit(MAX_REQUESTS)

  constructor({
    client = getSharedClient(),
    partBytes,
    keys = readKmsKeysFromEnvironment(),
    requesterPays = process.env.GEOBERG_REQUESTER_PAYS === 'true',
  }: S3Options = {}) {
    this.client = client
    this.partBytes = partBytes
    this.keys = Object.entries(keys).sort(([a], [b]) => b.length - a.length)
    this.payer = requesterPays ? { RequestPayer: 'requester' } : {}
  }

  async stat(location: string): Promise<StoredObject | undefined> {
    const address = parseS3Address(location)
    if (address.Key === '') return undefined
    try {
      const head = await this.limit(() => this.client.send(new HeadObjectCommand({ ...address, ...this.payer })))
      return {
        location,
        size: head.ContentLength ?? 0,
        version: head.ETag ?? '',
        modifiedMs: Number(head.LastModified),
        ...(head.SSEKMSKeyId && { kmsKey: head.SSEKMSKeyId }),
      }
    } catch (error) {
      if (getHttpStatus(error) === 404) return undefined
      throw wrapAwsError(error, `read ${location}`, { file: location })
    }
  }

  async read(location: string, { range, version }: ReadOptions = {}): Promise<Uint8Array> {
    return range && range.end <= range.start ? new Uint8Array(0) : this.getObject(location, version, range)
  }

  async write(location: string, bytes: Uint8Array, condition?: WriteCondition): Promise<string> {
    const conditionHeaders =
      condition && ('ifVersion' in condition ? { IfMatch: condition.ifVersion } : { IfNoneMatch: '*' })
    const request = { ...parseS3Address(location), ...this.getEncryption(location), ...conditionHeaders, Body: bytes }
    let mayHaveSucceeded = false
    for (let attempt = 1; ; attempt++) {
      try {
        return (await this.limit(() => this.client.send(new PutObjectCommand(request)))).ETag ?? ''
      } catch (error) {
        mayHaveSucceeded ||= wasRetried(error)
        const isConflict = getHttpStatus(error) === 409
        if (isConflict && attempt < MAX_ATTEMPTS) await sleep(Math.random() * 50 * 2 ** attempt)
        else if (condition && (isConflict || getHttpStatus(error) === 412 || getErrorCode(error) === 'NoSuchKey')) {
          const writtenVersion = mayHaveSucceeded && (await this.findVersionWithContent(location, bytes))
          if (writtenVersion) return writtenVersion
          throw createWriteConflictError(location)
        } else throw wrapAwsError(error, `write ${location}`, { file: location })
      }
    }
  }

  async create(location: string): Promise<ObjectWriter> {
    return new S3Upload(this.client, location, this.getEncryption(location), this.partBytes)
  }

  async *list(directory: string): AsyncIterable<StoredObject> {
    const prefix = joinLocation(directory, '')
    const { Bucket, Key: Prefix } = parseS3Address(prefix)
    const pages = paginateListObjectsV2(
      { client: this.client },
      { Bucket, Prefix, ...this.payer, OptionalObjectAttributes: ['RestoreStatus'] },
    )
    try {
      for await (const page of pages) {
        for (const object of page.Contents ?? []) {
          const { Key = '', Size: size = 0, ETag: version = '' } = object
          if (Key.endsWith('/')) continue
          const location = prefix + Key.slice(Prefix.length)
          yield { location, size, version, modifiedMs: Number(object.LastModified), archived: isArchived(object) }
        }
      }
    } catch (error) {
      throw wrapAwsError(error, `list ${directory}`)
    }
  }

  async remove(locations: string[]): Promise<void> {
    const batchesByBucket = new Map<string, { Key: string }[][]>()
    for (const { Bucket, Key } of locations.map(parseS3Address)) {
      const batches = batchesByBucket.get(Bucket) ?? [[]]
      batchesByBucket.set(Bucket, batches)
      if (batches[0].length === DELETES_PER_REQUEST) batches.unshift([])
      batches[0].push({ Key })
    }
    for (const [Bucket, batches] of batchesByBucket) {
      for (const Objects of batches) {
        const command = new DeleteObjectsCommand({ Bucket, Delete: { Objects, Quiet: true } })
        const { Errors = [] } = await this.client.send(command).catch((error) => {
          throw wrapAwsError(error, `delete from s3://${Bucket}`)
        })
        const failed = Errors.find(({ Code }) => Code !== 'NoSuchKey')
        if (!failed) continue
        const file = `s3://${Bucket}/${failed.Key}`
        throw new GeobergError('SERVICE_ERROR', `Could not delete ${file}: ${failed.Message}`, { file })
      }
    }
  }

  async isVersioned(location: string): Promise<boolean | undefined> {
    const { Bucket } = parseS3Address(location)
    const request = this.client.send(new GetBucketVersioningCommand({ Bucket }))
    const reply = await readBucketSetting(request, `versioning state of s3://${Bucket}`)
    return reply && reply.Status === 'Enabled'
  }

  async sendsEvents(location: string): Promise<boolean | undefined> {
    const { Bucket } = parseS3Address(location)
    const request = this.client.send(new GetBucketNotificationConfigurationCommand({ Bucket }))
    const reply = await readBucketSetting(request, `notification settings of s3://${Bucket}`)
    return reply && reply.EventBridgeConfiguration !== undefined
  }

  async writesWithKmsKey(location: string): Promise<boolean> {
    if (this.getEncryption(location).SSEKMSKeyId) return true
    const { Bucket } = parseS3Address(location)
    const request = this.client.send(new GetBucketEncryptionCommand({ Bucket }))
    const reply = await readBucketSetting(request, `default encryption of s3://${Bucket}`)
    const rules = reply?.ServerSideEncryptionConfiguration?.Rules ?? []
    return rules.some((rule) => rule.ApplyServerSideEncryptionByDefault?.SSEAlgorithm?.startsWith('aws:kms'))
  }

  private getObject(location: string, version?: string, range?: ReadOptions['range']): Promise<Uint8Array> {
    const request = {
      ...parseS3Address(location),
      ...this.payer,
      IfMatch: version,
      Range: range && `bytes=${range.start}-${range.end - 1}`,
    }
    return this.limit(async () => {
      for (let attempt = 1; ; attempt++) {
        let hasResponse = false
        try {
          const { Body, ContentLength = 0 } = await this.client.send(new GetObjectCommand(request))
          hasResponse = true
          return await readBody(Body as AsyncIterable<Uint8Array>, ContentLength)
        } catch (error) {
          if (hasResponse && attempt < MAX_ATTEMPTS) continue
          if (getHttpStatus(error) === 416) return new Uint8Array(0)
          if (getHttpStatus(error) === 412) throw createFileChangedError(location)
          if (getErrorCode(error) === 'NoSuchKey') throw createFileNotFoundError(location)
          throw wrapAwsError(error, `read ${location}`, { file: location })
        }
      }
    })
  }

  /**
   * Returns the version of `location` if it contains `bytes`. A retried write can conflict with its own first attempt.
   */
  private async findVersionWithContent(location: string, bytes: Uint8Array): Promise<string | undefined> {
    const object = await this.stat(location)
    if (object?.size !== bytes.length) return undefined
    return Buffer.compare(await this.getObject(location, object.version), bytes) === 0 ? object.version : undefined
  }

  private getEncryption(location: string): Encryption {
    const key = this.keys.find(([directory]) => isWithin(location, directory))?.[1]
    return key ? { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: key, BucketKeyEnabled: true } : {}
  }
}

async function readBody(body: AsyncIterable<Uint8Array>, length: number): Promise<Uint8Array> {
  const bytes = new Uint8Array(length)
  let offset = 0
  for await (const chunk of body) {
    bytes.set(chunk, offset)
    offset += chunk.length
  }
  if (offset < length) throw new Error(`the response body has ${offset} bytes, expected ${length}`)
  return bytes
}
