// What a Glue definition says about geometry, before any file is read.
import type { GlueTable } from '../catalog/glue-api.js'
import { findPairsByName } from '../detect/point-pairs.js'
import type { PipelineSettings } from './contract/settings.js'

const SCALAR_TYPE = /^\s*(boolean|(tiny|small|big)?int|integer|long|float|double|decimal(\(.*\))?|date|timestamp)\s*$/i
const GEOMETRY_NAME = /geom|geog|geojson|wk[bt]|^shape$/i

/** Returns false if every column of `table` is a number, boolean or time, and no setting makes geometry of those. */
export function canHoldGeometry(settings: PipelineSettings, name: string, table: GlueTable): boolean {
  const columns = table.StorageDescriptor?.Columns ?? []
  const { geometry, points } = settings.tables[name] ?? {}
  return Boolean(geometry || points) || columns.length === 0 || columns.some(({ Type = '' }) => !SCALAR_TYPE.test(Type))
}

/** Returns the first two columns of `table` whose names suggest longitude and latitude. */
export function findPointColumns(table: GlueTable): string[] | undefined {
  return findPairsByName((table.StorageDescriptor?.Columns ?? []).map(({ Name = '' }) => [Name]))[0]?.flat()
}

/** Returns whether a column of `table` has a name and a type that suggest geometry. */
export function hasGeometryName(table: GlueTable | undefined): boolean {
  const columns = table?.StorageDescriptor?.Columns ?? []
  return columns.some(({ Name = '', Type = '' }) => GEOMETRY_NAME.test(Name) && !SCALAR_TYPE.test(Type))
}
