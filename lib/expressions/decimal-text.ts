/** Has no exponent, so that an identifier in hex or base 32, such as `8e12`, is not taken for a number. */
const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?$/

export function isDecimalText(text: string): boolean {
  return DECIMAL.test(text)
}

/** Returns the sign of `left` minus `right`, exact for any number of digits, or NaN if either is not a decimal. */
export function compareDecimalText(left: string, right: string): number {
  const scale = Math.max(left.length, right.length)
  const [first, second] = [left, right].map((text) => {
    const match = DECIMAL.exec(text)
    return match && BigInt(`${match[1]}${match[2]}${(match[3] ?? '').padEnd(scale, '0')}`)
  })
  return first === null || second === null ? Number.NaN : Math.sign(Number(first - second))
}
