import picomatch from 'picomatch'
import type { PipelineSettings } from './settings.js'

export const TARGET_DATABASE_SUFFIX = '_geo'

/** Returns whether `databases`, `include` and `exclude` select `table`. */
export function isSelected({ databases, include, exclude }: PipelineSettings, table: string): boolean {
  const matchesAny = (patterns: string[]): boolean => patterns.some((pattern) => picomatch.isMatch(table, pattern))
  return databases.includes(table.split('.')[0]) && matchesAny(include) && !matchesAny(exclude)
}

/** Returns the source table of the target table `table`. Any other name is returned unchanged. */
export function getSourceTableName(settings: PipelineSettings, table: string): string {
  const database = settings.databases.find((name) => table.startsWith(`${name}${TARGET_DATABASE_SUFFIX}.`))
  return database ? database + table.slice(table.indexOf('.')) : table
}

export function getTargetTableName(table: string): string {
  return table.replace('.', `${TARGET_DATABASE_SUFFIX}.`)
}
