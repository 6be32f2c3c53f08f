import type { Scalar, StructType } from '../types/type.js'
import type { Row, Value } from './assemble.js'
import type { Column } from './column.js'
import { buildNesting, type Nesting } from './nesting.js'
import { encodeScalars } from './scalars.js'
import { buildLeaves } from './schema.js'

interface LeafBuilder {
  reps: number[]
  defs: number[]
  scalars: Scalar[]
}

/** Splits `rows`, which must conform to `schema`, into one column for each leaf of `buildLeaves(schema)`. */
export function shredRows(schema: StructType, rows: Row[]): Column[] {
  const leaves = buildLeaves(schema)
  const builders = leaves.map((): LeafBuilder => ({ reps: [], defs: [], scalars: [] }))

  const addAbsent = ({ firstLeaf, endLeaf }: Nesting, rep: number, def: number): void => {
    for (let leaf = firstLeaf; leaf < endLeaf; leaf++) {
      builders[leaf].reps.push(rep)
      builders[leaf].defs.push(def)
    }
  }

  const addValue = (nesting: Nesting, value: Value | undefined, rep: number): void => {
    const { field, children } = nesting
    if (value === null || value === undefined) {
      if (field.required) throw new TypeError(`The required field ${field.name} is null`)
      addAbsent(nesting, rep, nesting.def - 1)
    } else if (field.type.kind === 'struct') {
      const struct = value as Row
      for (const child of children) addValue(child, struct[child.field.name], rep)
    } else if (children.length > 0) {
      const [first, second] = children
      let itemCount = 0
      for (const item of value as Iterable<Value>) {
        const itemRep = itemCount++ === 0 ? rep : nesting.rep
        addValue(first, second ? (item as Value[])[0] : item, itemRep)
        if (second) addValue(second, (item as Value[])[1], itemRep)
      }
      if (itemCount === 0) addAbsent(nesting, rep, nesting.def)
    } else {
      const builder = builders[nesting.firstLeaf]
      builder.reps.push(rep)
      builder.defs.push(nesting.def)
      builder.scalars.push(value as Scalar)
    }
  }

  const root = buildNesting(schema)
  for (const row of rows) addValue(root, row, 0)
  return builders.map(({ reps, defs, scalars }, index) => ({
    rowCount: rows.length,
    entryCount: defs.length,
    rep: leaves[index].maxRep > 0 ? new Uint8Array(reps) : undefined,
    def: scalars.length === defs.length ? leaves[index].maxDef : new Uint8Array(defs),
    values: encodeScalars(scalars, leaves[index]),
  }))
}
