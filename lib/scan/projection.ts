import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { indexLeavesById } from '../data/read/read-target.js'
import { EQUAL } from '../expressions/bound-tree.js'
import { createComparator, createIndexTest } from '../expressions/compare.js'
import type { Column, Values } from '../parquet/column.js'
import { buildNesting, listNestingLeaves, type Nesting } from '../parquet/nesting.js'
import { decodeScalars, encodeScalars } from '../parquet/scalars.js'
import type { Leaf } from '../parquet/schema.js'
import { formatScalar } from '../types/format-scalar.js'
import type { Field, StructType } from '../types/type.js'
import { type PathStep, resolvePath } from './column-path.js'
import { findMapKey, takeMapItems } from './map-lookup.js'

/** The selected columns, and the function that computes their leaves from those of the table. */
export interface Projection {
  schema: StructType
  /** The table's leaves that have to be read. */
  fieldIds: number[]
  apply(columns: Map<number, Column>): Column[]
}

interface Selection {
  field: Field
  leaves: Nesting[]
  /** The map lookups in the path, outermost first. */
  lookups: Required<PathStep>[]
  /** Maps each definition level of the table to that of the result. Undefined for the identity. */
  levels: Uint8Array | undefined
}

const getFieldId = ({ field }: Nesting): number => field.id as number

export function createProjection(schema: StructType, paths: string[]): Projection {
  if (paths.length === 0)
    throw new RejectedError('INVALID_OPTION', buildMessage`${referToOption('columns')} is empty.`, {
      fix: 'Name at least one column, or omit the option to select all columns.',
    })
  const root = buildNesting(schema)
  const tableLeaves = indexLeavesById(schema)
  const selections = [...new Set(paths)].map((path) => buildSelection(path, resolvePath(root, path)))
  return {
    schema: { kind: 'struct', fields: selections.map(({ field }) => field) },
    fieldIds: [...new Set(selections.flatMap(listSourceLeaves).map(getFieldId))],
    apply: (columns) => selections.flatMap((selection) => extractColumns(selection, tableLeaves, columns)),
  }
}

/**
 * Returns the field at `steps`, and a reader of its first leaf, whose levels show where the field is null. That leaf is
 * the last of `fieldIds`.
 */
export function projectFirstLeaf(
  schema: StructType,
  name: string,
  steps: PathStep[],
): { field: Field; fieldIds: number[]; read(columns: Map<number, Column>): Column } {
  const selection = buildSelection(name, steps)
  selection.leaves.length = 1
  return {
    field: selection.field,
    fieldIds: listSourceLeaves(selection).map(getFieldId),
    read: (columns) => extractColumns(selection, indexLeavesById(schema), columns)[0],
  }
}

/** Returns a test of whether the map key at an index of `keys` is written as `key`. */
function createKeyTest(keys: Values, leaf: Leaf, key: string): (index: number) => boolean {
  if (leaf.type.kind !== 'string') {
    const scalars = decodeScalars(keys, leaf)
    return (index) => formatScalar(scalars[index], leaf.type) === key
  }
  return createIndexTest(keys, (values) => {
    const compare = createComparator(leaf, values, encodeScalars([key], leaf))
    return (index) => compare(index, 0) === EQUAL
  })
}

function listSourceLeaves({ leaves, lookups }: Selection): Nesting[] {
  return [...lookups.map(({ nesting }) => nesting.children[0]), ...leaves]
}

/**
 * Builds the selection for `steps`. The structs and maps between two lists collapse into one field, which is null
 * wherever any of them is.
 */
function buildSelection(name: string, steps: PathStep[]): Selection {
  const target = steps[steps.length - 1].nesting
  const kept = steps
    .map(({ nesting }) => nesting)
    .filter((nesting) => nesting === target || nesting.field.type.kind === 'list')
  const levels: number[] = []
  let level = 0
  const fields = kept.map(({ field, def }, index): Field => {
    const required = def === levels.length
    while (levels.length < def) levels.push(level)
    if (!required) level++
    levels.push(level++)
    return { ...field, name: index === 0 ? name : 'element', required }
  })
  const leaves = listNestingLeaves(target)
  for (const { def } of leaves) while (levels.length <= def) levels.push(level++)
  return {
    field: fields.reduceRight((element, list) => ({ ...list, type: { kind: 'list', element } })),
    leaves,
    lookups: steps.filter((step): step is Required<PathStep> => step.key !== undefined),
    levels: levels.every((to, from) => to === from) ? undefined : Uint8Array.from(levels),
  }
}

function extractColumns(selection: Selection, tableLeaves: Map<number, Leaf>, source: Map<number, Column>): Column[] {
  let remaining = listSourceLeaves(selection).map((leaf) => ({ leaf, column: source.get(getFieldId(leaf)) as Column }))
  for (const [depth, { nesting, key }] of selection.lookups.entries()) {
    const [keys, ...valueLeaves] = remaining
    const map = { def: nesting.def, rep: nesting.rep - depth }
    const isMatch = createKeyTest(keys.column.values, tableLeaves.get(getFieldId(keys.leaf)) as Leaf, key)
    const keyEntries = findMapKey(keys.column, keys.leaf.def, map, isMatch)
    remaining = valueLeaves.map(({ leaf, column }) => ({
      leaf,
      column: takeMapItems(column, leaf.def, map, keyEntries),
    }))
  }
  const { levels } = selection
  return remaining.map(({ column }) => {
    if (!levels) return column
    const { def } = column
    return { ...column, def: typeof def === 'number' ? levels[def] : def.map((level) => levels[level]) }
  })
}
