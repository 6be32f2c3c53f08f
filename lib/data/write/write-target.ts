import type { TableMetadata } from '../../iceberg/metadata.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { getTableSettings } from '../../table/properties.js'
import { walkFields } from '../../types/type.js'
import type { WriteTarget } from './row-group-encoder.js'
import { parseWriteProperties } from './write-properties.js'

/** Returns the schema and settings of new data files for the table that `metadata` describes. */
export function buildWriteTarget(metadata: TableMetadata): WriteTarget {
  const geometry = getGeometryColumns(metadata)
  return {
    ...parseWriteProperties(metadata),
    schema: getCurrentSchema(metadata),
    geometry,
    primaryFieldId: geometry[0]?.fieldId,
    crsDefinitions: listCrsDefinitions(metadata),
    geoparquet: getTableSettings(metadata).geoparquet,
  }
}

/** In an Iceberg type, `projjson:<key>` names a table property. In a Parquet type it must name a footer key. */
function listCrsDefinitions(metadata: TableMetadata): [string, string][] {
  return [...walkFields(getCurrentSchema(metadata))].flatMap(({ field: { type } }) => {
    const key = 'crs' in type ? /^projjson:(.+)$/.exec(type.crs ?? '')?.[1] : undefined
    return key && Object.hasOwn(metadata.properties, key) ? [[key, metadata.properties[key]]] : []
  })
}
