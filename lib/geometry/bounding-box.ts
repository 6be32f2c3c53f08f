export interface BoundingBox {
  xmin: number
  ymin: number
  xmax: number
  ymax: number
}

/** Returns the smallest bounding box that contains `a` and `b`. An undefined `a` is empty. */
export function unionBboxes(a: BoundingBox | undefined, b: BoundingBox): BoundingBox {
  return {
    xmin: Math.min(a?.xmin ?? b.xmin, b.xmin),
    ymin: Math.min(a?.ymin ?? b.ymin, b.ymin),
    xmax: Math.max(a?.xmax ?? b.xmax, b.xmax),
    ymax: Math.max(a?.ymax ?? b.ymax, b.ymax),
  }
}

/** Returns whether `a` and `b` overlap or touch. A bounding box with NaN bounds intersects nothing. */
export function intersectsBbox(a: BoundingBox, b: BoundingBox): boolean {
  return a.xmin <= b.xmax && a.xmax >= b.xmin && a.ymin <= b.ymax && a.ymax >= b.ymin
}

export function containsBbox(outer: BoundingBox, inner: BoundingBox): boolean {
  return outer.xmin <= inner.xmin && outer.xmax >= inner.xmax && outer.ymin <= inner.ymin && outer.ymax >= inner.ymax
}

/** Returns `window`, split in two if it crosses the antimeridian (`xmin > xmax`). */
export function splitWindow(window: BoundingBox): BoundingBox[] {
  if (window.xmin <= window.xmax) return [window]
  return [
    { ...window, xmax: Math.max(180, window.xmin) },
    { ...window, xmin: Math.min(-180, window.xmax) },
  ]
}
