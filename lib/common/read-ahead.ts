/** Yields the results of `readItem` for `items` in order, with at most `concurrency` results not yet consumed. */
export async function* readAhead<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  concurrency: number,
  readItem: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const pending: Promise<Result>[] = []
  for await (const item of items) {
    const result = readItem(item)
    // A rejection is thrown when its result is yielded, and ignored if the consumer has stopped by then.
    result.catch(() => {})
    if (pending.push(result) >= concurrency) yield await (pending.shift() as Promise<Result>)
  }
  for (const result of pending) yield await result
}
