import type { Context } from '../table/context.js'
import { applyPartitionTypes } from './partition-types.js'
import { createPathSource } from './path-source.js'
import type { Source } from './source.js'
import { createTableSource, TABLE_PREFIX } from './table-source.js'

export interface SourceOptions {
  /** Accept a Glue table that Lake Formation governs, although the target table will not have its filters. */
  allowLakeFormation?: boolean
  /** Globs of files and directories to leave out. */
  exclude?: string[]
  /** Glue type names by partition key. */
  partitionTypes?: Record<string, string>
}

export const GLUE_PREFIX = 'glue:'

async function createFileSource(context: Context, text: string, options: SourceOptions): Promise<Source> {
  if (!text.startsWith(GLUE_PREFIX))
    return createPathSource(context.storage, text, { exclude: options.exclude, onWarning: context.onWarning })
  const { createGlueSource } = await import('./glue-source.js')
  return createGlueSource(context, text.slice(GLUE_PREFIX.length), options)
}

/** Returns the source for `text`: a file, directory or glob, `glue:db.table`, or `table:db.table` for Iceberg. */
export async function resolveSource(context: Context, text: string, options: SourceOptions = {}): Promise<Source> {
  if (text.startsWith(TABLE_PREFIX)) return createTableSource(context, text.slice(TABLE_PREFIX.length))
  const source = await createFileSource(context, text, options)
  return { ...source, list: async () => applyPartitionTypes(await source.list(), options.partitionTypes) }
}
