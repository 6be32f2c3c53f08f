import type { BoundingBox } from '../geometry/bounding-box.js'
import type { Transform } from '../iceberg/transforms.js'
import type { Scalar } from '../types/type.js'
import {
  ANY_ORDERING,
  type BoundPredicate,
  combineFilters,
  EQUAL,
  type Filter,
  GREATER,
  LESS,
  type SetPredicate,
  type SpatialPredicate,
  type Term,
  type TextPredicate,
  type ValuePredicate,
} from './bound-tree.js'
import { findLowerBound, orderScalars } from './compare.js'

/** What the bounds and counts of a partition, file, row group or page show about the values of one term. */
export interface ValueSummary {
  mayHaveNull: boolean
  mayHaveValue: boolean
  mayHaveNaN: boolean
  /** They bound the values other than NaN, without having to be among them. Each is absent if it is unknown. */
  min?: Scalar
  max?: Scalar
  isPartitionValue?: boolean
  /** If present, `min` and `max` are the result of this partition transform for every value. */
  transform?: Transform
}

/** What the statistics of some rows show about their geometries. */
export interface GeometrySummary {
  /** Holds every valid geometry; `xmin > xmax` wraps around the antimeridian. Absent if no row has a bounding box. */
  bbox?: BoundingBox
  /** Every row is known to hold a valid geometry that is not empty. */
  isComplete: boolean
}

/** The summaries of one set of rows. A method returns undefined if nothing is known. */
export interface Summaries {
  summarizeTerm(term: Term): ValueSummary | undefined
  summarizeGeometry(predicate: SpatialPredicate): GeometrySummary | undefined
}

/** Returns the ways in which the values of `summary` may relate to `operand`. */
function findOrderings({ min, max, mayHaveNaN, transform }: ValueSummary, operand: Scalar): number {
  if (transform) {
    const [result, partition] = [transform.apply(operand) as Scalar, min as Scalar]
    const ordering = orderScalars(partition, result)
    if (ordering === EQUAL) return ANY_ORDERING
    return transform.keepsOrder(partition) && transform.keepsOrder(result) ? ordering : LESS | GREATER
  }
  const lowest = min === undefined ? LESS : orderScalars(min, operand)
  const highest = max === undefined ? GREATER : orderScalars(max, operand)
  // The bits from `lowest` to `highest`.
  return (2 * highest - lowest) | (mayHaveNaN ? orderScalars(Number.NaN, operand) : 0)
}

function evaluateSet({ members }: SetPredicate, summary: ValueSummary): boolean | undefined {
  const { min, transform } = summary
  // Only the first member that is not below `min` can be the closest to the values, apart from NaN, which sorts last.
  const isAtOrAboveMin = (index: number): boolean => min === undefined || orderScalars(members[index], min) !== LESS
  const first = transform ? 0 : findLowerBound(members.length, isAtOrAboveMin)
  const candidates = transform ? members : [...members.slice(first, first + 1), ...members.slice(-1)]
  const orderings = candidates.map((member) => findOrderings(summary, member))
  if (orderings.includes(EQUAL)) return true
  return orderings.some((ordering) => ordering & EQUAL) ? undefined : false
}

function evaluateText({ matches, createError }: TextPredicate, summary: ValueSummary): boolean | undefined {
  const { min, max, transform, isPartitionValue } = summary
  if (transform || typeof min !== 'string' || min !== max) return undefined
  const isMatch = matches(min)
  // A job that only selects files would otherwise never report the value.
  if (isMatch === undefined && isPartitionValue) throw createError?.(min)
  return isMatch
}

/** Returns whether `predicate` holds for all values of `summary` that are not null, or for none. */
function evaluateValues(predicate: ValuePredicate, summary: ValueSummary): boolean | undefined {
  if (predicate.kind === 'range') {
    const orderings = findOrderings(summary, predicate.operand)
    const matching = orderings & predicate.orderings
    return matching === 0 ? false : matching === orderings ? true : undefined
  }
  if (predicate.kind === 'null') return predicate.isNegated
  const result = predicate.kind === 'set' ? evaluateSet(predicate, summary) : evaluateText(predicate, summary)
  return result === undefined ? undefined : result !== predicate.isNegated
}

function evaluateGeometry(
  { window, isNegated }: SpatialPredicate,
  { bbox, isComplete }: GeometrySummary,
): boolean | undefined {
  if (!bbox || !window.mayIntersect(bbox)) return isNegated && !isComplete ? undefined : isNegated
  return isComplete && window.covers(bbox) ? !isNegated : undefined
}

/** Returns true if `predicate` holds for every row of `summaries`, false if for none, and otherwise undefined. */
function evaluatePredicate(predicate: BoundPredicate, summaries: Summaries): boolean | undefined {
  if (predicate.kind === 'pair') return undefined
  if (predicate.kind === 'spatial') {
    const summary = summaries.summarizeGeometry(predicate)
    return summary && evaluateGeometry(predicate, summary)
  }
  const summary = summaries.summarizeTerm(predicate.term)
  if (!summary) return undefined
  const forNull = predicate.kind === 'null' && !predicate.isNegated
  if (!summary.mayHaveValue) return forNull
  const forValues = evaluateValues(predicate, summary)
  return !summary.mayHaveNull || forValues === forNull ? forValues : undefined
}

/**
 * Returns what remains to be tested of `filter` on the rows that `summaries` describes: false if none matches, and true
 * if all do. Partitions, files, row groups and pages are all pruned with it.
 */
export function reduceFilter(filter: Filter, summaries: Summaries): Filter {
  if (typeof filter === 'boolean') return filter
  if (!('operands' in filter)) return evaluatePredicate(filter, summaries) ?? filter
  const operands: Filter[] = []
  for (const operand of filter.operands) {
    const reduced = reduceFilter(operand, summaries)
    if (reduced === (filter.kind === 'or')) return reduced
    operands.push(reduced)
  }
  return combineFilters(filter.kind, operands)
}
