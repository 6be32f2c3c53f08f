import type { GeometryEncoding } from '../types/type.js'
import type { Expression, GeometryLiteral, Literal } from './tree.js'

/** A value of INSERT. `formatPosition` returns its position for a message, such as `line 2, column 7`. */
export type InsertValue = { formatPosition(): string } & (
  | { kind: 'literal'; literal: Literal }
  | { kind: 'geometry'; geometry: GeometryLiteral }
  | { kind: 'default' }
  | { kind: 'list'; elements: InsertValue[] }
  | { kind: 'map'; entries: [key: InsertValue, value: InsertValue][] }
  | { kind: 'struct'; members: [name: string, value: InsertValue][] }
)

interface TableStatement {
  /** The parts of the table's name, of which the first may be a catalog. A Parquet path is a single part. */
  table: string[]
  /** Returns the line on which the statement starts, counted from 1. */
  getLine(): number
}

export interface SetGeometryStatement extends TableStatement {
  kind: 'setGeometry'
  geometry: Record<string, GeometryEncoding | 'none'>
}

/** The options of `cluster` that the OPTIONS of CREATE SPATIAL INDEX can set. */
export interface IndexOptions {
  targetFileBytes?: number
  rowGroupRows?: number
  memoryBytes?: number
  workers?: number
  compressionLevel?: number
  all?: boolean
}

export interface CreateIndexStatement extends TableStatement {
  kind: 'createIndex'
  column: string
  /** The text of the filter, which has been parsed without an error. */
  where?: string
  options: IndexOptions
  /** The keys of OPTIONS that Iceberg defines, and that have no effect here. */
  ignoredOptions: string[]
}

export interface InsertStatement extends TableStatement {
  kind: 'insert'
  /** Absent if each row has a value for every column of the table. */
  columns?: string[]
  /** All rows have the same length. */
  rows: InsertValue[][]
}

export interface SelectStatement extends TableStatement {
  kind: 'select'
  /** Paths as the `columns` option takes them. Absent for `*`. */
  columns?: string[]
  where?: Expression
  limit?: number
}

export interface CountStatement extends TableStatement {
  kind: 'count'
  where?: Expression
}

export type Statement = SetGeometryStatement | CreateIndexStatement | InsertStatement | SelectStatement | CountStatement
