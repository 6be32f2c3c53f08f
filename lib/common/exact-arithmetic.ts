/** Every power of ten that a double represents exactly, indexed by exponent. */
export const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`))

/** The Veltkamp factor, which splits a double into two halves whose products are exact. */
const SPLITTER = 2 ** 27 + 1

/** Returns the exact product of `a` and `b` minus its rounded value `a * b` (Dekker, 1971). */
export function computeProductError(a: number, b: number): number {
  const aHigh = SPLITTER * a - (SPLITTER * a - a)
  const bHigh = SPLITTER * b - (SPLITTER * b - b)
  const aLow = a - aHigh
  const bLow = b - bHigh
  return aHigh * bHigh - a * b + aHigh * bLow + aLow * bHigh + aLow * bLow
}
