import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { createColumnScanner } from '../../geometry/scan.js'
import { createRange, type ZmRanges } from '../../geometry/zm-ranges.js'
import { ByteArrayCursor } from '../../parquet/byte-array-cursor.js'
import type { Column } from '../../parquet/column.js'

/**
 * Returns the Z and M ranges of the WKB values in `column`, ignoring NaN. Reads no value and returns undefined if
 * `typeCodes`, their ISO type codes, are all two-dimensional.
 */
export function computeZmRanges(column: Column, maxDef: number, typeCodes: ReadonlySet<number>): ZmRanges | undefined {
  if ([...typeCodes].every((code) => code < 1000)) return undefined
  const flat = new FlatGeometry()
  const scanner = createColumnScanner('wkb', { flat })
  let zmin = Number.POSITIVE_INFINITY
  let mmin = Number.POSITIVE_INFINITY
  let zmax = Number.NEGATIVE_INFINITY
  let mmax = Number.NEGATIVE_INFINITY
  for (const cursor = new ByteArrayCursor(column, maxDef); cursor.next(); ) {
    if (cursor.isNull || !scanner.scan(cursor.bytes, cursor.start, cursor.end) || scanner.isBlank) continue
    const { ordinates, vertexCount } = flat
    for (let offset = 0; offset < 4 * vertexCount; offset += 4) {
      const z = ordinates[offset + 2]
      const m = ordinates[offset + 3]
      if (z < zmin) zmin = z
      if (z > zmax) zmax = z
      if (m < mmin) mmin = m
      if (m > mmax) mmax = m
    }
  }
  return { z: createRange(zmin, zmax), m: createRange(mmin, mmax) }
}
