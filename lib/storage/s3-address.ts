import { RejectedError } from '../common/errors.js'

export interface S3Address {
  Bucket: string
  Key: string
}

export function parseS3Address(location: string): S3Address {
  const match = /^s3[an]?:\/\/([^/]+)\/?(.*)$/s.exec(location)
  if (!match)
    throw new RejectedError('INVALID_LOCATION', `${location} is not an S3 location.`, {
      file: location,
      fix: 'Write it like s3://bucket/prefix.',
    })
  return { Bucket: match[1], Key: match[2] }
}
