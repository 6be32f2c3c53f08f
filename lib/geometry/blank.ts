const [TAB, CARRIAGE_RETURN, SPACE] = [0x09, 0x0d, 0x20]

/** Returns whether `bytes[start..end]` is empty or ASCII white space, which stands for a missing geometry. */
export function isBlank(bytes: Uint8Array, start: number, end: number): boolean {
  for (let offset = start; offset < end; offset++) {
    const byte = bytes[offset]
    if (byte !== SPACE && (byte < TAB || byte > CARRIAGE_RETURN)) return false
  }
  return true
}
