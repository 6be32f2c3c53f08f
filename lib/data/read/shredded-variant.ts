import { assembleRowsAs, type Row, type Value } from '../../parquet/assemble.js'
import type { Column, Values } from '../../parquet/column.js'
import { decodeScalars, encodeScalars } from '../../parquet/scalars.js'
import type { Leaf } from '../../parquet/schema.js'
import {
  decodeVariantNames,
  encodeVariantArray,
  encodeVariantObject,
  encodeVariantPrimitive,
  VARIANT_NULL,
} from '../../parquet/variant.js'
import { type Field, getChildFields, type PrimitiveType, type Scalar, type Type } from '../../types/type.js'
import { CastError } from '../convert/casts.js'

/** The name of the columns that hold the shredded part of a variant. */
export const TYPED_VALUE = 'typed_value'

/** A variant column of a file, part of whose values is stored in typed columns. */
export interface ShreddedVariant {
  /** The leaf of its metadata, which has a value wherever the variant is not null. */
  metadata: Leaf
  /** All its leaves. */
  leaves: Leaf[]
}

const hasTypedValue = (type: Type): boolean => getChildFields(type).some(({ name }) => name === TYPED_VALUE)

/** Returns whether `type` is a variant whose typed columns can be merged into its `value`. */
export function isShreddedVariant(type: Type): boolean {
  const names = getChildFields(type).map(({ name }) => name)
  return 'variant' in type && ['metadata', 'value', TYPED_VALUE].every((name) => names.includes(name))
}

/** Returns the variant among a file's `leaves` whose `value` is `source`, if `target` must hold its whole values. */
export function findShreddedVariant(leaves: Leaf[], source: Leaf, target: Leaf): ShreddedVariant | undefined {
  const [parent, field] = source.fieldPath.slice(-2)
  if (field?.name !== 'value' || !isShreddedVariant(parent.type)) return undefined
  if (hasTypedValue(target.fieldPath[target.fieldPath.length - 2].type)) return undefined
  const variantLeaves = leaves.filter(({ fieldPath }) => fieldPath.includes(parent))
  const metadata = variantLeaves.find(({ fieldPath }) => fieldPath[source.fieldPath.length - 1].name === 'metadata')
  return { metadata: metadata as Leaf, leaves: variantLeaves }
}

/** Returns the encoded value of `group`, a `value` and `typed_value` of `type`, or undefined if it is missing. */
function encodeGroup(group: Row | null, type: Type, getNames: () => Buffer[]): Uint8Array | undefined {
  const residual = (group?.value ?? undefined) as Uint8Array | undefined
  const typed = group?.[TYPED_VALUE] ?? null
  if (typed === null) return residual
  const typedType = (getChildFields(type).find(({ name }) => name === TYPED_VALUE) as Field).type
  if (typedType.kind === 'struct') {
    const members = typedType.fields.flatMap(({ name, type }): [string, Uint8Array][] => {
      const value = encodeGroup((typed as Row)[name] as Row | null, type, getNames)
      return value ? [[name, value]] : []
    })
    return encodeVariantObject(members, residual, getNames())
  }
  if (residual) throw new RangeError(`it has both a value and a ${TYPED_VALUE}`)
  if (typedType.kind !== 'list') return encodeVariantPrimitive(typed as Scalar, typedType as PrimitiveType)
  return encodeVariantArray(
    (typed as Row[]).map((element) => encodeGroup(element, typedType.element.type, getNames) ?? VARIANT_NULL),
  )
}

/** Returns the first field of `fieldPath` with only the descendants on it. A map becomes a list, which has its levels. */
function pruneField([field, ...descendants]: Field[]): Field {
  if (descendants.length === 0) return field
  const child = pruneField(descendants)
  return {
    ...field,
    type: field.type.kind === 'struct' ? { kind: 'struct', fields: [child] } : { kind: 'list', element: child },
  }
}

/** Returns the values at the end of `fieldPath` in `value`, a value of its first field, without nulls. */
function collectValues(value: Value, [field, ...descendants]: Field[]): Value[] {
  if (value === null) return []
  if (descendants.length === 0) return [value]
  const children = field.type.kind === 'struct' ? [(value as Row)[descendants[0].name]] : (value as Value[])
  return children.flatMap((child) => collectValues(child, descendants))
}

/**
 * Returns the whole encoded value of each variant that is not null. `columns` has one column for each of
 * its leaves. Throws `CastError` for a value that contradicts the shredding specification.
 */
export function unshredVariant({ metadata, leaves }: ShreddedVariant, columns: Column[]): Values {
  const fieldPath = metadata.fieldPath.slice(0, -1)
  const rows = assembleRowsAs(
    { kind: 'struct', fields: [pruneField(fieldPath)] },
    columns,
    columns[0].rowCount,
    (values, { index }) => decodeScalars(values, leaves[index]),
  )
  const variants = rows.flatMap((row) => collectValues(row[fieldPath[0].name], fieldPath)) as Row[]
  const encoded = variants.map((variant, index) => {
    let names: Buffer[] | undefined
    const getNames = (): Buffer[] => (names ??= decodeVariantNames(variant.metadata as Uint8Array))
    try {
      return encodeGroup(variant, fieldPath[fieldPath.length - 1].type, getNames) ?? VARIANT_NULL
    } catch (error) {
      if (!(error instanceof RangeError)) throw error
      const problem = `is not a valid variant: ${error.message}`
      throw Object.assign(new CastError({ code: 'INVALID_VALUE', problem }), { index })
    }
  })
  return encodeScalars(encoded, metadata)
}
