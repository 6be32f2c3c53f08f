import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  type S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3'
import { MiB } from '../common/units.js'
import { wrapAwsError } from './aws.js'
import { parseS3Address, type S3Address } from './s3-address.js'
import type { ObjectWriter } from './storage.js'

export interface Encryption {
  ServerSideEncryption?: 'aws:kms'
  SSEKMSKeyId?: string
  BucketKeyEnabled?: boolean
}

const CONCURRENT_PARTS = 3
const DEFAULT_PART_BYTES = 8 * MiB

/** Returns a size that doubles every 1,000 parts, so that S3's limit of 10,000 parts covers its largest object. */
function getPartSize(partIndex: number, firstPartBytes: number): number {
  return firstPartBytes * 2 ** Math.floor(partIndex / 1000)
}

/** Streams an object as a multipart upload, or as one PUT if it ends within the first part. */
export class S3Upload implements ObjectWriter {
  private readonly address: S3Address
  private buffer: Uint8Array | undefined
  private bufferedBytes = 0
  private uploadId: string | undefined
  private readonly parts: Promise<CompletedPart>[] = []

  constructor(
    private readonly client: S3Client,
    private readonly location: string,
    private readonly encryption: Encryption,
    private readonly firstPartBytes = DEFAULT_PART_BYTES,
  ) {
    this.address = parseS3Address(location)
  }

  write(bytes: Uint8Array): Promise<void> {
    return this.runOrAbort(async () => {
      for (let offset = 0; offset < bytes.length; ) {
        this.buffer ??= Buffer.allocUnsafe(getPartSize(this.parts.length, this.firstPartBytes))
        const chunk = bytes.subarray(offset, offset + this.buffer.length - this.bufferedBytes)
        this.buffer.set(chunk, this.bufferedBytes)
        this.bufferedBytes += chunk.length
        offset += chunk.length
        if (this.bufferedBytes === this.buffer.length) await this.sendPart()
      }
    })
  }

  close(): Promise<void> {
    return this.runOrAbort(async () => {
      if (this.uploadId === undefined) {
        await this.client.send(new PutObjectCommand({ ...this.address, ...this.encryption, Body: this.takeBuffer() }))
        return
      }
      if (this.bufferedBytes > 0) await this.sendPart()
      const MultipartUpload = { Parts: await Promise.all(this.parts) }
      await this.client.send(
        new CompleteMultipartUploadCommand({ ...this.address, UploadId: this.uploadId, MultipartUpload }),
      )
      this.uploadId = undefined
    })
  }

  async abort(): Promise<void> {
    const UploadId = this.uploadId
    this.uploadId = undefined
    this.takeBuffer()
    if (UploadId === undefined) return
    await Promise.allSettled(this.parts)
    // A failure here must not hide the original error. A lifecycle rule removes incomplete uploads.
    await this.client.send(new AbortMultipartUploadCommand({ ...this.address, UploadId })).catch(() => {})
  }

  private takeBuffer(): Uint8Array {
    const bytes = this.buffer?.subarray(0, this.bufferedBytes) ?? new Uint8Array(0)
    this.buffer = undefined
    this.bufferedBytes = 0
    return bytes
  }

  private async sendPart(): Promise<void> {
    const createRequest = { ...this.address, ...this.encryption, ChecksumAlgorithm: 'CRC32' } as const
    this.uploadId ??= (await this.client.send(new CreateMultipartUploadCommand(createRequest))).UploadId
    const PartNumber = this.parts.length + 1
    const request = { ...this.address, UploadId: this.uploadId, PartNumber, Body: this.takeBuffer() }
    const part = this.client
      .send(new UploadPartCommand({ ...request, ChecksumAlgorithm: 'CRC32' }))
      .then(({ ETag, ChecksumCRC32 }) => ({ PartNumber, ETag, ChecksumCRC32 }))
    // A failure is reported when the part is awaited, by a later write or by close.
    part.catch(() => {})
    this.parts.push(part)
    await this.parts.at(-CONCURRENT_PARTS)
  }

  private async runOrAbort(operation: () => Promise<void>): Promise<void> {
    try {
      await operation()
    } catch (error) {
      await this.abort()
      throw wrapAwsError(error, `write ${this.location}`, { file: this.location })
    }
  }
}
