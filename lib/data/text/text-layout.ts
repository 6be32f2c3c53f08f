import type { StructType } from '../../types/type.js'
import type { TextFormatName } from './extensions.js'

/** A run of whole records that can be parsed without the rest of its file. Offsets count uncompressed bytes. */
export interface Split {
  start: number
  end: number
  /** The line at `start`, counted from 1. */
  line: number
  rowCount: number
}

/** What one scan of a text file finds: the equivalent of a footer. It is stored in rewrite plans. */
export interface TextLayout<Dialect = unknown> {
  format: TextFormatName
  isGzipped: boolean
  /** The syntax of the file, in the terms of its format. */
  dialect: Dialect
  schema: StructType
  splits: Split[]
  /** For each top-level field, the index of the first split in which it has a value. Infinite if it has none. */
  firstValueSplits: number[]
  /** What the user should check in the file. */
  warnings?: string[]
  /** Footer metadata, such as the declaration of a geometry column. */
  keyValues?: Map<string, string>
}
