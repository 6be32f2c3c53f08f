// Moves, resizes and parses the query window. One that crosses the antimeridian has `xmin > xmax`.

import { type BoundingBox, containsBbox } from '../../../geometry/bounding-box.js'
import { clampWindow, formatBbox, type MapData, roundWindow } from '../layout.js'

/** Returns `window` with its east continued beyond 180 if it crosses the antimeridian. */
export const unwrapWindow = (window: BoundingBox): BoundingBox =>
  window.xmin > window.xmax ? { ...window, xmax: window.xmax + 360 } : window

/** Returns `window` moved by `dx` and `dy` within `limits`. One that crosses the antimeridian may leave it either way. */
export function translateWindow(window: BoundingBox, dx: number, dy: number, limits: BoundingBox): BoundingBox {
  const { xmin, ymin, xmax, ymax } = unwrapWindow(window)
  const moved = { xmin: xmin + dx, ymin: ymin + dy, xmax: xmax + dx, ymax: ymax + dy }
  if (window.xmin <= window.xmax) return roundWindow(clampWindow(moved, limits))
  const clamped = clampWindow(moved, { ...limits, xmax: limits.xmax + 360 })
  const wrapLongitude = (x: number): number => (x > 180 ? x - 360 : x)
  return roundWindow({ ...clamped, xmin: wrapLongitude(clamped.xmin), xmax: wrapLongitude(clamped.xmax) })
}

/** Returns `window` with its southeast corner moved by `dx` and `dy`. It stops `minSize` short of the opposite one. */
export function resizeWindow(
  window: BoundingBox,
  dx: number,
  dy: number,
  limits: BoundingBox,
  minSize: number,
): BoundingBox {
  const { xmin, ymin, xmax, ymax } = unwrapWindow(window)
  const wraps = window.xmin > window.xmax
  const east = Math.min(Math.max(xmax + dx, Math.min(xmin + minSize, xmax)), wraps ? xmin + 360 - minSize : limits.xmax)
  const south = Math.max(Math.min(ymin + dy, Math.max(ymax - minSize, ymin)), limits.ymin)
  const rounded = roundWindow({ xmin, ymin: south, xmax: wraps && east > 180 ? east - 360 : east, ymax })
  return { xmin, ymin: Math.min(rounded.ymin, ymax), xmax: wraps ? rounded.xmax : Math.max(rounded.xmax, xmin), ymax }
}

/** Returns the window that `text` gives as a value of `--bbox`, or else the error message. */
export function parseWindow(text: string, { limits, isLonLat }: MapData): BoundingBox | string {
  const bounds = (text.replace(/^\s*--bbox=?/, '').match(/[^\s,[\]()]+/g) ?? []).map(Number)
  if (bounds.length !== 4 || !bounds.every(Number.isFinite)) return 'Expected four numbers: west,south,east,north.'
  const [xmin, ymin, xmax, ymax] = bounds
  if (ymin > ymax) return `South (${ymin}) must not be above north (${ymax}).`
  if (xmin > xmax && !isLonLat) return `West (${xmin}) must not be beyond east (${xmax}).`
  if (!containsBbox(limits, { xmin: Math.min(xmin, xmax), ymin, xmax: Math.max(xmin, xmax), ymax }))
    return `The bbox must be within ${formatBbox(limits)}.`
  return { xmin, ymin, xmax, ymax }
}
