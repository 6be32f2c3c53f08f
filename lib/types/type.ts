/** The type tree that Glue strings, Parquet footers and Iceberg schemas are parsed into. */
export type Type = PrimitiveType | StructType | ListType | MapType | UnionType

export type TimeUnit = 'ms' | 'us' | 'ns'

/** The decimal digits of a second that each unit resolves. */
export const FRACTION_DIGITS: Record<TimeUnit, number> = { ms: 3, us: 6, ns: 9 }

export type PrimitiveType =
  | { kind: 'boolean' | 'date' | 'binary' | 'uuid' | 'null' }
  | { kind: 'int'; bits: 8 | 16 | 32 | 64; signed: boolean }
  | { kind: 'float'; bits: 16 | 32 | 64 }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'string'; sized?: { as: 'char' | 'varchar'; length: number } }
  | { kind: 'fixed'; length: number }
  | { kind: 'time'; unit: TimeUnit }
  /** `int96` marks Parquet's legacy 12-byte storage, whose unit is `ns`. `isCast` marks a type that a user chose. */
  | { kind: 'timestamp'; unit: TimeUnit; utc: boolean; int96?: true; isCast?: true }
  /** Native Parquet and Iceberg v3 types holding ISO WKB. An absent `crs` means OGC:CRS84. */
  | { kind: 'geometry'; crs?: string }
  | { kind: 'geography'; crs?: string; algorithm?: string }
  /** A type that is known by name only, such as `variant` or `interval`. */
  | { kind: 'other'; name: string }

export interface StructType {
  kind: 'struct'
  fields: Field[]
  /** A Parquet group with the `VARIANT` annotation. */
  variant?: true
}

export interface ListType {
  kind: 'list'
  element: Field
  /** Glue's `set<...>`. */
  distinct?: true
}

export interface MapType {
  kind: 'map'
  key: Field
  value: Field
}

export interface UnionType {
  kind: 'union'
  members: Type[]
}

/** The values of the `havasu.geometry-encoding` tag. */
export const GEOMETRY_ENCODINGS = ['wkb', 'ewkb', 'wkt', 'geojson'] as const

export type GeometryEncoding = (typeof GEOMETRY_ENCODINGS)[number]
export type BinaryEncoding = Extract<GeometryEncoding, 'wkb' | 'ewkb'>

/** The values of the `geometry` option, where `none` declares that a column is not geometry. */
export const GEOMETRY_CHOICES = [...GEOMETRY_ENCODINGS, 'none'] as const

/** List and map children are always named `element`, `key` and `value`. */
export interface Field {
  name: string
  type: Type
  required: boolean
  id?: number
  doc?: string
  geometry?: GeometryEncoding
  /** Iceberg's `initial-default`, in its JSON form: the value of rows written before the field existed. */
  initialDefault?: unknown
  /** Set if `type` is the Parquet layout of an opaque field, such as a raster or a `variant`. */
  stored?: StoredGroup
}

/** A Parquet group exactly as a file stores it. Plain data, so a plan can store it. */
export interface StoredGroup {
  /** The schema elements of the group and its descendants, as JSON. The group's name, repetition and id are omitted. */
  elements: string
  /** In schema order. `path` starts below the group. */
  leaves: { path: string[]; physical: string; width: number }[]
}

/**
 * A primitive value: `number` for floats, ints up to 32 bits and dates (days); `bigint` for 64-bit ints, times and
 * timestamps (in the type's unit) and decimals (unscaled); `Uint8Array` for binary, fixed, uuid and native geometry.
 */
export type Scalar = boolean | number | bigint | string | Uint8Array

export function getChildFields(type: Type): Field[] {
  if (type.kind === 'struct') return type.fields
  if (type.kind === 'list') return [type.element]
  if (type.kind === 'map') return [type.key, type.value]
  return []
}

export interface FieldWithPath {
  field: Field
  /** The fields from the top level down to and including this one. */
  fieldPath: Field[]
}

/** Yields every field below `type`, parents before children, in schema order. */
export function* walkFields(type: Type, parents: Field[] = []): Generator<FieldWithPath> {
  for (const field of getChildFields(type)) {
    const fieldPath = [...parents, field]
    yield { field, fieldPath }
    yield* walkFields(field.type, fieldPath)
  }
}

export function formatFieldPath(fieldPath: Field[]): string {
  return fieldPath.map((field) => field.name).join('.')
}
