import { WkbScanner } from './wkb-scanner.js'

const NOT_HEX = 0x100
const DIGIT_VALUES = Uint16Array.from({ length: 256 }, (_, byte) => {
  const value = Number.parseInt(String.fromCharCode(byte), 16)
  return Number.isNaN(value) ? NOT_HEX : value
})
const BACKSLASH = 0x5c
const LOWER_X = 0x78
const ZERO = 0x30

/** WKB or EWKB as hexadecimal text, bare or behind PostgreSQL's `\x` or a `0x`. */
export class HexWkbScanner extends WkbScanner {
  /** The first `decodedLength` bytes are the last value, decoded. */
  decoded = new Uint8Array(256)
  decodedLength = 0

  override scan(text: Uint8Array, start: number, end: number): boolean {
    const hasPrefix =
      end - start > 2 && text[start + 1] === LOWER_X && (text[start] === BACKSLASH || text[start] === ZERO)
    const digitsStart = hasPrefix ? start + 2 : start
    const length = (end - digitsStart) >> 1
    if (length > this.decoded.length) this.decoded = new Uint8Array(2 * length)
    this.decodedLength = length
    const { decoded } = this
    let combinedBits = (end - digitsStart) & 1 ? NOT_HEX : 0
    for (let index = 0, offset = digitsStart; index < length; index++, offset += 2) {
      const byte = (DIGIT_VALUES[text[offset]] << 4) | DIGIT_VALUES[text[offset + 1]]
      decoded[index] = byte
      combinedBits |= byte
    }
    if (combinedBits < NOT_HEX) return super.scan(decoded, 0, length)
    super.scan(decoded, 0, 0)
    this.fail('it is not hexadecimal')
    return false
  }
}
