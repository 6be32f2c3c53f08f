import { isBlank } from '../geometry/blank.js'
import { FlatGeometry } from '../geometry/flat-geometry.js'
import { createColumnScanner } from '../geometry/scan.js'
import { ByteArrayCursor } from '../parquet/byte-array-cursor.js'
import type { Column, DirectValues } from '../parquet/column.js'
import { getDefinitionLevels } from '../parquet/nesting.js'
import { toDirectValues } from '../parquet/take.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { canFail } from './bind.js'
import {
  EQUAL,
  type Filter,
  GREATER,
  listSpatialPredicates,
  type NullPredicate,
  type PairPredicate,
  type RangePredicate,
  type SetPredicate,
  type SpatialPredicate,
  type TextPredicate,
} from './bound-tree.js'
import { createComparator, createIndexTest, findLowerBound, type IndexTest } from './compare.js'

export interface RowInput {
  /** The leaves that the filter reads, by field id. */
  columns: Map<number, Column>
  /** Is called for each invalid geometry that a predicate is tested against, which is at `cursor`. */
  onInvalid(column: GeometryColumn, cursor: ByteArrayCursor, problem: string): void
}

function createValueTest(predicate: RangePredicate | SetPredicate | TextPredicate, values: DirectValues): IndexTest {
  if (predicate.kind === 'text') {
    const { bytes, offsets } = values as Extract<DirectValues, { kind: 'variable' }>
    // Geometry is tested without decoding it, since it may be large and need not be text.
    if (predicate.definition.kind === 'blank')
      return (index) => isBlank(bytes, offsets[index] + 4, offsets[index + 1]) !== predicate.isNegated
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    return (index) => {
      const text = buffer.toString('utf8', offsets[index] + 4, offsets[index + 1])
      const isMatch = predicate.matches(text)
      if (isMatch === undefined) throw predicate.createError?.(text)
      return isMatch !== predicate.isNegated
    }
  }
  const compare = createComparator(predicate.term.storedType, values, predicate.stored)
  if (predicate.kind === 'range') return (index) => (compare(index, 0) & predicate.orderings) !== 0
  const { count } = predicate.stored
  let valueIndex = 0
  const isAtOrAboveValue = (operandIndex: number): boolean => compare(valueIndex, operandIndex) !== GREATER
  return (index) => {
    valueIndex = index
    const operandIndex = findLowerBound(count, isAtOrAboveValue)
    return (operandIndex < count && compare(index, operandIndex) === EQUAL) !== predicate.isNegated
  }
}

function applyValueTest(
  predicate: RangePredicate | SetPredicate | TextPredicate,
  { columns }: RowInput,
  keep: Uint8Array,
): void {
  const { definedLevel, read } = predicate.term
  const column = read(columns)
  const levels = getDefinitionLevels(column)
  const test = createIndexTest(column.values, (values) => createValueTest(predicate, values))
  for (let row = 0, valueIndex = 0; row < keep.length; row++) {
    const isDefined = levels[row] >= definedLevel
    if (keep[row] !== 0 && !(isDefined && test(valueIndex))) keep[row] = 0
    if (isDefined) valueIndex++
  }
}

function applyNullTest({ term, isNegated }: NullPredicate, { columns }: RowInput, keep: Uint8Array): void {
  const column = term.read(columns)
  const levels = getDefinitionLevels(column)
  for (let entry = 0, row = 0; entry < column.entryCount; entry++) {
    if (column.rep?.[entry]) continue
    if (levels[entry] >= term.definedLevel !== isNegated) keep[row] = 0
    row++
  }
}

function applyPairTest({ terms, orderings }: PairPredicate, { columns }: RowInput, keep: Uint8Array): void {
  const [left, right] = terms.map((term) => term.read(columns))
  const [leftLevels, rightLevels] = [left, right].map(getDefinitionLevels)
  const compare = createComparator(terms[0].storedType, toDirectValues(left.values), toDirectValues(right.values))
  for (let row = 0, leftIndex = 0, rightIndex = 0; row < keep.length; row++) {
    const hasLeft = leftLevels[row] >= terms[0].definedLevel
    const hasRight = rightLevels[row] >= terms[1].definedLevel
    if (!(hasLeft && hasRight && compare(leftIndex, rightIndex) & orderings)) keep[row] = 0
    if (hasLeft) leftIndex++
    if (hasRight) rightIndex++
  }
}

/** Clears `keep` by bounding box, and returns the row, start and end of each value that needs the exact test. */
function applyBboxTest(
  { column, window, isNegated }: SpatialPredicate,
  cursor: ByteArrayCursor,
  { onInvalid }: RowInput,
  keep: Uint8Array,
): number[] {
  const scanner = createColumnScanner(column.encoding, { edges: column.edges, orientation: column.orientation })
  const undecided: number[] = []
  while (cursor.next()) {
    if (!keep[cursor.entry]) continue
    const isValid = !cursor.isNull && scanner.scan(cursor.bytes, cursor.start, cursor.end)
    if (!isValid && !cursor.isNull) onInvalid(column, cursor, scanner.problem)
    if (!isValid || scanner.isBlank) keep[cursor.entry] = 0
    else if (!window.mayIntersect(scanner)) keep[cursor.entry] = isNegated ? 1 : 0
    else if (window.covers(scanner)) keep[cursor.entry] = isNegated ? 0 : 1
    else undecided.push(cursor.entry, cursor.start, cursor.end)
  }
  return undecided
}

async function applySpatialTest(predicate: SpatialPredicate, input: RowInput, keep: Uint8Array): Promise<void> {
  const { column, leaf, window, isNegated } = predicate
  const cursor = new ByteArrayCursor(input.columns.get(column.fieldId) as Column, leaf.maxDef)
  const undecided = applyBboxTest(predicate, cursor, input, keep)
  if (undecided.length === 0) return
  const test = await window.loadExactTest()
  const flat = new FlatGeometry()
  const scanner = createColumnScanner(column.encoding, { flat })
  for (let offset = 0; offset < undecided.length; offset += 3) {
    scanner.scan(cursor.bytes, undecided[offset + 1], undecided[offset + 2])
    if (test(flat) === isNegated) keep[undecided[offset]] = 0
  }
}

/** Returns the position of `filter` among its siblings: geometry costs most, and a failure should be the last resort. */
function getEvaluationRank(filter: Filter): number {
  return canFail(filter) ? 2 : Math.sign(listSpatialPredicates(filter).length)
}

/** Clears the byte in `keep` of each row that `filter` does not select. Rows that are already clear are not tested. */
export async function applyFilter(filter: Filter, input: RowInput, keep: Uint8Array): Promise<void> {
  if (typeof filter === 'boolean') {
    if (!filter) keep.fill(0)
    return
  }
  switch (filter.kind) {
    case 'spatial':
      return applySpatialTest(filter, input, keep)
    case 'null':
      return applyNullTest(filter, input, keep)
    case 'pair':
      return applyPairTest(filter, input, keep)
    case 'range':
    case 'set':
    case 'text':
      return applyValueTest(filter, input, keep)
  }
  const operands = filter.operands.toSorted((a, b) => getEvaluationRank(a) - getEvaluationRank(b))
  if (filter.kind === 'and') {
    for (const operand of operands) await applyFilter(operand, input, keep)
    return
  }
  const unmatched = keep.slice()
  for (const operand of operands) {
    const matched = unmatched.slice()
    await applyFilter(operand, input, matched)
    for (let row = 0; row < keep.length; row++) unmatched[row] ^= matched[row]
  }
  for (let row = 0; row < keep.length; row++) keep[row] ^= unmatched[row]
}
