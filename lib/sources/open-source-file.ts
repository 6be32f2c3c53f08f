import { NotFoundError, RejectedError } from '../common/errors.js'
import type { FileScanTask } from '../data/read/file-scan-task.js'
import { findTextFormat, type TextFormatName } from '../data/text/extensions.js'
import { openTextFile, scanTextFile } from '../data/text/text-file.js'
import type { TextDeclaration } from '../data/text/text-format.js'
import type { TextLayout } from '../data/text/text-layout.js'
import { openParquet, type ParquetFile } from '../parquet/file.js'
import type { Storage } from '../storage/storage.js'
import { SkippedSourceError, type SourceFile } from './source.js'

const SAMPLED_SPLIT_COUNT = 4

/** A listed file, with what its catalog declares if it is text, and with the layout that opening it has cached. */
export type OpenedSourceFile = SourceFile & { declaration?: TextDeclaration; textLayout?: TextLayout }

/** Returns the text format that the catalog or else the extension gives `file`, or undefined for Parquet. */
export function getTextFormat(file: OpenedSourceFile): TextFormatName | undefined {
  return file.declaration?.format ?? findTextFormat(file.location)
}

/** Opens the listed `file`. A text file is scanned the first time, which reads all of it. */
export async function openSourceFile(storage: Storage, file: OpenedSourceFile): Promise<ParquetFile> {
  const format = getTextFormat(file)
  if (!format) return openParquet(storage, file)
  file.textLayout ??= await scanTextFile(storage, file, format, { declaration: file.declaration })
  return openTextFile(storage, file, file.textLayout)
}

/**
 * Opens `file` to find out whether it has geometry. Of a text file, only the first rows are scanned. Throws
 * `SkippedSourceError` if those are malformed, since nothing shows that the source is a spatial one.
 */
export async function openSourceSample(storage: Storage, file: OpenedSourceFile): Promise<ParquetFile> {
  const format = getTextFormat(file)
  if (!format) return openParquet(storage, file)
  try {
    const options = { declaration: file.declaration, maxSplitCount: SAMPLED_SPLIT_COUNT }
    return openTextFile(storage, file, await scanTextFile(storage, file, format, options))
  } catch (cause) {
    if (!(cause instanceof RejectedError) || cause instanceof NotFoundError) throw cause
    throw new SkippedSourceError(cause.code, cause.problem, { ...cause.context, fix: cause.fix, cause })
  }
}

/** Returns the members that a scan task needs if `file`, which has been opened, is text. */
export function getTextTaskFields({ textLayout }: OpenedSourceFile): Pick<FileScanTask, 'format' | 'text'> {
  return textLayout ? { format: textLayout.format.toUpperCase(), text: textLayout } : {}
}
