import { type Field, getChildFields, type StructType } from '../types/type.js'
import type { Column } from './column.js'
import { isRepeating } from './schema.js'

/** The leaf range and levels of a field in the standard three-level layout. */
export interface Nesting {
  field: Field
  /** The definition level from which the field is not null. A list or map has items from one level higher. */
  def: number
  /** The repetition level of a list's or map's own items; for any other field, that of its parent. */
  rep: number
  /** The field's leaves are `firstLeaf` up to, not including, `endLeaf`. */
  firstLeaf: number
  endLeaf: number
  children: Nesting[]
}

/** Returns the nesting of a row, whose children are the top-level fields of `schema`. */
export function buildNesting(schema: StructType): Nesting {
  let leafCount = 0
  const visit = (field: Field, parentDef: number, parentRep: number): Nesting => {
    const repetitionCount = isRepeating(field) ? 1 : 0
    const def = parentDef + (field.required ? 0 : 1)
    const rep = parentRep + repetitionCount
    const firstLeaf = leafCount
    const children = getChildFields(field.type).map((child) => visit(child, def + repetitionCount, rep))
    if (children.length === 0 && field.type.kind !== 'struct') leafCount++
    return { field, def, rep, firstLeaf, endLeaf: leafCount, children }
  }
  return visit({ name: '', type: schema, required: true }, 0, 0)
}

export function listNestingLeaves(nesting: Nesting): Nesting[] {
  if (nesting.children.length > 0) return nesting.children.flatMap(listNestingLeaves)
  return nesting.endLeaf > nesting.firstLeaf ? [nesting] : []
}

export function getDefinitionLevels({ def, entryCount }: Column): Uint8Array {
  return typeof def === 'number' ? new Uint8Array(entryCount).fill(def) : def
}

/** Iterates over the level entries and values of one column. */
export class LeafCursor {
  entry = 0
  value = 0
  private readonly defs: Uint8Array
  private readonly reps: Uint8Array | undefined

  constructor(column: Column) {
    this.defs = getDefinitionLevels(column)
    this.reps = column.rep
  }

  /** Returns the definition level of the next entry. */
  peek(): number {
    return this.defs[this.entry]
  }

  /** Returns whether the next entry continues the list or map at repetition level `rep`. */
  repeats(rep: number): boolean {
    return this.reps !== undefined && this.entry < this.reps.length && this.reps[this.entry] === rep
  }
}

/** Skips a null or empty field, which has one entry in each of its leaves. */
export function skipAbsent(cursors: LeafCursor[], { firstLeaf, endLeaf }: Nesting): void {
  for (let leaf = firstLeaf; leaf < endLeaf; leaf++) cursors[leaf].entry++
}
