import { type FormatName, OUTPUT_FORMATS } from './registry.js'

/**
 * Yields the bytes of `chunks` such that, if `chunks` throws, those yielded so far are not a valid file in `format`.
 * Withheld bytes end the output inside a record even if the process is killed. A format that ends with a footer or
 * closing bracket needs neither those nor a trailer.
 */
export async function* markIncompleteOutput(
  chunks: AsyncIterable<Uint8Array>,
  format: FormatName,
): AsyncGenerator<Uint8Array> {
  const { withheldByteCount = 0, failureTrailer } = OUTPUT_FORMATS[format]
  let withheld: Uint8Array | undefined
  try {
    for await (const chunk of chunks) {
      if (chunk.length === 0) continue
      const bytes: Uint8Array = withheld?.length ? Buffer.concat([withheld, chunk]) : chunk
      const end = Math.max(bytes.length - withheldByteCount, 0)
      // Copied, since the caller may free what it is given.
      withheld = Buffer.from(bytes.subarray(end))
      yield bytes.subarray(0, end)
    }
  } catch (error) {
    if (failureTrailer && withheld) yield Buffer.from(failureTrailer)
    throw error
  }
  if (withheld?.length) yield withheld
}
