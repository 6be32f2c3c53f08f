import { LRUCache } from 'lru-cache'
import type { Storage } from './storage.js'

/** One LRU cache per `Storage`, each limited to `maxSize` in the unit of `getSize`. A larger value is not cached. */
export class Cache<Value extends NonNullable<unknown>> {
  private readonly caches = new WeakMap<Storage, LRUCache<string, Value>>()

  constructor(
    private readonly maxSize: number,
    private readonly getSize: (value: Value) => number,
  ) {}

  get(storage: Storage, key: string): Value | undefined {
    return this.caches.get(storage)?.get(key)
  }

  set(storage: Storage, key: string, value: Value): void {
    const cache = this.caches.get(storage) ?? new LRUCache({ maxSize: this.maxSize, sizeCalculation: this.getSize })
    this.caches.set(storage, cache.set(key, value))
  }

  delete(storage: Storage, key: string): void {
    this.caches.get(storage)?.delete(key)
  }
}
