import type { MappedField } from '../../iceberg/name-mapping.js'
import type { Column } from '../../parquet/column.js'
import type { ParquetFile } from '../../parquet/file.js'
import type { Leaf } from '../../parquet/schema.js'
import type { Field } from '../../types/type.js'
import type { FieldMatching } from '../read/field-matching.js'
import { ConvertedColumn, type Origin, type SourceColumn } from './converted-column.js'
import { convertGeoArrow, convertPoints, type GeoArrowLayout } from './coordinates.js'
import { addFlatGeometry, convertGeometryValues, type GeometryRule, keepGeoJsonMembers } from './geometry-values.js'

/** How a column of the table is computed from columns of a source file. Plain JSON, so plans can store it. */
export type Conversion = { fieldId: number } & ConversionRule

export type ConversionRule = {
  /** The source columns: longitude and latitude for `points`, and otherwise one. Names match in any case. */
  sources: string[][]
  /** Replaces the names if the source is an Iceberg table, whose columns may have been renamed. */
  sourceFieldIds?: number[]
} & (GeometryRule | { kind: 'geojson-members' } | { kind: 'points' } | ({ kind: 'geoarrow' } & GeoArrowLayout))

/**
 * Returns the leaves that a conversion reads, or none if the file lacks a source column, which makes the target null.
 */
export function findConversionSources(
  { sources, sourceFieldIds }: Conversion,
  { leaves }: Pick<ParquetFile, 'leaves'>,
  matching: FieldMatching = {},
): Leaf[] {
  const sourceLeaves = sources.map((path, index) => {
    if (sourceFieldIds) {
      return leaves.filter(
        ({ fieldPath }) => resolveFieldId(fieldPath, path.length, matching) === sourceFieldIds[index],
      )
    }
    const findLeaves = (normalizeName: (name?: string) => unknown): Leaf[] =>
      leaves.filter(({ fieldPath }) =>
        path.every((name, depth) => normalizeName(fieldPath[depth]?.name) === normalizeName(name)),
      )
    const exact = findLeaves((name) => name)
    return exact.length > 0 ? exact : findLeaves((name) => name?.toLowerCase())
  })
  return sourceLeaves.every((pathLeaves) => pathLeaves.some(({ type }) => type.kind !== 'null'))
    ? sourceLeaves.flat()
    : []
}

/** Returns the table's field id for the field at `depth`, counted from 1, of a file's `fieldPath`. */
function resolveFieldId(fieldPath: Field[], depth: number, { nameMapping, byName }: FieldMatching): number | undefined {
  if (!byName && fieldPath[0].id !== undefined) return fieldPath[depth - 1]?.id
  let mapped: MappedField | undefined = { names: [], fields: nameMapping }
  for (let index = 0; index < depth; index++)
    mapped = mapped?.fields?.find(({ names }) => names.includes(fieldPath[index]?.name))
  return mapped?.['field-id']
}

/**
 * Computes rows of `target` from the same rows of `sources`, the leaves of `findConversionSources`. Rows that `keep`
 * marks as deleted are skipped. Throws, naming the row, for a value that `target` cannot represent.
 */
export function convertColumn(
  conversion: Conversion,
  sources: SourceColumn[],
  target: Leaf,
  origin: Origin,
  keep?: Uint8Array,
): Column {
  const output = new ConvertedColumn(sources[0], target, origin, keep)
  if (conversion.kind === 'geometry' && conversion.geoArrow && sources[0].leaf.type.kind === 'float') {
    const rule = { ...conversion.geoArrow, sources: conversion.sources }
    convertGeoArrow(rule, sources, output, (flat) => addFlatGeometry(flat, conversion, output))
  } else if (conversion.kind === 'geometry') convertGeometryValues(conversion, sources[0], output)
  else if (conversion.kind === 'geojson-members') keepGeoJsonMembers(sources[0], output)
  else if (conversion.kind === 'geoarrow') convertGeoArrow(conversion, sources, output)
  else convertPoints(sources, output)
  return output.finish()
}
