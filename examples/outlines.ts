import { createRequire } from 'node:module'
import type { MultiPolygon, Polygon } from 'geojson'
import { feature } from 'topojson-client'
import type { GeometryCollection, Topology } from 'topojson-specification'

export interface Outline {
  id: string
  name: string
  shape: Polygon | MultiPolygon
  firstVertex: number[]
}

/** Reads the named outlines of a TopoJSON file in an npm package. */
export function readOutlines(file: string, layer: string): Outline[] {
  const topology: Topology = createRequire(import.meta.url)(file)
  const { features } = feature(topology, topology.objects[layer] as GeometryCollection<{ name: string }>)
  return features.map(({ id, properties, geometry }) => {
    const shape = geometry as Outline['shape']
    const [firstVertex] = shape.type === 'Polygon' ? shape.coordinates[0] : shape.coordinates[0][0]
    return { id: id as string, name: properties.name, shape, firstVertex }
  })
}
