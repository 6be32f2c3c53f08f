export interface OrdinateRange {
  min: number
  max: number
}

/** The ranges of the Z and M ordinates of some geometries. One is absent if none of them has that ordinate. */
export interface ZmRanges {
  z?: OrdinateRange
  m?: OrdinateRange
}

/** Returns the range from `min` to `max`, or undefined if either is absent or NaN, or they are inverted. */
export function createRange(min = Number.NaN, max = Number.NaN): OrdinateRange | undefined {
  return min <= max ? { min, max } : undefined
}

function unionRanges(a: OrdinateRange | undefined, b: OrdinateRange | undefined): OrdinateRange | undefined {
  return a && b ? { min: Math.min(a.min, b.min), max: Math.max(a.max, b.max) } : (a ?? b)
}

/** Returns the ranges of the geometries of both `a` and `b`. */
export function unionZmRanges(a: ZmRanges | undefined, b: ZmRanges | undefined): ZmRanges | undefined {
  return a && b ? { z: unionRanges(a.z, b.z), m: unionRanges(a.m, b.m) } : (a ?? b)
}
