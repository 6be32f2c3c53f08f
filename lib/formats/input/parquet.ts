import { MiB } from '../../common/units.js'
import type { RowSpan } from '../../data/read/batch.js'
import { createColumnReader } from '../../data/read/column-readers.js'
import { DataFileReader } from '../../data/read/data-file-reader.js'
import type { FileScanTask } from '../../data/read/file-scan-task.js'
import { groupLeavesByField, indexLeavesById } from '../../data/read/read-target.js'
import { getGeometryDeclarations } from '../../detect/declarations.js'
import { GEO_KEY, readGeoMetadata } from '../../geometry/geoparquet.js'
import { buildNameMapping } from '../../iceberg/name-mapping.js'
import { assignFieldIds } from '../../iceberg/schema.js'
import { assembleRowsAs } from '../../parquet/assemble.js'
import type { Column } from '../../parquet/column.js'
import { openParquet } from '../../parquet/file.js'
import { getLeafField, type Leaf } from '../../parquet/schema.js'
import { decodePrimitives } from '../../scan/row-values.js'
import type { Storage, StoredObject } from '../../storage/storage.js'
import { mapFields } from '../../types/map-fields.js'
import { type Field, getChildFields, type Type } from '../../types/type.js'
import type { ColumnBatch, InputColumn } from './input-format.js'

const BATCH_BYTES = 2 * MiB

/** Returns whether `from` has the members of `to` in the same order, and primitives whose cast checks every value. */
function isCastable(from: Type, to: Type): boolean {
  if (from.kind === 'decimal' && to.kind === 'decimal') return from.scale === to.scale && from.precision <= to.precision
  if (from.kind === 'float' && to.kind === 'float') return from.bits <= to.bits
  const [fromFields, toFields] = [getChildFields(from), getChildFields(to)]
  return (
    from.kind === to.kind &&
    fromFields.length === toFields.length &&
    fromFields.every(({ name, type }, index) => name === toFields[index].name && isCastable(type, toFields[index].type))
  )
}

/** `leaves` are those of the file's top-level `field`, and `columns` their rows in `span`. */
function createInputColumn(
  task: FileScanTask,
  field: Field,
  leaves: Leaf[],
  columns: Column[],
  span: RowSpan,
): InputColumn {
  const { name, type } = field
  return {
    name,
    listValues: () =>
      assembleRowsAs({ kind: 'struct', fields: [field] }, columns, span.rowCount, decodePrimitives).map(
        (row) => row[name],
      ),
    decodeLeaves(targets) {
      if (!isCastable(type, targets[0].fieldPath[0].type)) return undefined
      return targets.map((target, index) => {
        const match = { depth: target.fieldPath.length, source: leaves[index], isExact: true }
        return createColumnReader(task, match, target).read([columns[index]], span)
      })
    },
    decodeByteArrays: () =>
      ['string', 'binary', 'geometry', 'geography'].includes(type.kind)
        ? { leaf: leaves[0], column: columns[0] }
        : undefined,
  }
}

/** Yields the rows of the Parquet file `stored`, with its own column names. */
export async function* readParquetBatches(storage: Storage, stored: StoredObject): AsyncGenerator<ColumnBatch> {
  const parquet = await openParquet(storage, stored)
  const declarations = getGeometryDeclarations(parquet)
  const geo = readGeoMetadata(parquet.keyValues.get(GEO_KEY))
  const coveringNames = new Set([...geo.values()].map(({ covering }) => covering?.xmin[0]))
  const schema = assignFieldIds(mapFields(parquet.schema, (field) => ({ ...field, id: undefined })))
  const task = { ...stored, rows: parquet.rowCount, constants: new Map(), deletes: [], sequenceNumber: 0 }
  const reader = new DataFileReader(
    storage,
    task,
    { schema, nameMapping: buildNameMapping(schema), byName: true },
    parquet,
  )
  const fieldIds = [...indexLeavesById(schema).keys()]
  const leavesByField = groupLeavesByField(schema)
  for (const rowGroup of parquet.rowGroups) {
    for await (const batch of reader.readBatches({ rowGroup, fieldIds, batchBytes: BATCH_BYTES })) {
      const columns = Array.from(leavesByField, ([field, leaves]) => {
        const leafColumns = leaves.map((leaf) => batch.columns.get(getLeafField(leaf).id as number) as Column)
        const column = createInputColumn(task, field, leaves, leafColumns, batch)
        return { ...column, isCovering: coveringNames.has(field.name) }
      })
      const getPosition: ColumnBatch['getPosition'] = (row) => ({ file: stored.location, row: batch.firstRow + row })
      yield { rowCount: batch.rowCount, columns, declarations, getPosition }
    }
  }
}
