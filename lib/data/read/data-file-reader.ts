import { RejectedError } from '../../common/errors.js'
import { buildMessage } from '../../common/message.js'
import type { ParquetFile } from '../../parquet/file.js'
import type { Storage } from '../../storage/storage.js'
import { type Field, getChildFields } from '../../types/type.js'
import { openTextFile, type TextFile } from '../text/text-file.js'
import type { TextLayout } from '../text/text-layout.js'
import type { Batch } from './batch.js'
import { loadDeletes } from './deletes.js'
import { addNameMappingIfNeeded, createFieldPathMatcher } from './field-matching.js'
import type { FileScanTask } from './file-scan-task.js'
import { type BatchOptions, type Deletes, openTaskFile, ProjectedFileReader } from './projected-file-reader.js'
import type { ReadTarget } from './read-target.js'

/** Reads a data file as leaf columns of its table, and marks the rows that the delete files of its task remove. */
export class DataFileReader extends ProjectedFileReader {
  private deletes: Deletes | undefined

  constructor(
    private readonly storage: Storage,
    task: FileScanTask,
    target: ReadTarget,
    parquet: ParquetFile,
  ) {
    super(task, target, parquet)
  }

  protected override async loadDeletes(): Promise<Deletes | undefined> {
    if (this.task.deletes.length > 0) this.deletes ??= await loadDeletes(this.storage, this.task, this.target)
    return this.deletes
  }
}

/** Reads a text file, and adds the line to an error about a row. */
class TextFileReader extends DataFileReader {
  override async *readBatches(options: BatchOptions): AsyncGenerator<Batch> {
    try {
      yield* super.readBatches(options)
    } catch (cause) {
      if (!(cause instanceof RejectedError) || cause.context.row === undefined) throw cause
      const line = await (this.parquet as TextFile).findLine(cause.context.row)
      const problem = buildMessage`${cause.problem} That row is on line ${line}.`
      throw new RejectedError(cause.code, problem, { ...cause.context, line, fix: cause.fix, cause })
    }
  }
}

/** Returns `layout` with the type string wherever `target` has it, so that `1.50` and `TRUE` keep their spelling. */
function adoptStringTypes(layout: TextLayout, file: ParquetFile, target: ReadTarget): TextLayout {
  const matchFieldPath = createFieldPathMatcher(file, target)
  const stringFields = new Set(
    target.schema.fields.flatMap((field) => (field.type.kind === 'string' ? matchFieldPath([field]) : [])),
  )
  const fields = file.schema.fields.map(
    (field): Field =>
      stringFields.has(field) && getChildFields(field.type).length === 0
        ? { ...field, type: { kind: 'string' } }
        : field,
  )
  return { ...layout, schema: { kind: 'struct', fields } }
}

/** Reads the footer of the file of `task`, and returns a reader of its rows in the schema of `target`. */
export async function openDataFile(storage: Storage, task: FileScanTask, target: ReadTarget): Promise<DataFileReader> {
  const parquet = await openTaskFile(storage, task)
  if (task.text)
    return new TextFileReader(
      storage,
      task,
      target,
      openTextFile(storage, task, adoptStringTypes(task.text, parquet, target)),
    )
  return new DataFileReader(storage, task, addNameMappingIfNeeded(parquet, target), parquet)
}
