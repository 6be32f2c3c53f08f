import { formatCount } from '../../common/units.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getSortedRunId } from '../../table/file-names.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { computeValueDigest, getInvalidOrigins, type InvalidOrigin } from '../../table/invalid-origins.js'

const MAX_EXAMPLES = 20

/** A value of a geometry column that is not geometry in any known encoding. */
export interface InvalidValue {
  /** The file that the row came from if `cluster` recorded it, and otherwise the data file that holds it. */
  file: string
  /** Counted from 0. */
  row: number
  column: string
  problem: string
}

export interface InvalidValues {
  count: number
  /** At most 20. */
  examples: InvalidValue[]
  /** Data files that were not read for this count. Absent if 0. */
  uncheckedFileCount?: number
}

/** An invalid value in a data file. `value` is a view of a page, and so must not be kept. */
export interface InvalidOccurrence {
  location: string
  row: number
  column: GeometryColumn
  problem: string
  value: Uint8Array
}

/** Counts invalid values, and traces the first of them back to their source files. */
export class InvalidValueCollector {
  readonly result: InvalidValues = { count: 0, examples: [] }
  private unusedOrigins: InvalidOrigin[] | undefined

  constructor(private readonly metadata: TableMetadata) {}

  private get isFull(): boolean {
    return this.result.examples.length >= MAX_EXAMPLES
  }

  add(occurrence: InvalidOccurrence): void {
    this.result.count++
    this.addExample(occurrence)
  }

  /** Lists `occurrence`, which is already counted. */
  addExample(occurrence: InvalidOccurrence): void {
    if (!this.isFull) this.result.examples.push(this.traceOrigin(occurrence))
  }

  /** Counts `count` values of `column` in the data file at `location`, with the recorded origins as examples. */
  addRecorded(location: string, column: GeometryColumn, count: number): void {
    this.result.count += count
    for (let index = 0; index < count && !this.isFull; index++) {
      const origin = this.takeOrigin(location, column)
      if (!origin) return
      this.result.examples.push({ file: origin.file, row: origin.row, column: column.name, problem: origin.problem })
    }
  }

  /** Returns `occurrence` with its source file and row, if those are recorded. */
  traceOrigin({ location, row, column, problem, value }: InvalidOccurrence): InvalidValue {
    const origin = this.takeOrigin(location, column, computeValueDigest(value)) ?? { file: location, row }
    return { file: origin.file, row: origin.row, column: column.name, problem }
  }

  /** Returns each recorded origin once, so that equal values get different rows. */
  private takeOrigin(location: string, { fieldId }: GeometryColumn, digest?: string): InvalidOrigin | undefined {
    this.unusedOrigins ??= getInvalidOrigins(this.metadata)
    const run = getSortedRunId(this.metadata['table-uuid'], location)
    const index = this.unusedOrigins.findIndex(
      (origin) =>
        origin.run === run && origin.fieldId === fieldId && (digest === undefined || origin.digest === digest),
    )
    return index < 0 ? undefined : this.unusedOrigins.splice(index, 1)[0]
  }
}

/** Returns the invalid values of two consecutive scans. */
export function mergeInvalidValues(first: InvalidValues | undefined, second: InvalidValues): InvalidValues {
  const examples = [...(first?.examples ?? []), ...second.examples].slice(0, MAX_EXAMPLES)
  return { count: (first?.count ?? 0) + second.count, examples }
}

/** Returns `2 invalid geometry values, such as row 7 of ...`, for use in a sentence. */
export function formatInvalidValues({ count, examples: [first] }: InvalidValues): string {
  const total = formatCount(count, 'invalid geometry value')
  if (!first) return total
  return `${total}${count > 1 ? ', such as' : ':'} column ${first.column} of ${first.file}, row ${first.row} (${first.problem})`
}

/** Returns the warning that `cluster` and `status` give for the `invalidValues` of `table`. */
export function describeInvalidValues(table: string, invalidValues: InvalidValues): string {
  const { uncheckedFileCount } = invalidValues
  const unchecked = uncheckedFileCount ? ` ${formatCount(uncheckedFileCount, 'file')} went unchecked.` : ''
  return `${table} has ${formatInvalidValues(invalidValues)}.${unchecked} Invalid values are in no window. Validate the table to list them all. A query can export them as null.`
}
