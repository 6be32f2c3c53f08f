import { GeobergError, RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { indexLeavesById } from '../data/read/read-target.js'
import { bindExpression, type Scope } from '../expressions/bind.js'
import type { Filter, QueryWindow, SpatialDefinition, SpatialPredicate, Term } from '../expressions/bound-tree.js'
import { parseExpression } from '../expressions/grammar.js'
import { convertTerm } from '../expressions/terms.js'
import type { ColumnReference, DistanceTest, Expression, SpatialRelation } from '../expressions/tree.js'
import type { PartitionField } from '../iceberg/metadata.js'
import { requireTransform } from '../iceberg/transforms.js'
import { buildNesting, type Nesting } from '../parquet/nesting.js'
import { isRepeating, type Leaf } from '../parquet/schema.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import type { Scalar } from '../types/type.js'
import { type PathStep, resolvePath } from './column-path.js'
import { selectGeometryColumn } from './geometry-selection.js'
import { projectFirstLeaf } from './projection.js'
import { createPredicateWindow } from './spatial-predicates.js'
import type { TableView } from './table-view.js'
import { parseWindowShape } from './window-shape.js'

/** One or more filters, as text or parsed. All must hold. */
export type FilterInput = string | Expression | (string | Expression)[]

/** The part of a table that a filter is bound to. */
export type FilterTarget = Pick<TableView, 'metadata' | 'target' | 'geometry'>

/** Returns the steps from `nesting` to the struct member `fieldId`, or undefined if there is none. */
function findSteps(nesting: Nesting, fieldId: number): PathStep[] | undefined {
  for (const child of nesting.field.type.kind === 'struct' ? nesting.children : []) {
    const steps = child.field.id === fieldId ? [] : findSteps(child, fieldId)
    if (steps) return [{ nesting: child }, ...steps]
  }
  return undefined
}

export function createSpatialPredicate(
  { target }: FilterTarget,
  column: GeometryColumn,
  window: QueryWindow,
): SpatialPredicate {
  const leaf = indexLeavesById(target.schema).get(column.fieldId) as Leaf
  return { kind: 'spatial', column, leaf, window, isNegated: false }
}

/** Resolves a name as a column path, or else as a partition field of any of the table's specs. */
class TableScope implements Scope {
  private readonly root: Nesting
  private readonly partitionFields: PartitionField[]

  constructor(private readonly view: FilterTarget) {
    this.root = buildNesting(view.target.schema)
    this.partitionFields = view.metadata['partition-specs']
      .toReversed()
      .flatMap((spec) => spec.fields)
      .filter(({ transform }) => transform !== 'void')
  }

  requireTerm({ path, segments }: ColumnReference): Term {
    try {
      return this.createTerm(path, resolvePath(this.root, path))
    } catch (cause) {
      if (!(cause instanceof GeobergError)) throw cause
      const term = this.findPartitionTerm(segments.join('.'))
      if (term) return term
      const problem = buildMessage`Cannot apply ${referToOption('where')}. ${cause.problem}`
      throw new RejectedError('INVALID_FILTER', problem, { column: path })
    }
  }

  findTerm(column: ColumnReference): Term | undefined {
    try {
      return this.requireTerm(column)
    } catch (error) {
      if (error instanceof GeobergError) return undefined
      throw error
    }
  }

  isPartitionTerm({ source }: Term): boolean {
    return this.partitionFields.some((field) => field['source-id'] === source?.fieldId)
  }

  mayBeBlank({ source }: Term): boolean {
    return this.view.geometry.some(({ fieldId, native }) => fieldId === source?.fieldId && !native)
  }

  async bindSpatial(predicate: SpatialRelation | DistanceTest): Promise<SpatialPredicate> {
    const { geometry } = this.view
    const { source, name } = this.requireTerm(predicate.column)
    const column = geometry.find(({ fieldId }) => fieldId === source?.fieldId) ?? selectGeometryColumn(geometry, name)
    const parts = await parseWindowShape(predicate.shape.text, column)
    const definition: SpatialDefinition =
      predicate.kind === 'spatial'
        ? { relation: predicate.relation, parts }
        : { relation: 'dwithin', parts, distance: predicate.distance, isGeodesic: predicate.isGeodesic }
    return { ...createSpatialPredicate(this.view, column, await createPredicateWindow(definition, column)), definition }
  }

  private findPartitionTerm(name: string): Term | undefined {
    const field =
      this.partitionFields.find((candidate) => candidate.name === name) ??
      this.partitionFields.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase())
    const steps = field && findSteps(this.root, field['source-id'])
    if (!steps) return undefined
    const term = this.createTerm(field.name, steps)
    if (field.transform === 'identity') return term
    const { resultType, apply } = requireTransform(field.transform, term.type)
    return {
      ...convertTerm(term, resultType, (value) => apply(value) as Scalar),
      source: term.source && { ...term.source, transform: field.transform },
    }
  }

  private createTerm(name: string, steps: PathStep[]): Term {
    const leaves = indexLeavesById(this.view.target.schema)
    const { field, fieldIds, read } = projectFirstLeaf(this.view.target.schema, name, steps)
    const fieldId = fieldIds[fieldIds.length - 1]
    const leaf = leaves.get(fieldId) as Leaf
    const isPlainLeaf = !leaf.fieldPath.some(isRepeating) && field.id === fieldId
    return {
      name,
      path: steps.flatMap(({ nesting, key }, index) => [
        ...(index > 0 && isRepeating(steps[index - 1].nesting.field) ? [] : [{ field: nesting.field.name }]),
        ...(key === undefined ? [] : [{ key }]),
      ]),
      type: field.type,
      storedType: leaf,
      definedLevel: field.required ? 0 : 1,
      fieldIds,
      source: isPlainLeaf ? { fieldId, leaf, transform: 'identity' } : undefined,
      read,
    }
  }
}

/** Returns `input` as one expression. Throws `RejectedError` for a syntax error. */
export function parseFilter(input: FilterInput): Expression {
  const operands = [input].flat().map((item) => (typeof item === 'string' ? parseExpression(item) : item))
  return { kind: 'and', operands }
}

function listTestedColumns(expression: Expression): ColumnReference[] {
  if ('operands' in expression) return expression.operands.flatMap(listTestedColumns)
  if (expression.kind === 'not') return listTestedColumns(expression.operand)
  return 'column' in expression && !('shape' in expression) ? [expression.column] : []
}

/** Returns the leaves of `view` whose values `expression` tests. A name that `view` lacks is ignored. */
export function listFilterLeaves(view: FilterTarget, expression: Expression): Leaf[] {
  const columns = new Map(listTestedColumns(expression).map((column) => [column.path, column]))
  const scope = new TableScope(view)
  return [...columns.values()].flatMap((column) => scope.findTerm(column)?.source?.leaf ?? [])
}

/** Binds `input` to the columns and partition fields of `view`. Throws `RejectedError` if it does not fit them. */
export async function bindFilter(view: FilterTarget, input: FilterInput | undefined): Promise<Filter> {
  return input === undefined ? true : bindExpression(new TableScope(view), parseFilter(input))
}
