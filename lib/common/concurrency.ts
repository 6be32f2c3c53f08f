/** Returns the values of `promises` like `Promise.all`, but throws the first rejection only after all have settled. */
export async function awaitAll<Result>(promises: readonly Promise<Result>[]): Promise<Result[]> {
  await Promise.allSettled(promises)
  return Promise.all(promises)
}

/**
 * Returns the results of `mapItem` for `items`, in order, with at most `concurrency` calls running. After a failure it
 * starts no further call and throws once the running calls have settled, so that none outlives it.
 */
export async function mapConcurrently<Item, Result>(
  items: Iterable<Item>,
  concurrency: number,
  mapItem: (item: Item, index: number) => Promise<Result> | Result,
): Promise<Result[]> {
  const inputs = [...items]
  const results = new Array<Result>(inputs.length)
  const errors = new Map<number, unknown>()
  let nextIndex = 0
  // A queue such as p-limit's costs several promises per item, which is more than a local read takes.
  const consumeItems = async (): Promise<void> => {
    while (nextIndex < inputs.length && errors.size === 0) {
      const index = nextIndex++
      try {
        results[index] = await mapItem(inputs[index], index)
      } catch (error) {
        errors.set(index, error)
      }
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, inputs.length) }, consumeItems))
  if (errors.size > 0) throw errors.get(Math.min(...errors.keys()))
  return results
}
