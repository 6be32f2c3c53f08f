import L from 'leaflet'
import { feature } from 'topojson-client'
import type { GeometryCollection, Topology } from 'topojson-specification'
import atlas from 'world-atlas/land-110m.json' with { type: 'json' }
import { WORLD } from '../layout.js'

/** Returns Natural Earth's coastlines as rings of latitude and longitude, split at the antimeridian. */
export function getLandRings(): L.LatLngTuple[][] {
  const topology = atlas as unknown as Topology
  const [land] = feature(topology, topology.objects.land as GeometryCollection).features
  const rings = (land.geometry as GeoJSON.MultiPolygon).coordinates.flat()
  const world = L.bounds([WORLD.xmin, WORLD.ymin], [WORLD.xmax, WORLD.ymax])
  // The atlas is made for a sphere: Antarctica has no flat outline, and other rings jump at the antimeridian.
  return rings
    .filter((ring) => ring[0][1] > -60)
    .flatMap((ring) => {
      const anchor = ring.map(([x]) => x).sort((a, b) => a - b)[ring.length >> 1]
      return [-360, 0, 360].map((shift) => {
        const points = ring.map(([x, y]) => L.point(x + shift - 360 * Math.round((x - anchor) / 360), y))
        return L.PolyUtil.clipPolygon(points, world).map(({ x, y }): L.LatLngTuple => [y, x])
      })
    })
    .filter((ring) => ring.length > 2)
}
