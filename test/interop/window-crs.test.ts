import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { ExactShape } from '../../lib/geometry/predicates/exact-shape.js'
import { bboxToPart } from '../../lib/geometry/predicates/parts.js'
import { transformParts } from '../../lib/geometry/transform/transform-parts.js'
import { POINT } from '../../lib/geometry/type-code.js'
import { installPythonEnvironment } from '../support/python.js'

/** The name, the CRS of the window, its bbox, the CRS of the data, and the error allowed in meters. */
const CASES = [
  ['a city in Web Mercator', 4326, [-74.1, 40.6, -73.8, 40.9], 3857, 0.05],
  ['a tile on longitude and latitude', 3857, [-8e6, 4e6, -7e6, 5e6], 4326, 0.05],
  ['curved sides in UTM', 4326, [12, 40, 18, 70], 32633, 0.05],
  ['a UTM square across the antimeridian', 32660, [6e5, 6e6, 9e5, 7e6], 4326, 0.05],
  ['a web map beyond the antimeridian', 3857, [1.9e7, -3e6, 2.1e7, 0], 4326, 0.05],
  ['the antimeridian in Web Mercator', 4326, [170, -20, 190, 10], 3857, 0.05],
  ['the cut of a Pacific map', 4326, [-40, -20, -20, 10], 8859, 0.05],
  ['a square around the North Pole', 3413, [-1e6, -5e5, 2e6, 1e6], 4326, 0.05],
  ['a square around the South Pole', 3031, [-1e6, -5e5, 2e6, 1e6], 4326, 0.05],
  ['a corner at the pole', 3413, [0, 0, 1e6, 1e6], 4326, 0.05],
  ['a side through the pole', 3031, [0, -1e6, 1e6, 1e6], 4326, 0.05],
  ['more than a hemisphere around a pole', 3413, [-2e7, -2e7, 2e7, 2e7], 4326, 0.05],
  ['a polar cap', 4326, [-180, 80, 180, 90], 3413, 0.05],
  ['two polar projections', 3995, [-1e6, -5e5, 2e6, 1e6], 3413, 0.05],
  ['a pole in Web Mercator', 3413, [-2e6, -2e6, 2e6, 2e6], 3857, 0.05],
  ['a band around the world on a national grid', 4326, [-180, 54, 180, 90], 27700, 5],
  ['a hemisphere on a conic map', 4326, [-180, -90, 180, 40], 5070, 2],
  ['a band on a conformal conic map', 4326, [-180, -90, 180, 46], 2154, 2],
  ['a band through the antipode', 4326, [-180, -60, 180, 50], 3035, 2],
  ['a band on an oblique stereographic map', 4326, [-180, -90, 180, 52], 28992, 3],
  ['the Swiss grid', 4326, [7, 0, 180, 47], 2056, 3],
  ['a national grid with a datum shift', 27700, [4e5, 1e5, 5e5, 3e5], 4326, 5],
  ['another geographic datum', 4326, [-3, 51, 0, 53], 4277, 5],
  ['feet', 4326, [-74, 40.6, -73.8, 40.8], 2263, 3],
  ['axes that point west and south', 4326, [22.5, -30, 23.5, -28], 2050, 2],
  ['an equal-area grid', 4326, [-10, 30, 40, 60], 6933, 0.05],
  ['Mercator with a standard parallel', 4326, [160, -50, 185, -35], 3994, 0.05],
  ['the meridian of Paris', 4326, [1, 46, 3, 48], 27572, 3],
]

/**
 * Prints for each case points in the CRS of the data, and whether each is in the window. They are random points in the
 * area of that CRS, and points on either side of the window's edges, as near as the allowed error.
 */
const SAMPLE_POINTS = `
import json, sys
import numpy as np
from pyproj import CRS, Transformer
np.seterr(invalid='ignore')
random = np.random.default_rng(1)
results = []
for _, source, (xmin, ymin, xmax, ymax), target, meters in json.load(sys.stdin):
    convert = lambda a, b, *xy: Transformer.from_crs(a, b, always_xy=True).transform(*xy)
    is_geographic = CRS(source).is_geographic
    # Ten times the error, since a degree of longitude is short at high latitudes.
    margin = 10 * meters / (111320 if is_geographic else 1)
    west, south, east, north = CRS(target).area_of_use.bounds
    width = east - west + (360 if east < west else 0)
    lon, lat = west + width * random.random(500), south + (north - south) * random.random(500)
    x, y = convert(4326, source, lon, lat)
    if source == 32660:
        x, y = x[abs(lon) > 150], y[abs(lon) > 150]
    along = random.random(200)
    for offset in (-margin, margin):
        for side in (xmin, xmax):
            x, y = np.append(x, np.full(200, side + offset)), np.append(y, ymin + along * (ymax - ymin))
        for side in (ymin, ymax):
            x, y = np.append(x, xmin + along * (xmax - xmin)), np.append(y, np.full(200, side + offset))
    period = 360 if is_geographic else 40075016.68557849 if source == 3857 else 1e12
    is_inside = ((x - xmin) % period <= xmax - xmin) & (y >= ymin) & (y <= ymax)
    lon, lat = convert(source, 4326, x, y)
    keep = ((lon - west) % 360 <= width) & (lat >= south) & (lat <= north)
    points = np.transpose(convert(source, target, x[keep], y[keep]))
    results.append(list(zip(points.tolist(), is_inside[keep].tolist())))
print(json.dumps(results))
`

let samples
beforeAll(() => {
  const bin = installPythonEnvironment('interop-geo', new URL('python/geo-requirements.txt', import.meta.url))
  const options = { input: JSON.stringify(CASES), env: { ...process.env, PROJ_NETWORK: 'OFF' }, maxBuffer: 2 ** 28 }
  samples = JSON.parse(execFileSync(join(bin, 'python'), ['-c', SAMPLE_POINTS], options))
})

test.each(CASES.map((row, index) => [...row, index]))(
  'a transformed window holds the points that pyproj puts in it: %s',
  (_name, source, [xmin, ymin, xmax, ymax], target, _meters, index) => {
    const parts = transformParts([bboxToPart({ xmin, ymin, xmax, ymax })], `EPSG:${source}`, `EPSG:${target}`, false)
    const shape = new ExactShape(parts)
    const wrong = samples[index].filter(
      ([point, isInside]) => shape.intersects({ type: POINT, paths: [point] }) !== isInside,
    )
    expect(wrong.slice(0, 3)).toEqual([])
    expect(new Set(samples[index].map(([, isInside]) => isInside)).size).toBe(2)
  },
)
