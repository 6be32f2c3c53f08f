import { createHash } from 'node:crypto'
import { RejectedError } from '../../common/errors.js'
import { wrapAwsError } from '../../storage/aws.js'
import { ExpiringValue } from './expiring-value.js'
import { type ErrorFactory, type HttpRequest, isSuccess, sendWithRetry } from './http.js'
import type { Authentication } from './settings.js'

export interface Authenticator {
  /** Returns the headers of `request` with those that authenticate it. */
  authorize(request: HttpRequest): Promise<HttpRequest['headers']>
  /** Discards a token that the server has rejected. Absent if there is no way to get another. */
  discardToken?(): void
}

type Settings<Kind> = Extract<Authentication, { kind: Kind }>

export function createBearerAuthenticator(token: string, errors: ErrorFactory): Authenticator {
  if (/[^ -~]/.test(token))
    throw new RejectedError('INVALID_SETTINGS', 'The bearer token has a character that is not printable ASCII.')
  errors.addSecret(token)
  return { authorize: async ({ headers }) => ({ ...headers, authorization: `Bearer ${token}` }) }
}

function createOAuthAuthenticator(settings: Settings<'oauth2'>, errors: ErrorFactory): Authenticator {
  const { clientId, clientSecret, scope, tokenUri } = settings
  errors.addSecret(clientSecret)
  const form = { grant_type: 'client_credentials', client_id: clientId, client_secret: clientSecret, scope }
  const request: HttpRequest = {
    method: 'POST',
    url: tokenUri,
    headers: { 'content-type': 'application/x-www-form-urlencoded', accept: 'application/json' },
    body: new URLSearchParams(form).toString(),
  }
  const token = new ExpiringValue(async () => {
    const response = await sendWithRetry<{ access_token?: string; expires_in?: number }>(async () => request, true)
    const { access_token: accessToken, expires_in: lifetimeSeconds } = response.body ?? {}
    if (!isSuccess(response) || typeof accessToken !== 'string')
      throw errors.create(response, `get an OAuth2 token from ${tokenUri}`, {
        fix: 'Check GEOBERG_CATALOG_OAUTH_URI, GEOBERG_CATALOG_SCOPE and the client credentials.',
      })
    const expiresMs = Date.now() + Number(lifetimeSeconds ?? Number.POSITIVE_INFINITY) * 1000
    return { bearer: createBearerAuthenticator(accessToken, errors), expiresMs }
  })
  return {
    authorize: async (catalogRequest) => (await token.get()).bearer.authorize(catalogRequest),
    discardToken: () => token.clear(),
  }
}

async function createSigV4Authenticator(settings: Settings<'sigv4'>, errors: ErrorFactory): Promise<Authenticator> {
  const [{ default: aws4 }, { getSharedClient }] = await Promise.all([import('aws4'), import('../../storage/s3.js')])
  // The SDK's client resolves and refreshes credentials from every source that the AWS CLI knows.
  const { config } = getSharedClient()
  return {
    async authorize({ method, url, headers, body }) {
      const [credentials, region] = await Promise.all([config.credentials(), settings.region ?? config.region()]).catch(
        (error) => {
          throw wrapAwsError(error, 'sign a request to the catalog')
        },
      )
      errors.addSecret(credentials.sessionToken)
      const { host, pathname, search } = new URL(url)
      const bodyHash = createHash('sha256')
        .update(body ?? '')
        .digest('hex')
      const request = { host, method, path: pathname + search, body, service: settings.signingName, region }
      const signed = aws4.sign({ ...request, headers: { ...headers, 'x-amz-content-sha256': bodyHash } }, credentials)
      return Object.fromEntries(Object.entries(signed.headers ?? {}).map(([name, value]) => [name, String(value)]))
    },
  }
}

export async function createAuthenticator(settings: Authentication, errors: ErrorFactory): Promise<Authenticator> {
  switch (settings.kind) {
    case 'none':
      return { authorize: async ({ headers }) => headers }
    case 'bearer':
      return createBearerAuthenticator(settings.token, errors)
    case 'oauth2':
      return createOAuthAuthenticator(settings, errors)
    case 'sigv4':
      return createSigV4Authenticator(settings, errors)
  }
}
