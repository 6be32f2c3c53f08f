import { isUtf8 } from 'node:buffer'
import { RejectedError } from '../common/errors.js'
import { formatFieldPath, getChildFields, type Type, walkFields } from '../types/type.js'
import { BOUND_LENGTH, decodeBound, encodeLowerBound, encodeUpperBound } from './bounds.js'
import type { DataFile } from './data-file.js'
import type { TableMetadata } from './metadata.js'
import { getCurrentSchema } from './schema.js'

const DEFAULT_MODE_KEY = 'write.metadata.metrics.default'
const MAX_INFERRED_KEY = 'write.metadata.metrics.max-inferred-column-defaults'
export const COLUMN_MODE_PREFIX = 'write.metadata.metrics.column.'

/** `none`, `counts`, or the maximum length of a bound: n for `truncate(n)` and infinity for `full`. */
type MetricsMode = 'none' | 'counts' | number

/** Which statistics a table's `write.metadata.metrics.*` properties allow in its manifests. */
export class MetricsModes {
  private readonly columns = new Map<number, { mode: MetricsMode; type: Type }>()
  /** For fields outside the current schema. */
  private readonly defaultMode: MetricsMode

  /** Throws `RejectedError` if a property of `metadata` is not a metrics mode. */
  constructor(metadata: TableMetadata) {
    const { properties } = metadata
    const configuredDefault = parseMode(properties, DEFAULT_MODE_KEY)
    this.defaultMode = configuredDefault ?? BOUND_LENGTH
    // The limit applies only where it is set: Iceberg Java's implicit 100 would cost wide tables their file pruning.
    const maxInferredCount = Number(properties[MAX_INFERRED_KEY] ?? Number.POSITIVE_INFINITY)
    for (const { field, fieldPath } of walkFields(getCurrentSchema(metadata))) {
      if (getChildFields(field.type).length > 0) continue
      const isPastLimit = maxInferredCount >= 0 && this.columns.size >= maxInferredCount
      const columnMode = parseMode(properties, COLUMN_MODE_PREFIX + formatFieldPath(fieldPath))
      const mode = columnMode ?? configuredDefault ?? (isPastLimit ? 'none' : BOUND_LENGTH)
      this.columns.set(field.id as number, { mode, type: field.type })
    }
  }

  /** Returns whether manifest entries record the value and null counts of the field `fieldId`. */
  hasCounts(fieldId: number): boolean {
    return this.getMode(fieldId) !== 'none'
  }

  /** Returns the statistics of `file`, without those that the modes exclude and with truncated bounds. */
  restrictMetrics(file: DataFile): Partial<DataFile> {
    const restrictCounts = (counts: Map<number, number> | undefined): Map<number, number> | undefined =>
      mapValues(counts, (count, fieldId) => (this.hasCounts(fieldId) ? count : undefined))
    return {
      columnSizes: restrictCounts(file.columnSizes),
      valueCounts: restrictCounts(file.valueCounts),
      nullCounts: restrictCounts(file.nullCounts),
      nanCounts: restrictCounts(file.nanCounts),
      lowerBounds: mapValues(file.lowerBounds, (bound, fieldId) =>
        this.restrictBound(fieldId, bound, encodeLowerBound),
      ),
      upperBounds: mapValues(file.upperBounds, (bound, fieldId) =>
        this.restrictBound(fieldId, bound, encodeUpperBound),
      ),
    }
  }

  private getMode(fieldId: number): MetricsMode {
    return this.columns.get(fieldId)?.mode ?? this.defaultMode
  }

  private restrictBound(fieldId: number, bound: Uint8Array, truncate: typeof encodeLowerBound): Uint8Array | undefined {
    const mode = this.getMode(fieldId)
    if (typeof mode !== 'number') return undefined
    const type = bound.length > mode ? this.columns.get(fieldId)?.type : undefined
    if (type?.kind !== 'string' && type?.kind !== 'binary') return bound
    return type.kind === 'binary' || isUtf8(bound) ? truncate(type, decodeBound(type, bound), mode) : undefined
  }
}

function parseMode(properties: Record<string, string>, key: string): MetricsMode | undefined {
  const text = properties[key]?.trim().toLowerCase()
  if (text === undefined || text === 'none' || text === 'counts') return text
  const length = text === 'full' ? Number.POSITIVE_INFINITY : Number(/^truncate\((\d+)\)$/.exec(text)?.[1])
  if (length > 0) return length
  throw new RejectedError('INVALID_PROPERTY', `The table property ${key} is "${properties[key]}".`, {
    fix: 'Set it to none, counts, truncate(<length>) or full.',
  })
}

/** Maps the values of `source` and drops those that become undefined. Copies `source` only if a value changes. */
function mapValues<T>(
  source: Map<number, T> | undefined,
  transform: (value: T, key: number) => T | undefined,
): Map<number, T> | undefined {
  let copy: Map<number, T> | undefined
  source?.forEach((value, key) => {
    const transformed = transform(value, key)
    if (transformed === value) return
    copy ??= new Map(source)
    if (transformed === undefined) copy.delete(key)
    else copy.set(key, transformed)
  })
  return copy ?? source
}
