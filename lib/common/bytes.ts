/** Returns `bytes` as a Buffer that shares its memory. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

/** Copies `source[start..end]` to `target` at `targetOffset`, and returns the offset after it. For short ranges. */
export function copyBytes(
  source: DataView,
  start: number,
  end: number,
  target: DataView,
  targetOffset: number,
): number {
  const shift = targetOffset - start
  if (end - start < 8)
    for (let offset = start; offset < end; offset++) target.setUint8(offset + shift, source.getUint8(offset))
  else {
    // The last block overlaps the one before, so that nothing is written past the end.
    for (let offset = start, last = end - 8; ; offset = Math.min(offset + 8, last)) {
      const block = source.getFloat64(offset, true)
      // The bits of a NaN may change when it is stored.
      if (!Number.isNaN(block)) target.setFloat64(offset + shift, block, true)
      else for (let byte = offset; byte < offset + 8; byte++) target.setUint8(byte + shift, source.getUint8(byte))
      if (offset === last) break
    }
  }
  return end + shift
}

/** Copies 16 bytes as two doubles, which keep their bits unless they are NaN. Returns their sum. */
export function copyPair(view: DataView, from: number, to: number): number {
  const low = view.getFloat64(from, true)
  view.setFloat64(to, low, true)
  const high = view.getFloat64((from + 8) | 0, true)
  view.setFloat64((to + 8) | 0, high, true)
  return low + high
}
