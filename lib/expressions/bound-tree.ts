import type { BoundingBox } from '../geometry/bounding-box.js'
import type { FlatGeometry } from '../geometry/flat-geometry.js'
import type { Part } from '../geometry/predicates/parts.js'
import type { Column, DirectValues } from '../parquet/column.js'
import type { StoredType } from '../parquet/scalars.js'
import type { Leaf } from '../parquet/schema.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import type { Scalar, Type } from '../types/type.js'
import type { Like, SpatialRelation } from './tree.js'

/** The ways in which a value can relate to an operand. They are bits, so that `<=` is `LESS | EQUAL`. */
export const [LESS, EQUAL, GREATER] = [1, 2, 4]
export const ANY_ORDERING = LESS | EQUAL | GREATER

/** What a name in a filter refers to: a column, a nested field, a map's value or a partition field. */
export interface Term {
  name: string
  /** The fields and map keys that lead to the term or, for a partition field, to its source column. */
  path: ({ field: string } | { key: string })[]
  type: Type
  /** How the values that `read` returns are stored. For a struct, list or map, those of its first leaf. */
  storedType: StoredType
  /** The definition level from which the term is not null. */
  definedLevel: number
  /** The table's leaves that `read` needs. */
  fieldIds: number[]
  /** The leaf whose statistics describe the term, and the transform from its values. Absent inside a map or list. */
  source?: { fieldId: number; leaf: Leaf; transform: string }
  read(columns: Map<number, Column>): Column
}

/** A test of geometries, which their bounding boxes decide where they can. */
export interface QueryWindow {
  /** Returns false if nothing within `bbox` can pass the test. `bbox` may wrap around the antimeridian. */
  mayIntersect(bbox: BoundingBox): boolean
  /** Returns true only if everything within `bbox` passes the test. */
  covers(bbox: BoundingBox): boolean
  /** Loads the exact test. It is loaded on demand, since bounding boxes decide most rows. */
  loadExactTest(): Promise<(geometry: FlatGeometry) => boolean>
}

/** Holds for a value that relates to `operand` in one of `orderings`. `stored` is `operand` in the term's layout. */
export interface RangePredicate {
  kind: 'range'
  term: Term
  orderings: number
  operand: Scalar
  stored: DirectValues
}

/** Holds for a value among `members`, which are sorted. `stored` is `members` in the term's layout. */
export interface SetPredicate {
  kind: 'set'
  term: Term
  isNegated: boolean
  members: Scalar[]
  stored: DirectValues
}

/** Holds for the text that `matches` accepts. Bounds decide it only if they are equal. */
export interface TextPredicate {
  kind: 'text'
  term: Term
  isNegated: boolean
  /** What `matches` tests: a pattern, a blank geometry, or how the text's numeric value relates to `number`. */
  definition: Like | { kind: 'blank' } | { kind: 'number'; orderings: number; number: string }
  /** Returns undefined for text that it cannot test. Such a value is an error in a row that is otherwise selected. */
  matches(text: string): boolean | undefined
  /** Present if `matches` can return undefined. */
  createError?(text: string): Error
}

export interface NullPredicate {
  kind: 'null'
  term: Term
  isNegated: boolean
}

/** Holds for a row whose two values, which have one type, relate in one of `orderings`. */
export interface PairPredicate {
  kind: 'pair'
  terms: [Term, Term]
  orderings: number
}

/** How a column relates to `parts`, which are in its CRS. */
export type SpatialDefinition =
  | { relation: SpatialRelation['relation']; parts: Part[] }
  | { relation: 'dwithin'; parts: Part[]; distance: number; isGeodesic: boolean }

/** Holds for a valid geometry that passes `window`. A blank or invalid value counts as null. */
export interface SpatialPredicate {
  kind: 'spatial'
  column: GeometryColumn
  leaf: Leaf
  window: QueryWindow
  /** What `window` tests. Absent for the window of a query, which is not part of its filter's text. */
  definition?: SpatialDefinition
  isNegated: boolean
}

export type ValuePredicate = RangePredicate | SetPredicate | TextPredicate | NullPredicate
export type BoundPredicate = ValuePredicate | PairPredicate | SpatialPredicate

/**
 * A filter on the columns of one schema. Negation is pushed down into the predicates, and all but `NullPredicate` fail
 * for null, negated or not. SQL's three truth values thereby reduce to two: a row is selected or it is not.
 */
export type Filter = boolean | BoundPredicate | { kind: 'and' | 'or'; operands: Filter[] }

/** Returns the conjunction or disjunction of `filters`, without its constant operands. */
export function combineFilters(kind: 'and' | 'or', filters: Filter[]): Filter {
  const identity = kind === 'and'
  const operands: Filter[] = []
  for (const filter of filters) {
    if (filter === !identity) return !identity
    if (typeof filter === 'boolean') continue
    if (filter.kind === kind) for (const operand of filter.operands) operands.push(operand)
    else operands.push(filter)
  }
  return operands.length > 1 ? { kind, operands } : (operands[0] ?? identity)
}

export function listPredicates(filter: Filter): BoundPredicate[] {
  if (typeof filter === 'boolean') return []
  return 'operands' in filter ? filter.operands.flatMap(listPredicates) : [filter]
}

export function listSpatialPredicates(filter: Filter): SpatialPredicate[] {
  return listPredicates(filter).filter((predicate) => predicate.kind === 'spatial')
}

/** Returns the leaves that are read to evaluate `filter`. */
export function listFilterFieldIds(filter: Filter): number[] {
  const fieldIds = listPredicates(filter).flatMap((predicate) => {
    if (predicate.kind === 'spatial') return predicate.column.fieldId
    return predicate.kind === 'pair' ? predicate.terms.flatMap((term) => term.fieldIds) : predicate.term.fieldIds
  })
  return [...new Set(fieldIds)]
}
