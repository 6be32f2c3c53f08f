import { expect, test } from 'vitest'
import { ExactShape } from '../../../lib/geometry/predicates/exact-shape.js'
import { bboxToPart } from '../../../lib/geometry/predicates/parts.js'
import { transformParts } from '../../../lib/geometry/transform/transform-parts.js'
import { LINE_STRING, POINT, POLYGON } from '../../../lib/geometry/type-code.js'

const createBox = (xmin, ymin, xmax, ymax) => bboxToPart({ xmin, ymin, xmax, ymax })
const createPoint = (x, y) => ({ type: POINT, paths: [[x, y]] })
const transform = (part, from, to) => transformParts([part], `EPSG:${from}`, `EPSG:${to}`, false)
const listMatches = (parts, points) => {
  const shape = new ExactShape(parts)
  return points.map(([x, y]) => shape.intersects(createPoint(x, y)))
}

test('a polar cap contains its pole, and the points on the antimeridian', () => {
  const cap = transform(createBox(-180, -90, 180, -80), 4326, 3031)
  expect(
    listMatches(cap, [
      [0, 0],
      [0, -1e6],
      [0, 1e6],
      [0, -1.1e6],
    ]),
  ).toEqual([true, true, true, false])
})

test('a hole around a pole stays a hole', () => {
  const ring = {
    type: POLYGON,
    paths: [createBox(-2e6, -2e6, 2e6, 2e6).paths[0], createBox(-5e5, -5e5, 6e5, 5e5).paths[0]],
  }
  const parts = transform(ring, 3413, 4326)
  const longitudes = Array.from({ length: 19 }, (_, index) => 20 * index - 180)
  const points = longitudes.flatMap((longitude) => [89, 77, 60].map((latitude) => [longitude, latitude]))
  expect(listMatches(parts, points)).toEqual(longitudes.flatMap(() => [false, true, false]))
})

test.each([4326, 3995, 3857])('the meridian on which a ring around a pole is cut is no edge in EPSG:%i', (to) => {
  const holes = [createBox(-8e5, -8e5, 8e5, 8e5), createBox(-1e5, -1.6e6, 1e5, -1.2e6)]
  const shell = [0, -2e6, 3e6, -2e6, 3e6, 3e6, -3e6, 3e6, -3e6, -2e6, 0, -2e6]
  const parts = transform({ type: POLYGON, paths: [shell, ...holes.map(({ paths }) => paths[0])] }, 3413, to)
  // The shell is nearest to the pole on the meridian -45, which passes through both holes.
  const points = [84, 80, 77, 73, 70].map((latitude) => transform(createPoint(-45, latitude), 4326, to)[0].paths[0])
  expect(listMatches(parts, points)).toEqual([false, true, false, true, false])
  if (to === 3857) return
  expect(listMatches(parts, [to === 4326 ? [0, 90] : [0, 0]])).toEqual([false])
})

test('a line is split at the antimeridian', () => {
  const parts = transform({ type: LINE_STRING, paths: [[170, 0, 190, 0]] }, 4326, 3857)
  const ends = parts.map(({ paths: [path] }) => [path[0], path.at(-2)].map(Math.round))
  expect(ends).toEqual([
    [-20037508, -18924313],
    [18924313, 20037508],
  ])
})

test('the world in Web Mercator reaches both sides of the antimeridian', () => {
  const parts = transform(createBox(-20037508.342789244, -2e7, 20037508.342789244, 2e7), 3857, 4326)
  expect(
    listMatches(parts, [
      [-180, 0],
      [180, 0],
      [0, 85],
      [0, 86],
    ]),
  ).toEqual([true, true, true, false])
})

test.each([
  [
    createBox(40, -122, 41, -121),
    4326,
    3857,
    'INVALID_WINDOW',
    'reaches (40, -122), which is outside the area of EPSG:4326',
  ],
  [createBox(0, 0, 5e7, 5e7), 3035, 4326, 'INVALID_WINDOW', 'outside the area of EPSG:3035'],
  [createPoint(0, 0), 999999, 4326, 'UNSUPPORTED_FEATURE', 'EPSG:999999 is not known'],
  [createPoint(2, 47), 4326, 4807, 'UNSUPPORTED_FEATURE', 'EPSG:4807 is not known, or proj4 cannot transform it'],
  [createPoint(2, 47), 4326, 4087, 'UNSUPPORTED_FEATURE', 'proj4 cannot transform it'],
  [createPoint(-63, 18), 4326, 2000, 'UNSUPPORTED_FEATURE', 'no datum shift from EPSG:4326 to EPSG:2000'],
])('a window that cannot be transformed is rejected (%#)', (part, from, to, code, message) => {
  expect(() => transform(part, from, to)).toThrow(
    expect.objectContaining({ code, message: expect.stringContaining(message) }),
  )
})
