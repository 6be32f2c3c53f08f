import type { TableMetadata } from '../../iceberg/metadata.js'
import { getNameMapping } from '../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { buildLeaves, getLeafField, type Leaf } from '../../parquet/schema.js'
import { isOpaque, omitFields } from '../../types/opaque.js'
import type { Field, StructType } from '../../types/type.js'
import type { Conversion } from '../convert/conversions.js'
import type { FieldMatching } from './field-matching.js'

/** The schema in which rows are read. It is stored in rewrite plans, so its keys are fixed. */
export interface ReadTarget extends FieldMatching {
  /** Every field has an id. */
  schema: StructType
  conversions?: Conversion[]
  /** The losses that the user has accepted by name. */
  losses?: string[]
}

const leafCache = new WeakMap<StructType, Map<number, Leaf>>()

/** Returns the leaves of `schema` by field id. An opaque field has none until `splitByLayout` gives it a layout. */
export function indexLeavesById(schema: StructType): Map<number, Leaf> {
  const leaves =
    leafCache.get(schema) ??
    new Map(buildLeaves(omitFields(schema, isOpaque)).map((leaf) => [getLeafField(leaf).id as number, leaf]))
  leafCache.set(schema, leaves)
  return leaves
}

/** Returns the leaves of each top-level field of `schema`, without those of opaque fields. */
export function groupLeavesByField(schema: StructType): Map<Field, Leaf[]> {
  const leavesById = new Map(schema.fields.map(({ id }): [number | undefined, Leaf[]] => [id, []]))
  for (const leaf of indexLeavesById(schema).values()) leavesById.get(leaf.fieldPath[0].id)?.push(leaf)
  return new Map(schema.fields.map((field) => [field, leavesById.get(field.id) as Leaf[]]))
}

/** Returns the target that reads rows in the current schema of `metadata`. */
export function getReadTarget(metadata: TableMetadata): ReadTarget {
  return { schema: getCurrentSchema(metadata), nameMapping: getNameMapping(metadata) }
}
