const IDLE_TIMEOUT_MS = 1000

/**
 * Objects kept for reuse, which are dropped a second after the last access, so that a process gets their memory back.
 * A weak reference would lose them at every full collection, and allocating them again starts the next one.
 */
export class IdleList<Item> {
  private items: Item[] = []
  private timer: NodeJS.Timeout | undefined

  /** Returns the list itself, which the caller may change. */
  getItems(): Item[] {
    this.timer ??= setTimeout(() => {
      this.items = []
      this.timer = undefined
    }, IDLE_TIMEOUT_MS).unref()
    this.timer.refresh()
    return this.items
  }
}
