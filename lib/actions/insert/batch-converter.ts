import { KiB, MiB } from '../../common/units.js'
import { groupLeavesByField } from '../../data/read/read-target.js'
import type { TableRows } from '../../data/write/partitioned-writer.js'
import type { ColumnBatch, InputBatch, InputColumn, RecordBatch } from '../../formats/input/input-format.js'
import type { Row, Value } from '../../parquet/assemble.js'
import type { Column } from '../../parquet/column.js'
import { getLeafField, type Leaf } from '../../parquet/schema.js'
import { shredRows } from '../../parquet/shred.js'
import { listBboxFieldIds } from '../../table/geometry-column.js'
import { type Field, walkFields } from '../../types/type.js'
import { type CoercionTarget, createFieldFinder, createRowCoercer, findTargetColumn } from './coerce-row.js'
import { decodeGeometryColumn } from './geometry-column.js'
import { convertJsonBlock } from './json-block.js'
import { JsonShredder } from './json-shredder.js'
import { RecordConverter } from './record-converter.js'
import { runAtPosition, runUnlessRejected } from './rejection.js'

/** Rows are shredded in batches of this size, so that few survive a young-generation garbage collection. */
const BATCH_ROWS = 512
const MAX_BATCH_BYTES = 2 * MiB
/** Fewer JSON records than this are converted faster one by one, unless they are large. */
const [MIN_BLOCK_ROWS, MIN_BLOCK_BYTES] = [32, 16 * KiB]

function indexByFieldId(leaves: Leaf[], columns: Column[]): Map<number, Column> {
  return new Map(leaves.map((leaf, index) => [getLeafField(leaf).id as number, columns[index]]))
}

function estimateValueBytes(value: Value): number {
  if (typeof value === 'string') return 24 + 2 * value.length
  if (typeof value !== 'object' || value === null) return 16
  if (value instanceof Uint8Array) return 200 + value.length
  let bytes = 64
  for (const item of value instanceof Map ? value : Object.values(value)) bytes += estimateValueBytes(item)
  return bytes
}

/** Converts input to leaf columns of the table. Only input without a columnar shortcut is converted row by row. */
export class BatchConverter {
  readonly recordConverter: RecordConverter
  private readonly leavesByField: Map<Field, Leaf[]>
  private readonly findFieldIndex: (name: string) => number | undefined
  private readonly bboxFieldIds: Set<number | undefined>
  /** The top-level fields other than the bbox columns. */
  private readonly storedFields: Field[]
  private pendingRows: Row[] = []
  private pendingBytes = 0

  /** `geometryName` is the column that takes the geometry of Features. */
  constructor(
    private readonly target: CoercionTarget,
    private readonly geometryName: string | undefined,
  ) {
    this.recordConverter = new RecordConverter(target, geometryName)
    this.leavesByField = groupLeavesByField(target.schema)
    this.findFieldIndex = createFieldFinder(target.schema.fields)
    this.bboxFieldIds = listBboxFieldIds(target.geometry)
    this.storedFields = target.schema.fields.filter(({ id }) => !this.bboxFieldIds.has(id))
  }

  /** Yields the rows of `batch`. Some may be held until a later call. Throws `RejectedError` for an invalid row. */
  *convertBatch(batch: InputBatch): Generator<TableRows> {
    if (!('records' in batch)) {
      yield this.convertColumns(batch)
      return
    }
    const rows = this.convertJson(batch)
    if (rows) {
      yield* this.flush()
      yield rows
      return
    }
    for (const record of batch.records) {
      for (const row of this.recordConverter.convertRecord(record)) {
        this.pendingBytes += estimateValueBytes(row)
        if (this.pendingRows.push(row) === BATCH_ROWS || this.pendingBytes >= MAX_BATCH_BYTES) yield this.takePending()
      }
    }
  }

  /** Makes the checks that need all of the input, and yields the rows that are still held. */
  *finish(): Generator<TableRows> {
    this.recordConverter.finish()
    yield* this.flush()
  }

  /** Yields the rows that are held. */
  *flush(): Generator<TableRows> {
    if (this.pendingRows.length > 0) yield this.takePending()
  }

