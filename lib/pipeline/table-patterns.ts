import picomatch from 'picomatch'
import { GeobergError, NotFoundError } from '../common/errors.js'
import { GLUE_PREFIX } from '../sources/resolve-source.js'
import type { Context } from '../table/context.js'
import { getTableSettings } from '../table/properties.js'
import { getTargetTableName, TARGET_DATABASE_SUFFIX } from './contract/table-names.js'

export function isTablePattern(text: string): boolean {
  return picomatch.scan(text).isGlob
}

export function removeGluePrefix(text: string): string {
  return text.startsWith(GLUE_PREFIX) ? text.slice(GLUE_PREFIX.length) : text
}

export function createNoMatchError(pattern: string): NotFoundError {
  return new NotFoundError('TABLE_NOT_FOUND', `No table matches ${pattern}.`, { table: pattern })
}

/** Returns the source that the table `name` records: undefined if it has none, and null if it is no Iceberg table. */
async function readSourceId({ catalog }: Context, name: string): Promise<string | null | undefined> {
  try {
    const table = await catalog.load(name)
    return table ? getTableSettings(table.metadata).source : null
  } catch (error) {
    if (error instanceof GeobergError && error.code === 'WRONG_TABLE_KIND') return null
    throw error
  }
}

/**
 * Returns the Iceberg tables that `text` selects: a name or a pattern, of the tables or of their Glue sources. An
 * unknown name is returned unchanged. Throws `NotFoundError` if a pattern matches nothing.
 */
export async function resolveTableNames(context: Context, text: string): Promise<string[]> {
  const name = removeGluePrefix(text)
  const isSourceOf = async (source: string, target: string): Promise<boolean> =>
    (await readSourceId(context, target)) === GLUE_PREFIX + source
  if (!isTablePattern(name)) {
    const target = getTargetTableName(name)
    const isIceberg = name === text && (await readSourceId(context, name)) !== null
    return [!isIceberg && (await isSourceOf(name, target)) ? target : name]
  }
  const matches = picomatch(name)
  const tables: string[] = []
  for (const table of await context.catalog.list()) {
    const source = table.replace(`${TARGET_DATABASE_SUFFIX}.`, '.')
    if ((name === text && matches(table)) || (matches(source) && (await isSourceOf(source, table)))) tables.push(table)
  }
  if (tables.length === 0) throw createNoMatchError(text)
  return tables
}
