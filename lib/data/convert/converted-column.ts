import type { ErrorCode } from '../../common/error-codes.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../../common/message.js'
import type { BoundingBox } from '../../geometry/bounding-box.js'
import type { FlatGeometry } from '../../geometry/flat-geometry.js'
import { findRangeProblem, RANGE_FIX } from '../../geometry/geography.js'
import { computeMaxWkbSize, writeWkb } from '../../geometry/wkb-writer.js'
import { asDataView, heap } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import { validateByteLength } from '../../parquet/take.js'
import { formatFieldPath } from '../../types/type.js'

/** The size of a WKB point with its length prefix. */
const INITIAL_BYTES_PER_ROW = 25
/** Below this size, making the view for a block copy costs more than a loop. */
const MAX_LOOP_COPY_BYTES = 48

export interface SourceColumn {
  leaf: Leaf
  column: Column
}

/** The file and position of the first row being converted, for error messages. */
export interface Origin {
  location: string
  firstRow: number
}

/** Collects the binary or string values that a conversion computes, one row after another. */
export class ConvertedColumn {
  /** The target is a native geometry type, whose readers fail on anything but valid WKB. */
  readonly native: boolean
  private readonly rowCount: number
  private readonly def: Uint8Array
  private readonly offsets: Int32Array
  /** Maps the source's definition level of a null to the target's. Both have the same parent structs. */
  private readonly nullLevels: number[]
  private bytes: Uint8Array
  private view: DataView
  private row = 0
  private count = 0

  constructor(
    private readonly source: SourceColumn,
    private readonly target: Leaf,
    private readonly origin: Origin,
    private readonly keep: Uint8Array | undefined,
  ) {
    this.native = target.type.kind === 'geometry' || target.type.kind === 'geography'
    this.rowCount = source.column.rowCount
    this.def = heap.allocateBytes(this.rowCount)
    this.offsets = heap.allocateInts(this.rowCount + 1)
    this.offsets[0] = 0
    this.bytes = heap.allocateBytes(this.rowCount * INITIAL_BYTES_PER_ROW)
    this.view = asDataView(this.bytes)
    const structs = source.leaf.defined.slice(0, target.fieldPath.length - 1)
    this.nullLevels = Array.from(
      { length: source.leaf.maxDef + 1 },
      (_, level) => target.defined[structs.findLastIndex((defined) => defined <= level)] ?? 0,
    )
  }

  /** The field path of the source column. */
  get columnName(): string {
    return formatFieldPath(this.source.leaf.fieldPath.slice(0, this.target.fieldPath.length))
  }

  get isRowDeleted(): boolean {
    return this.keep !== undefined && this.keep[this.row] === 0
  }

  addNull(sourceLevel: number): void {
    const level = this.nullLevels[sourceLevel]
    if (level < this.target.maxDef) this.def[this.row++] = level
    else if (this.isRowDeleted) this.endValue(this.beginValue(0))
    else throw this.createRowError('INVALID_VALUE', 'has no geometry, but the column is required')
  }

  addBytes(source: Uint8Array, start: number, end: number): void {
    this.endValue(this.copyBytes(source, start, end, this.beginValue(end - start)))
  }

  /** Adds `source[start..end]` with `insert` in place of `source[from..to]`. */
  addSpliced(source: Uint8Array, start: number, end: number, from: number, to: number, insert: Uint8Array): void {
    let offset = this.copyBytes(source, start, from, this.beginValue(end - start + insert.length))
    offset = this.copyBytes(insert, 0, insert.length, offset)
    this.endValue(this.copyBytes(source, to, end, offset))
  }

  addGeometry(flat: FlatGeometry, extended: boolean): void {
    const start = this.beginValue(computeMaxWkbSize(flat))
    this.endValue(writeWkb(flat, extended, this.view, start))
  }

  /** Returns whether the last value satisfies `isValid`. If not, removes it, so that `createRowError` names its row. */
  validateLastValue(isValid: (bytes: Uint8Array, start: number, end: number) => boolean): boolean {
    if (isValid(this.bytes, this.offsets[this.count - 1] + 4, this.offsets[this.count])) return true
    this.count--
    this.row--
    return false
  }

  /** Returns an error for the current row. `problem` is the predicate of a sentence about that row. */
  createRowError(code: ErrorCode, problem: string, fix?: MessageText): RejectedError {
    const file = this.origin.location
    const row = this.origin.firstRow + this.row
    const column = this.columnName
    return new RejectedError(code, `Column ${column} of ${file} cannot be converted: row ${row} ${problem}.`, {
      file,
      column,
      row,
      fix,
    })
  }

  /** Throws if the target is geography and `bbox`, that of the current row, is outside its range. */
  assertInRange(bbox: BoundingBox): void {
    const problem = this.findRangeProblem(bbox)
    if (problem) throw this.createRowError('INVALID_GEOMETRY', problem, RANGE_FIX)
  }

  findRangeProblem(bbox: BoundingBox): string | undefined {
    return this.target.type.kind === 'geography' ? findRangeProblem(bbox) : undefined
  }

  createInvalidValueError(problem: string): RejectedError {
    return this.createRowError(
      'INVALID_GEOMETRY',
      `is not valid geometry (${problem}), which a native column cannot hold`,
      buildMessage`Correct it, or use ${referToOption('formatVersion', 2)}.`,
    )
  }

  finish(): Column {
    const { rowCount, count } = this
    const offsets = this.offsets.subarray(0, count + 1)
    const values = { kind: 'variable', count, offsets, bytes: this.bytes.subarray(0, offsets[count]) } as const
    return {
      rowCount,
      entryCount: rowCount,
      rep: undefined,
      def: count === rowCount ? this.target.maxDef : this.def,
      values,
    }
  }

  private copyBytes(source: Uint8Array, start: number, end: number, to: number): number {
    const { bytes } = this
    if (end - start > MAX_LOOP_COPY_BYTES) bytes.set(source.subarray(start, end), to)
    else for (let index = start, offset = to; index < end; index++) bytes[offset++] = source[index]
    return to + end - start
  }

  /** Reserves space for a value of at most `size` bytes, and returns its start offset. */
  private beginValue(size: number): number {
    const usedBytes = this.offsets[this.count]
    const requiredBytes = usedBytes + 4 + size
    if (requiredBytes > this.bytes.length) {
      const larger = heap.allocateBytes(
        Math.max(validateByteLength(requiredBytes), Math.min(2 * this.bytes.length, 2 ** 30)),
      )
      larger.set(this.bytes.subarray(0, usedBytes))
      this.bytes = larger
      this.view = asDataView(larger)
    }
    return usedBytes + 4
  }

  private endValue(end: number): void {
    const start = this.offsets[this.count]
    this.view.setInt32(start, end - start - 4, true)
    this.offsets[++this.count] = end
    this.def[this.row++] = this.target.maxDef
  }
}