  /** Returns the rows of `batch`, or undefined if its records must be converted one by one. */
  private convertJson({ json }: RecordBatch): TableRows | undefined {
    if (!json) return undefined
    const { records } = json.block
    if (records.length < MIN_BLOCK_ROWS && records[records.length - 1].end - records[0].start < MIN_BLOCK_BYTES)
      return undefined
    const result = runUnlessRejected(() => convertJsonBlock(json.block, this.target, this.geometryName))
    const line = result?.firstFeatureLine
    if (line !== undefined) this.recordConverter.addFeatureWithoutCrs({ file: json.file, line })
    return result?.rows
  }

  private takePending(): TableRows {
    this.pendingBytes = 0
    return { columns: this.shredFields(this.storedFields, this.pendingRows.splice(0)) }
  }

  private shredFields(fields: Field[], rows: Row[]): Map<number, Column> {
    const columns = shredRows({ kind: 'struct', fields }, rows)
    const leaves = fields.flatMap((field) => this.leavesByField.get(field) as Leaf[])
    return indexByFieldId(leaves, columns)
  }

  private convertColumns(batch: ColumnBatch): TableRows {
    const { declarations, rowCount, getPosition } = batch
    if (declarations)
      runAtPosition(
        () => getPosition(0),
        () => this.recordConverter.checkDeclaredCrs(declarations),
      )
    const fields = batch.columns.map(
      ({ name }): Field | undefined => this.target.schema.fields[this.findFieldIndex(name) ?? -1],
    )
    const result: Required<TableRows> = { columns: new Map(), rowBounds: new Map() }
    const decodedFields = new Set<Field>()
    const remainingColumns = batch.columns.filter((column, index) => {
      const field = fields[index]
      if (!field) return !column.isCovering
      if (fields.indexOf(field) !== fields.lastIndexOf(field)) return true
      if (this.bboxFieldIds.has(field.id)) return false
      const decoded = runUnlessRejected(() => this.decodeField(column, field, rowCount))
      if (!decoded) return true
      for (const [id, leafColumn] of decoded.columns) result.columns.set(id, leafColumn)
      for (const [id, bounds] of decoded.rowBounds ?? []) result.rowBounds.set(id, bounds)
      decodedFields.add(field)
      return false
    })
    const remainingFields = this.storedFields.filter((field) => !decodedFields.has(field))
    if (remainingColumns.length === 0 && remainingFields.length === 0) return result

    const coerceRow = createRowCoercer(this.target, decodedFields)
    const values = remainingColumns.map((column) => column.listValues())
    const input: Record<string, unknown> = Object.fromEntries(remainingColumns.map(({ name }) => [name, null]))
    const rows: Row[] = []
    runAtPosition(
      () => getPosition(rows.length),
      () => {
        while (rows.length < rowCount) {
          for (let index = 0; index < values.length; index++)
            input[remainingColumns[index].name] = values[index][rows.length]
          rows.push(coerceRow(input))
        }
      },
    )
    return { ...result, columns: new Map([...result.columns, ...this.shredFields(remainingFields, rows)]) }
  }

  /** Returns `column` as the leaves of `field`, or undefined if its values must be converted one by one. */
  private decodeField(column: InputColumn, field: Field, rowCount: number): TableRows | undefined {
    const leaves = this.leavesByField.get(field) as Leaf[]
    if (leaves.length === 0) return undefined
    const { geometry } = this.target
    const geometryColumn = geometry.find(({ fieldId }) => fieldId === field.id)
    if (geometryColumn) {
      const id = geometryColumn.fieldId
      const decoded = decodeGeometryColumn(column.decodeByteArrays, leaves[0], geometryColumn)
      return decoded && { columns: new Map([[id, decoded.column]]), rowBounds: new Map([[id, decoded.bounds]]) }
    }
    const cells = leaves[0].fieldPath.length > 1 && column.getJsonCells?.()
    if (cells) {
      const shredder = new JsonShredder(this.target, rowCount)
      shredder.addColumn(field, cells)
      return shredder.finish()
    }
    const hasNestedGeometry = [...walkFields(field.type)].some((child) => findTargetColumn(child.field, '', geometry))
    const columns = hasNestedGeometry || findTargetColumn(field, '', geometry) ? undefined : column.decodeLeaves(leaves)
    return columns && { columns: indexByFieldId(leaves, columns) }
  }
}
