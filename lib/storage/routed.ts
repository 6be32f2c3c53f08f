import { RejectedError } from '../common/errors.js'
import { LocalStorage } from './local.js'
import { getParentLocation, isRemote, toAbsoluteLocation } from './location.js'
import { receiveGrants, type SharedGrants, serveCredentials } from './shared-grants.js'
import type { AccessGrant, Storage } from './storage.js'

/** Routes each S3 location to the grant of its nearest directory, or else to the process's own credentials. */
class S3Router {
  private readonly routes = new Map<string, { grant: AccessGrant; storage?: Promise<Storage> }>()
  private defaultStorage?: Promise<Storage>
  private channelName?: string

  addGrant(grant: AccessGrant): void {
    const route = this.routes.get(grant.directory)
    // Every load of a table repeats its grant, and the client is kept.
    if (route && route.grant.endpoint === grant.endpoint) route.grant = grant
    else this.routes.set(grant.directory, { grant })
  }

  selectStorage(location: string): Promise<Storage> {
    const route = this.findRoute(location)
    if (!route) {
      this.defaultStorage ??= import('./s3.js').then(({ S3Storage }) => new S3Storage())
      return this.defaultStorage
    }
    route.storage ??= import('./s3.js').then(({ S3Storage, createGrantedClient }) => {
      const client = createGrantedClient({ ...route.grant, getCredentials: () => route.grant.getCredentials() })
      return new S3Storage({ client })
    })
    return route.storage
  }

  shareGrants(): SharedGrants | undefined {
    if (this.routes.size === 0) return undefined
    const getGrant = (directory: string): AccessGrant => this.routes.get(directory)?.grant as AccessGrant
    this.channelName ??= serveCredentials((directory) => getGrant(directory).getCredentials())
    const grants = Array.from(this.routes.values(), ({ grant: { getCredentials: _getCredentials, ...grant } }) => grant)
    return { channelName: this.channelName, grants }
  }

  private findRoute(location: string) {
    if (this.routes.size === 0) return undefined
    let directory = toAbsoluteLocation(location)
    while (directory && !this.routes.has(directory)) directory = getParentLocation(directory)
    return this.routes.get(directory)
  }
}

const routers = new WeakMap<Storage, S3Router>()

/** Returns whether `storage` came from `createRoutedStorage`, so that a worker thread can create an equivalent. */
export const isRoutedStorage = (storage: Storage): boolean => routers.has(storage)

/** Returns the grants of the routed `storage`, for `createRoutedStorage` in a worker thread. */
export const shareGrants = (storage: Storage): SharedGrants | undefined => routers.get(storage)?.shareGrants()

/** Returns a storage that routes each location to the local disk or to S3. The AWS SDK is loaded on first use. */
export function createRoutedStorage(sharedGrants?: SharedGrants): Storage {
  const local = new LocalStorage()
  const router = new S3Router()
  for (const grant of sharedGrants ? receiveGrants(sharedGrants) : []) router.addGrant(grant)
  const selectStorage = async (location: string): Promise<Storage> => {
    if (!isRemote(location)) return local
    if (!/^s3[an]?:/.test(location))
      throw new RejectedError('INVALID_LOCATION', `${location} is neither on the local disk nor on S3.`, {
        file: location,
        fix: 'Download it, or use an s3:// location.',
      })
    return router.selectStorage(location)
  }
  const storage: Storage = {
    stat: async (location) => (await selectStorage(location)).stat(location),
    read: async (location, options) => (await selectStorage(location)).read(location, options),
    write: async (location, bytes, condition) => (await selectStorage(location)).write(location, bytes, condition),
    create: async (location, options) => (await selectStorage(location)).create(location, options),
    isVersioned: async (location) => !isRemote(location) || (await selectStorage(location)).isVersioned?.(location),
    writesWithKmsKey: async (location) => (await selectStorage(location)).writesWithKmsKey?.(location) ?? false,
    grantAccess: (grant) => router.addGrant(grant),
    async *list(directory, options) {
      yield* (await selectStorage(directory)).list(directory, options)
    },
    async remove(locations) {
      const batches = new Map<Storage, string[]>()
      for (const location of locations) {
        const target = await selectStorage(location)
        if (!batches.has(target)) batches.set(target, [])
        batches.get(target)?.push(location)
      }
      for (const [target, batch] of batches) await target.remove(batch)
    },
  }
  routers.set(storage, router)
  return storage
}
