import { mapConcurrently } from '../../common/concurrency.js'
import type { MessageText } from '../../common/message.js'
import type { Properties, RestClient } from './client.js'
import { isSuccess } from './http.js'

const CONCURRENT_LISTINGS = 8
/** Servers that have one level of namespaces reject a `parent` with one of these. */
const NO_CHILDREN_STATUSES = [400, 404, 406]

interface Page {
  'next-page-token'?: string | null
  namespaces?: string[][]
  identifiers?: { name: string }[]
}

/** Creates `namespace` and its ancestors, unless they exist. */
export async function ensureNamespace(client: RestClient, namespace: string[]): Promise<void> {
  // An identity that may not read the namespace may still create tables in it.
  if ((await client.send('GET', client.getNamespacePath(namespace))).status !== 404) return
  if (namespace.length > 1) await ensureNamespace(client, namespace.slice(0, -1))
  const response = await client.send('POST', 'namespaces', { body: { namespace, properties: {} } })
  if (!isSuccess(response) && response.status !== 409)
    throw client.errors.create(response, `create the namespace ${namespace.join('.')}`)
}

/** Returns the names of the tables in all namespaces. Warns of each namespace that the identity may not list. */
export async function listTableNames(client: RestClient, onWarning: (message: MessageText) => void): Promise<string[]> {
  async function readPages(path: string, query: Properties, namespace: string[], emptyStatuses: number[]) {
    const pages: Page[] = []
    const pageSize = client.getProperties()['rest-page-size']
    let pageToken = ''
    do {
      const response = await client.send<Page>('GET', path, { query: { ...query, pageToken, pageSize } })
      if (pages.length === 0 && emptyStatuses.includes(response.status)) break
      if (!isSuccess(response) || !response.body) {
        const error = client.errors.create(response, `list ${namespace.join('.') || 'the namespaces'}`)
        if (response.status !== 403 || namespace.length === 0) throw error
        onWarning(error.problem)
        break
      }
      pages.push(response.body)
      pageToken = response.body['next-page-token'] ?? ''
    } while (pageToken)
    return pages
  }

  async function listChildren(parent: string[]): Promise<string[][]> {
    const query = { parent: decodeURIComponent(client.encodeNamespace(parent)) || undefined }
    const pages = await readPages('namespaces', query, parent, parent.length > 0 ? NO_CHILDREN_STATUSES : [])
    // A server that ignores `parent` returns the top level again.
    return pages.flatMap((page) => page.namespaces ?? []).filter((child) => child.length > parent.length)
  }

  async function listTables(namespace: string[]): Promise<string[]> {
    const pages = await readPages(`${client.getNamespacePath(namespace)}/tables`, {}, namespace, [404])
    return pages.flatMap((page) => page.identifiers ?? []).map(({ name }) => [...namespace, name].join('.'))
  }

  const names: string[][][] = []
  let level = await listChildren([])
  while (level.length > 0) {
    names.push(await mapConcurrently(level, CONCURRENT_LISTINGS, listTables))
    level = (await mapConcurrently(level, CONCURRENT_LISTINGS, listChildren)).flat()
  }
  return [...new Set(names.flat(2))].sort()
}
