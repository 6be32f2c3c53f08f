const MAX_MARGIN_MS = 5 * 60_000

/** A token or credential that is loaded again shortly before it expires. Concurrent callers share one load. */
export class ExpiringValue<Value extends { expiresMs: number }> {
  #current?: { value: Value; refreshMs: number }
  #loading?: Promise<Value>

  constructor(private readonly load: () => Promise<Value>) {}

  set(value: Value): Value {
    const marginMs = Math.min(MAX_MARGIN_MS, (value.expiresMs - Date.now()) / 2)
    this.#current = { value, refreshMs: value.expiresMs - marginMs }
    return value
  }

  clear(): void {
    this.#current = undefined
  }

  async get(): Promise<Value> {
    if (this.#current && Date.now() < this.#current.refreshMs) return this.#current.value
    this.#loading ??= this.load()
      .then((value) => this.set(value))
      .finally(() => {
        this.#loading = undefined
      })
    return this.#loading
  }
}
