import type { Field } from '../../../types/type.js'

/**
 * The source files to ingest again so that a column can change its type. If it has only nulls, `in-place` is enough,
 * because rewritten files lack the new field id and so read as null.
 */
export type RewriteScope = 'in-place' | 'all'

/** An existing column that cannot keep its type. */
export interface ColumnChange {
  /** Its path in the source. */
  path: string[]
  field: Field
  scope: RewriteScope
  /** A clause about the column, such as `it is string in a.parquet`. */
  reason: string
}

/** Aborts a planning attempt whose files do not cover the scope of `change`. `planWithColumnRewrite` catches it. */
export class ColumnRewriteRequired extends Error {
  constructor(readonly change: ColumnChange) {
    super(`Column ${change.path.join('.')} needs another type, because ${change.reason}.`)
  }
}

export const coversScope = (actual: RewriteScope | undefined, required: RewriteScope): boolean =>
  actual === 'all' || actual === required
