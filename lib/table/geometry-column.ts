import type { Crs } from '../geometry/crs.js'
import type { Orientation } from '../geometry/geography.js'
import type { GeometryEncoding } from '../types/type.js'

export type { Crs }

/** A geometry column of a table: tagged, or of a native v3 type. Plain JSON, so plans can store it. */
export interface GeometryColumn {
  fieldId: number
  /** The dotted path in the current schema. */
  name: string
  /** Native columns hold `wkb`. */
  encoding: GeometryEncoding
  native: boolean
  crs: Crs
  /** `planar`, or an edge interpolation algorithm such as `spherical`. */
  edges: string
  orientation?: Orientation
  /** Field ids of the bbox columns, once the table has them. */
  bbox?: { xmin: number; ymin: number; xmax: number; ymax: number }
}

/** Returns the field ids of the bbox columns of `columns`. */
export function listBboxFieldIds(columns: GeometryColumn[]): Set<number | undefined> {
  return new Set(columns.flatMap(({ bbox }) => Object.values(bbox ?? {})))
}
