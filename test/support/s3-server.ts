import { MemoryStorage } from '../../lib/storage/memory.js'
import { listenOnLoopback } from './rest-server.js'

const createXmlReply = (status, xml) => ({ status, body: Buffer.from(xml) })
const createError = (status, code) => createXmlReply(status, `<Error><Code>${code}</Code></Error>`)

/**
 * Starts the part of S3 that small tables need, over `storage`. `isAllowed` receives the access key id and the
 * operation of each request: `GET`, `HEAD`, `PUT`, `list` or `delete`.
 */
export async function startS3Server(isAllowed) {
  const storage = new MemoryStorage()
  const requests = []
  const hooks = { beforeWrite: (_location) => {} }
  const endpoint = await listenOnLoopback(async ({ method, url, headers, body }) => {
    const { pathname, searchParams: query } = new URL(url, 'http://127.0.0.1')
    const location = `s3:/${decodeURIComponent(pathname)}`
    const operation = query.has('list-type') ? 'list' : query.has('delete') ? 'delete' : method
    const accessKeyId = /Credential=([^/]+)/.exec(headers.authorization)[1]
    requests.push({ accessKeyId, operation, location })
    if (!isAllowed(accessKeyId, operation)) return createError(403, 'AccessDenied')
    if (operation === 'PUT') await hooks.beforeWrite(location)
    if (operation === 'PUT') return { headers: { etag: await storage.write(location, body) } }
    if (operation === 'delete') {
      await storage.remove(Array.from(String(body).matchAll(/<Key>(.*?)<\/Key>/g), ([, key]) => location + key))
      return createXmlReply(200, '<DeleteResult></DeleteResult>')
    }
    if (operation === 'list') {
      let contents = ''
      for await (const object of storage.list(location + query.get('prefix').slice(0, -1)))
        contents += `<Contents><Key>${object.location.slice(location.length)}</Key><Size>${object.size}</Size><LastModified>${new Date(object.modifiedMs).toISOString()}</LastModified></Contents>`
      return createXmlReply(200, `<ListBucketResult>${contents}</ListBucketResult>`)
    }
    const object = await storage.stat(location)
    if (!object) return createError(404, 'NoSuchKey')
    const [first, last] = (headers.range ?? 'bytes=0-Infinity').slice('bytes='.length).split('-').map(Number)
    const bytes = (await storage.read(location)).subarray(first, last + 1)
    const lastModified = new Date(object.modifiedMs).toUTCString()
    return {
      headers: { etag: object.version, 'content-length': bytes.length, 'last-modified': lastModified },
      body: bytes,
    }
  })
  return { endpoint, storage, requests, hooks }
}
