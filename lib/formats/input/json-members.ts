const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c]
/** A square bracket differs from the matching brace only in this bit. */
const BRACE_BIT = 0x20
const [OPEN_BRACE, CLOSE_BRACE] = [0x7b, 0x7d]

/** Returns the offset after the string that starts at `start`. */
function findStringEnd(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); ; end = text.indexOf('"', end + 1)) {
    let backslashCount = 0
    while (text.charCodeAt(end - 1 - backslashCount) === BACKSLASH) backslashCount++
    if (backslashCount % 2 === 0) return end + 1 || text.length
  }
}

/** Returns the offset of the comma or brace that ends the member whose value starts at `start`. */
function findValueEnd(text: string, start: number): number {
  let offset = start
  for (let depth = 0; offset < text.length; offset++) {
    const code = text.charCodeAt(offset)
    if (code === QUOTE) offset = findStringEnd(text, offset) - 1
    else if ((code | BRACE_BIT) === OPEN_BRACE) depth++
    else if ((code | BRACE_BIT) === CLOSE_BRACE ? depth-- === 0 : code === COMMA && depth === 0) break
  }
  return offset
}

/**
 * Returns the name, with any escapes, and the JSON text of each member of `text`, a valid JSON object. Values stay text, because
 * `JSON.parse` rounds long numbers.
 */
export function listMembers(text: string): [name: string, json: string][] {
  const members: [string, string][] = []
  for (let start = text.indexOf('"'); start >= 0; ) {
    const nameEnd = findStringEnd(text, start)
    const valueStart = text.indexOf(':', nameEnd) + 1
    const valueEnd = findValueEnd(text, valueStart)
    members.push([text.slice(start + 1, nameEnd - 1), text.slice(valueStart, valueEnd).trim()])
    start = text.indexOf('"', valueEnd)
  }
  return members
}
