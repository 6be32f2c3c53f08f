import { MiB } from '../../common/units.js'
import { Arena } from '../../parquet/arena.js'

const BATCH_ARENA_BYTES = 24 * MiB

/** Some rows in a format. It passes between threads, so it is plain data and each buffer has its memory to itself. */
export interface Part {
  buffers: Uint8Array[]
}

/** The encoding of one `RowStream`, in two stages so that several threads can share the first. */
export interface Encoding<EncodedRows extends Part = Part> {
  /** Reads the stream and yields its rows. A thread calls it once for each range of rows that it is given. */
  encodeParts(): AsyncIterable<EncodedRows>
  /** Yields the chunks of the file that has `parts`. Each belongs to the caller, who may free it. */
  writeFile(parts: AsyncIterable<EncodedRows>): AsyncIterable<Uint8Array | string>
}

/** Returns an arena to reuse for batches, whose garbage would otherwise cause a full collection every few of them. */
export const createBatchArena = (): Arena => new Arena(BATCH_ARENA_BYTES)

/** Returns `parts` joined in memory of their own, which `Buffer.concat` does not guarantee. */
export function joinBytes(parts: Uint8Array[]): Uint8Array {
  const joined = Buffer.allocUnsafeSlow(parts.reduce((total, part) => total + part.length, 0))
  let offset = 0
  for (const part of parts) {
    joined.set(part, offset)
    offset += part.length
  }
  return joined
}
