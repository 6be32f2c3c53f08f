import { type ErrorContext, GeobergError, getErrorMessage, NotFoundError, RejectedError } from '../common/errors.js'

/** The maximum number of concurrent requests per client. */
export const MAX_REQUESTS = 64

export interface ClientSettings {
  maxAttempts: number
  retryMode: string
  requestHandler: { connectionTimeout: number; socketTimeout: number; httpsAgent: { maxSockets: number } }
}

/** Returns the settings of every AWS client: retries with jittered backoff, and connection and socket timeouts. */
export function getClientSettings(): ClientSettings {
  // The notice is about SDK versions that are not installed, and would precede the output of every command.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'
  return {
    maxAttempts: 8,
    // The adaptive mode throttles the whole client after a SlowDown, which S3 answers per prefix.
    retryMode: 'standard',
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000, httpsAgent: { maxSockets: MAX_REQUESTS } },
  }
}

interface ServiceError {
  name?: string
  $metadata?: { httpStatusCode?: number; attempts?: number }
}

export function getHttpStatus(error: unknown): number | undefined {
  return (error as ServiceError).$metadata?.httpStatusCode
}

export function getErrorCode(error: unknown): string | undefined {
  return (error as ServiceError).name
}

/** Returns whether the SDK sent the request more than once, so that an earlier attempt may have taken effect. */
export function wasRetried(error: unknown): boolean {
  return ((error as ServiceError).$metadata?.attempts ?? 1) > 1
}

/** Wraps an SDK `error` in a `GeobergError`. `operation` is a verb phrase such as `read s3://bucket/key`. */
export function wrapAwsError(error: unknown, operation: string, context: ErrorContext = {}): Error {
  if (error instanceof GeobergError) return error
  const code = getErrorCode(error)
  const prefix = `Could not ${operation}`
  const details = { ...context, cause: error }
  if (code === 'NoSuchBucket')
    return new NotFoundError('BUCKET_NOT_FOUND', `${prefix}: the bucket does not exist.`, details)
  if (code === 'InvalidObjectState') {
    return new RejectedError('OBJECT_ARCHIVED', `${prefix}: it is archived.`, { ...details, fix: 'Restore it first.' })
  }
  const problem = `${prefix}: ${code}: ${getErrorMessage(error).replace(/\.?$/, '.')}`
  return new GeobergError('SERVICE_ERROR', problem, { ...details, fix: suggestFix(error) })
}

function suggestFix(error: unknown): string | undefined {
  const code = getErrorCode(error)
  if (getHttpStatus(error) === 403 || code === 'AccessDeniedException') {
    return 'Check the IAM, bucket, KMS key and Lake Formation permissions of this identity.'
  }
  // The SDK reports a missing region as a plain `Error` without a code.
  const isUnconfigured = code === 'CredentialsProviderError' || /Region is missing/.test(getErrorMessage(error))
  return isUnconfigured ? 'Set AWS_PROFILE and AWS_REGION, or sign in with the AWS CLI.' : undefined
}
