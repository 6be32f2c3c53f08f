import { sumBy } from '../common/collections.js'
import { MiB } from '../common/units.js'
import { getGroupTarget } from '../data/read/opaque-columns.js'
import { indexLeavesById } from '../data/read/read-target.js'
import { DataFileWriter } from '../data/write/data-file-writer.js'
import { type EncodedRowGroup, encodeRowGroups } from '../data/write/row-group-encoder.js'
import type { DataFile } from '../iceberg/data-file.js'
import type { Arena } from '../parquet/arena.js'
import type { Column } from '../parquet/column.js'
import type { Storage } from '../storage/storage.js'
import { createDataFileLocation } from '../table/file-names.js'
import { countLeaf, createRewriteCounters } from './counters.js'
import { layOutCell } from './row-groups.js'
import { concatPartColumns, estimateRowsBytes, getRowBounds, type Rows } from './rows.js'
import type { RewritePlan, RewriteTarget } from './types.js'

const MAX_ROW_GROUP_BYTES = 64 * MiB

/** Rows without bounds get separate files, since one null prevents a SQL filter from skipping a file. */
type FileKind = 'bounded' | 'unbounded'

/**
 * Writes the cells of one file group to output files. Consecutive cells share a file until it reaches the target size.
 */
export class CellWriter {
  readonly outputFiles: DataFile[] = []
  readonly written = createRewriteCounters()
  private readonly openWriters = new Map<FileKind, DataFileWriter>()
  private readonly target: RewriteTarget

  constructor(
    private readonly storage: Storage,
    private readonly plan: RewritePlan,
    private readonly group: number,
    /** Holds the compressed pages of one cell. */
    private readonly pageArena: Arena,
  ) {
    this.target = getGroupTarget(plan.target, plan.groups[group])
  }

  async writeCell(parts: Rows[], arena: Arena): Promise<void> {
    const { options, groups } = this.plan
    const { target } = this
    const rowCount = sumBy(parts, (part) => part.rowCount)
    const geometries = new Map<number, Column>()
    const getColumn = (id: number): Column => geometries.get(id) ?? concatPartColumns(parts, id, arena)
    const rowBounds = target.geometry.map(({ fieldId }, index) => {
      const keepColumn = (): Column => geometries.set(fieldId, getColumn(fieldId)).get(fieldId) as Column
      return getRowBounds(parts, target, index, keepColumn, arena)
    })

    const rowGroupRows = Math.min(
      options.rowGroupRows,
      Math.ceil((rowCount * MAX_ROW_GROUP_BYTES) / sumBy(parts, estimateRowsBytes)),
    )
    const { bounded, unbounded } = layOutCell(
      rowBounds[0]?.bboxes,
      rowCount,
      rowGroupRows,
      !groups[this.group].cellMap,
      arena,
    )
    this.pageArena.used = 0
    const layouts = [...bounded, ...unbounded]
    const encoded = await encodeRowGroups(target, { getColumn, rowBounds }, layouts, arena, this.pageArena)
    for (const [index, rowGroup] of encoded.entries())
      await this.appendRowGroup(index < bounded.length ? 'bounded' : 'unbounded', rowGroup)
  }

  /** Finishes the open output files. A later cell starts new ones. */
  async closeFiles(): Promise<void> {
    for (const kind of this.openWriters.keys()) await this.closeFile(kind)
  }

  async abort(): Promise<void> {
    await Promise.allSettled([...this.openWriters.values()].map((writer) => writer.abort()))
  }

  private async appendRowGroup(kind: FileKind, rowGroup: EncodedRowGroup): Promise<void> {
    const { id, options, groups } = this.plan
    const { target } = this
    const { specId, partition } = groups[this.group]
    const createWriter = (): DataFileWriter => {
      const location = createDataFileLocation(
        target.dataDirectory,
        target.tableUuid,
        { rewriteId: id, group: this.group },
        target.objectStorage,
      )
      return new DataFileWriter(this.storage, target, { location, specId, partition })
    }
    const writer = this.openWriters.get(kind) ?? createWriter()
    this.openWriters.set(kind, writer)
    await writer.writeEncoded(rowGroup)
    for (const [fieldId, { index }] of indexLeavesById(target.schema)) {
      countLeaf(this.written, fieldId, rowGroup.chunks[index].entryCount, rowGroup.chunks[index].valueCount)
    }
    if (writer.size >= options.targetFileBytes) await this.closeFile(kind)
  }

  private async closeFile(kind: FileKind): Promise<void> {
    this.outputFiles.push(await (this.openWriters.get(kind) as DataFileWriter).close())
    this.openWriters.delete(kind)
  }
}
