import { setTimeout as sleep } from 'node:timers/promises'
import { GeobergError, getErrorMessage } from '../../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../../common/message.js'
import { parseExactJson } from '../../iceberg/metadata-file.js'

const TIMEOUT_MS = 120_000
const MAX_ATTEMPTS = 5
const INITIAL_BACKOFF_MS = 100
const MAX_RETRY_AFTER_MS = 30_000
const MAX_DETAIL_LENGTH = 500

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE'
  url: string
  headers: Record<string, string>
  body?: string
}

export interface HttpResponse<Body = unknown> {
  /** 0 if no complete response arrived. */
  status: number
  /** Undefined unless the response is JSON. */
  body?: Body
  /** Why no response arrived. */
  failure?: string
  retryAfterMs?: number
}

/** Returns whether a request with `response` may or may not have taken effect. */
export const isInconclusive = ({ status }: HttpResponse): boolean => status === 0 || status === 408 || status >= 500

export const isSuccess = ({ status }: HttpResponse): boolean => status >= 200 && status < 300

function parseBody(text: string): unknown {
  try {
    return parseExactJson(text)
  } catch {
    return undefined
  }
}

async function sendOnce({ url, ...request }: HttpRequest): Promise<HttpResponse> {
  try {
    // A redirect could take a secret to another origin.
    const response = await fetch(url, { ...request, redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) })
    const retryAfterMs = Number(response.headers.get('retry-after')) * 1000 || undefined
    return { status: response.status, body: parseBody(await response.text()), retryAfterMs }
  } catch (error) {
    const reason = ((error as Error).cause ?? error) as NodeJS.ErrnoException
    return { status: 0, failure: getErrorMessage(reason) || reason.code }
  }
}

/** Sends the result of `buildRequest`, again after a 429 and, if `isIdempotent`, after an inconclusive response. */
export async function sendWithRetry<Body>(
  buildRequest: () => Promise<HttpRequest>,
  isIdempotent: boolean,
): Promise<HttpResponse<Body>> {
  for (let attempt = 1; ; attempt++) {
    const response = await sendOnce(await buildRequest())
    const isRetryable = response.status === 429 || (isIdempotent && isInconclusive(response))
    if (!isRetryable || attempt === MAX_ATTEMPTS) return response as HttpResponse<Body>
    const backoffMs = Math.random() * INITIAL_BACKOFF_MS * 2 ** attempt
    await sleep(Math.min(response.retryAfterMs ?? backoffMs, MAX_RETRY_AFTER_MS))
  }
}

/** The error bodies of the REST specification, of OAuth2 and of AWS. */
interface ErrorBody {
  error?: { type?: string; message?: string } | string
  error_description?: string
  message?: string
}

function describeBody(body: ErrorBody | null | undefined): string {
  const { error, error_description: description, message } = body ?? {}
  const parts = typeof error === 'string' ? [error, description] : [error?.type, error?.message ?? message]
  return parts.filter((part) => typeof part === 'string').join(': ')
}

function suggestFix({ status }: HttpResponse): MessageText | undefined {
  if (status === 401 || status === 419)
    return 'Check GEOBERG_CATALOG_TOKEN, or GEOBERG_CATALOG_CLIENT_ID and GEOBERG_CATALOG_CLIENT_SECRET.'
  if (status === 403) return "Check this identity's privileges in the catalog."
  if (status >= 300 && status < 400)
    return buildMessage`Redirects are not followed. Set ${referToOption('catalogUri')} to the final URL.`
  return undefined
}

/** Builds errors from responses. Servers may repeat a request's secrets in their messages, so it masks those. */
export class ErrorFactory {
  readonly #secrets = new Set<string>()

  addSecret(secret: string | undefined): void {
    if (!secret) return
    const formEncoded = new URLSearchParams({ '': secret }).toString().slice(1)
    for (const form of [secret, encodeURIComponent(secret), formEncoded]) this.#secrets.add(form)
  }

  /** `operation` is a verb phrase such as `load db.t`. */
  create(response: HttpResponse, operation: string, details: { table?: string; fix?: MessageText } = {}): GeobergError {
    let detail = response.failure ?? describeBody(response.body as ErrorBody)
    if (isSuccess(response)) detail = 'the response does not follow the specification'
    for (const secret of [...this.#secrets].sort((a, b) => b.length - a.length))
      detail = detail.replaceAll(secret, '***')
    const parts = [
      response.status ? `HTTP ${response.status}` : 'no response',
      detail.replace(/\p{Cc}+/gu, ' ').slice(0, MAX_DETAIL_LENGTH),
    ]
    const problem = `Could not ${operation}: ${parts.filter(Boolean).join(': ').replace(/\.?$/, '.')}`
    return new GeobergError('SERVICE_ERROR', problem, { ...details, fix: suggestFix(response) ?? details.fix })
  }
}
