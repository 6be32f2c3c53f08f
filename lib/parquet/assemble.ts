import type { Scalar, StructType } from '../types/type.js'
import type { Column, Values } from './column.js'
import { buildNesting, LeafCursor, type Nesting, skipAbsent } from './nesting.js'
import { decodeScalars } from './scalars.js'
import { buildLeaves, type Leaf } from './schema.js'

/** A struct is an object, a list an array and a map a `Map`. */
export type Value<Primitive = Scalar> =
  Primitive | null | Value<Primitive>[] | Map<Value<Primitive>, Value<Primitive>> | { [name: string]: Value<Primitive> }

export type Row<Primitive = Scalar> = Record<string, Value<Primitive>>

/** Assembles `rowCount` nested rows from `columns`, one for each leaf of `buildLeaves(schema)`. */
export function assembleRows(schema: StructType, columns: Column[], rowCount: number): Row[] {
  return assembleRowsAs(schema, columns, rowCount, decodeScalars)
}

/** Assembles rows like `assembleRows`, using `decode` for the values of each leaf. */
export function assembleRowsAs<Primitive>(
  schema: StructType,
  columns: Column[],
  rowCount: number,
  decode: (values: Values, leaf: Leaf) => Primitive[],
): Row<Primitive>[] {
  const cursors = columns.map((column) => new LeafCursor(column))
  const values = buildLeaves(schema).map((leaf, index) => decode(columns[index].values, leaf))
  const readRow = createStructReader(buildNesting(schema), cursors, values)
  const result: Row<Primitive>[] = []
  for (let row = 0; row < rowCount; row++) result.push(readRow())
  return result
}

function createStructReader<P>({ children }: Nesting, cursors: LeafCursor[], values: P[][]): () => Row<P> {
  const names = children.map(({ field }) => field.name)
  const readers = children.map((child) => createFieldReader(child, cursors, values))
  // Copying a template keeps every row in one hidden class, and makes even `__proto__` an ordinary key.
  const template: Row<P> = Object.fromEntries(names.map((name) => [name, null]))
  return () => {
    const struct = { ...template }
    for (let index = 0; index < names.length; index++) struct[names[index]] = readers[index]()
    return struct
  }
}

function createFieldReader<P>(nesting: Nesting, cursors: LeafCursor[], values: P[][]): () => Value<P> {
  if (nesting.firstLeaf === nesting.endLeaf) return () => null
  const cursor = cursors[nesting.firstLeaf]
  const readPresent = createNonNullReader(nesting, cursors, values)
  return () => {
    if (cursor.peek() >= nesting.def) return readPresent()
    skipAbsent(cursors, nesting)
    return null
  }
}

function createNonNullReader<P>(nesting: Nesting, cursors: LeafCursor[], values: P[][]): () => Value<P> {
  const { kind } = nesting.field.type
  const cursor = cursors[nesting.firstLeaf]
  if (kind === 'struct') return createStructReader(nesting, cursors, values)
  if (kind !== 'list' && kind !== 'map') {
    const leafValues = values[nesting.firstLeaf]
    return () => {
      cursor.entry++
      return leafValues[cursor.value++]
    }
  }
  const [first, second] = nesting.children.map((child) => createFieldReader(child, cursors, values))
  const readItems = <Item>(readItem: () => Item): Item[] => {
    const items: Item[] = []
    if (cursor.peek() === nesting.def) skipAbsent(cursors, nesting)
    else {
      do items.push(readItem())
      while (cursor.repeats(nesting.rep))
    }
    return items
  }
  const readPair = (): [Value<P>, Value<P>] => [first(), second()]
  return kind === 'list' ? () => readItems(first) : () => new Map(readItems(readPair))
}
