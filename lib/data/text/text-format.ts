import { KiB, MiB } from '../../common/units.js'
import type { Field, Type } from '../../types/type.js'
import type { Cells } from './cells.js'
import type { TextFormatName } from './extensions.js'
import type { Split, TextLayout } from './text-layout.js'
import type { TextReader } from './text-reader.js'

/** Small enough that a split's objects are collected young, and that sampling one is cheap. */
export const SPLIT_BYTES = 256 * KiB
export const MAX_RECORD_BYTES = 256 * MiB

/** How a catalog says that a file is read. Without it, the syntax and the types are inferred. */
export interface TextDeclaration<Options = unknown> {
  format: TextFormatName
  columns: Field[]
  options: Options
}

export interface ScanOptions<Options = unknown> {
  declaration?: TextDeclaration<Options>
  /** Stops the scan early, for a sample. */
  maxSplitCount?: number
}

export interface ParsedSplit {
  /** Returns one cell per row for the top-level field at `fieldIndex` of the schema, to be read as `type`. */
  getCells(fieldIndex: number, type: Type): Cells
  /** Returns the line on which `row` starts. `row` is counted from the start of the split. */
  getLine(row: number): number
  /** Parses the cell of a struct, list or map into arrays, objects and scalars. */
  parseNested(cell: string, type: Type): unknown
}

/** A format of source files that have no footer. */
export interface TextFormat<Dialect = unknown, Options = unknown> {
  /** Reads the whole file once, to infer its schema and split it. Throws `RejectedError` for a malformed record. */
  scan(reader: TextReader, options: ScanOptions<Options>): Promise<ScanResult<Dialect>>
  /** Parses the `bytes` of `split`. */
  parseSplit(bytes: Buffer, split: Split, dialect: Dialect, location: string): ParsedSplit
}

export type ScanResult<Dialect> = Omit<TextLayout<Dialect>, 'format' | 'isGzipped'>

/** A byte string has one character for each byte of UTF-8 text, so its offsets are those of the bytes. */
export const toByteString = (text: string): string => Buffer.from(text).toString('latin1')
export const fromByteString = (bytes: string): string => Buffer.from(bytes, 'latin1').toString()

/** Returns the number of times that `character` occurs in `text`. */
export function countCharacter(text: string, character: string): number {
  let count = 0
  for (let index = text.indexOf(character); index >= 0; index = text.indexOf(character, index + 1)) count++
  return count
}
