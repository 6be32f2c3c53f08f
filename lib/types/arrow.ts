// These three modules load in a twentieth of the time of the whole package.
import { TimeUnit as ArrowTimeUnit } from 'apache-arrow/enum'
import { Field as ArrowField, Schema } from 'apache-arrow/schema'
import * as arrow from 'apache-arrow/type'
import { createUnsupportedTypeError } from './glue-printer.js'
import type { Field, StructType, TimeUnit, Type } from './type.js'

/** GeoArrow's extension metadata. An absent or null `crs` is unknown. */
export interface GeoArrowMetadata {
  crs?: string | Record<string, unknown> | null
  edges?: string
}

/** Returns the CRS and edges that the table records for the geometry `field`. */
export type DescribeGeometry = (field: Field) => GeoArrowMetadata | undefined

const UNITS: Record<TimeUnit, ArrowTimeUnit> = {
  ms: ArrowTimeUnit.MILLISECOND,
  us: ArrowTimeUnit.MICROSECOND,
  ns: ArrowTimeUnit.NANOSECOND,
}
const SIGNED = { 8: arrow.Int8, 16: arrow.Int16, 32: arrow.Int32, 64: arrow.Int64 }
const UNSIGNED = { 8: arrow.Uint8, 16: arrow.Uint16, 32: arrow.Uint32, 64: arrow.Uint64 }
const FLOATS = { 16: arrow.Float16, 32: arrow.Float32, 64: arrow.Float64 }
/** GeoArrow has no extension for GeoJSON. Its `geoarrow.wkb` admits EWKB. */
const EXTENSIONS = { wkb: 'geoarrow.wkb', ewkb: 'geoarrow.wkb', wkt: 'geoarrow.wkt', geojson: 'arrow.json' }

export function toArrowSchema(schema: StructType, describeGeometry?: DescribeGeometry): Schema {
  return new Schema(schema.fields.map((field) => toArrowField(field, describeGeometry)))
}

/** Converts `field` to Arrow. Geometry becomes a `geoarrow.wkb` or `geoarrow.wkt` extension field. */
export function toArrowField(field: Field, describeGeometry?: DescribeGeometry, parents: string[] = []): ArrowField {
  const type = toArrowType(field.type, describeGeometry, [...parents, field.name])
  return new ArrowField(field.name, type, !field.required, buildExtensionMetadata(field, describeGeometry))
}

export function toArrowType(type: Type, describeGeometry?: DescribeGeometry, path: string[] = []): arrow.DataType {
  const convertChild = (field: Field): ArrowField => toArrowField(field, describeGeometry, path)
  switch (type.kind) {
    case 'boolean':
      return new arrow.Bool()
    case 'int':
      return new (type.signed ? SIGNED : UNSIGNED)[type.bits]()
    case 'float':
      return new FLOATS[type.bits]()
    case 'decimal':
      return new arrow.Decimal(type.scale, type.precision, type.precision > 38 ? 256 : 128)
    case 'string':
      return new arrow.Utf8()
    case 'binary':
    case 'geometry':
    case 'geography':
      return new arrow.Binary()
    case 'fixed':
      return new arrow.FixedSizeBinary(type.length)
    case 'uuid':
      return new arrow.FixedSizeBinary(16)
    case 'date':
      return new arrow.DateDay()
    case 'time':
      return new arrow.Time(UNITS[type.unit], type.unit === 'ms' ? 32 : 64)
    case 'timestamp':
      return new arrow.Timestamp(UNITS[type.unit], type.utc ? 'UTC' : null)
    case 'null':
      return new arrow.Null()
    case 'struct':
      return new arrow.Struct(type.fields.map(convertChild))
    case 'list':
      return new arrow.List(convertChild(type.element))
    case 'map': {
      const entry = new arrow.Struct([convertChild({ ...type.key, required: true }), convertChild(type.value)])
      return new arrow.Map_(new ArrowField('entries', entry, false))
    }
    case 'union': {
      const members = type.members.map((member, index) =>
        convertChild({ name: `${index}`, type: member, required: false }),
      )
      return new arrow.DenseUnion([...members.keys()], members)
    }
    case 'other':
      throw createUnsupportedTypeError('Arrow', type, path)
  }
}

function buildExtensionMetadata(field: Field, describeGeometry?: DescribeGeometry): Map<string, string> {
  const { type } = field
  const isNative = type.kind === 'geometry' || type.kind === 'geography'
  const name =
    type.kind === 'uuid' ? 'arrow.uuid' : isNative ? EXTENSIONS.wkb : field.geometry && EXTENSIONS[field.geometry]
  if (!name) return new Map()
  const typeMetadata = isNative ? { crs: type.crs ?? 'OGC:CRS84' } : {}
  const geographyMetadata = type.kind === 'geography' ? { edges: type.algorithm?.toLowerCase() ?? 'spherical' } : {}
  const { crs, edges }: GeoArrowMetadata = { ...typeMetadata, ...geographyMetadata, ...describeGeometry?.(field) }
  const metadata = { crs: crs ?? undefined, edges: edges === 'planar' ? undefined : edges }
  return new Map([
    ['ARROW:extension:name', name],
    ['ARROW:extension:metadata', name.startsWith('geoarrow.') ? JSON.stringify(metadata) : ''],
  ])
}

/** Returns `type` in Arrow's notation, with the extension names that Arrow's `toString` omits. */
export function printArrowType(type: Type): string {
  const printField = ({ type, metadata }: ArrowField): string => {
    const printNamedField = (child: ArrowField): string => `${child.name}: ${printField(child)}`
    if (arrow.DataType.isStruct(type)) return `Struct<{${type.children.map(printNamedField).join(', ')}}>`
    if (arrow.DataType.isList(type)) return `List<${printField(type.valueField)}>`
    if (arrow.DataType.isMap(type)) return `Map<${type.childType.children.map(printField).join(', ')}>`
    if (arrow.DataType.isUnion(type)) return `DenseUnion<${type.children.map(printField).join(' | ')}>`
    if (arrow.DataType.isDecimal(type)) return `Decimal${type.bitWidth}<${type.precision}, ${type.scale}>`
    const extension = metadata.get('ARROW:extension:name')
    return extension ? `${extension}<${type}>` : String(type)
  }
  return printField(toArrowField({ name: 'value', type, required: false }))
}
