import { RejectedError } from '../../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../../common/message.js'

const AWS_HOST = /^(s3tables|glue)(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)$/
const LOOPBACK_HOST = /^(localhost|127(\.\d+){3}|\[::1\])$/

export type Authentication =
  | { kind: 'none' }
  | { kind: 'bearer'; token: string }
  | { kind: 'oauth2'; clientId: string; clientSecret: string; scope: string; tokenUri: string }
  | { kind: 'sigv4'; signingName: string; region?: string }

/** Returns the variable `GEOBERG_CATALOG_<name>`. An empty one counts as unset. */
export const readVariable = (name: string): string | undefined =>
  process.env[`GEOBERG_CATALOG_${name}`]?.trim() || undefined

/** Parses the URL `text`, which `subject` names. The error omits `text`, which may hold a password. */
function parseHttpUrl(text: string, subject: MessageText): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash)) return url
  throw new RejectedError(
    'INVALID_OPTION',
    buildMessage`${subject} must be an http:// or https:// URL without a user, password or query.`,
    { fix: 'Secrets belong in GEOBERG_CATALOG_TOKEN or GEOBERG_CATALOG_CLIENT_SECRET.' },
  )
}

/** Returns the base URI of a catalog, to which `/v1` is appended. */
export function parseCatalogUri(text: string, subject: MessageText = referToOption('catalogUri')): string {
  const { origin, pathname } = parseHttpUrl(text, subject)
  return origin + pathname.replace(/(\/v1)?\/*$/, '')
}

/** Returns whether requests to `uri` leave this machine unencrypted. */
export function isCleartext(uri: string): boolean {
  const { protocol, hostname } = new URL(uri)
  return protocol === 'http:' && !LOOPBACK_HOST.test(hostname)
}

function readClientCredentials(uri: string): Authentication | undefined {
  const [clientId, clientSecret] = [readVariable('CLIENT_ID'), readVariable('CLIENT_SECRET')]
  if (!clientId && !clientSecret) return undefined
  if (!clientId || !clientSecret)
    throw new RejectedError('INVALID_SETTINGS', `GEOBERG_CATALOG_CLIENT_${clientId ? 'SECRET' : 'ID'} is not set.`, {
      fix: 'OAuth2 needs both GEOBERG_CATALOG_CLIENT_ID and GEOBERG_CATALOG_CLIENT_SECRET.',
    })
  const tokenUri = readVariable('OAUTH_URI') ?? `${uri}/v1/oauth/tokens`
  return {
    kind: 'oauth2',
    clientId,
    clientSecret,
    scope: readVariable('SCOPE') ?? 'catalog',
    tokenUri: parseHttpUrl(tokenUri, 'GEOBERG_CATALOG_OAUTH_URI').href,
  }
}

/** Returns how to authenticate to the catalog at `uri`. The endpoints of S3 Tables and Glue always take SigV4. */
export function readAuthentication(uri: string): Authentication {
  const [, service, region] = AWS_HOST.exec(new URL(uri).hostname) ?? []
  const signingName = readVariable('SIGNING_NAME') ?? service
  if (signingName) return { kind: 'sigv4', signingName, region: readVariable('SIGNING_REGION') ?? region }
  const token = readVariable('TOKEN')
  const clientCredentials = readClientCredentials(uri)
  if (token && clientCredentials)
    throw new RejectedError('INVALID_SETTINGS', 'Both GEOBERG_CATALOG_TOKEN and GEOBERG_CATALOG_CLIENT_ID are set.', {
      fix: 'Unset one of them.',
    })
  return token ? { kind: 'bearer', token } : (clientCredentials ?? { kind: 'none' })
}
