import { isTableName, loadTable } from '../catalog/catalog.js'
import { streamLiveFiles } from '../iceberg/live-files.js'
import { toAbsoluteLocation } from '../storage/location.js'
import type { Context } from '../table/context.js'
import { readSourceIndex } from '../table/source-index/source-index.js'
import { createPathSource, isExistingPath } from './path-source.js'

/** Matches text that is meant as a path even if nothing is there. */
const EVIDENT_PATH = /[/\\*?]|\.(geo)?parq(uet)?$/i

/** Returns whether a query reads `text` as a file, directory or glob. A table wins over a path of the same name. */
export async function isQueryPath({ storage, catalog }: Context, text: string): Promise<boolean> {
  const mayBeTable = isTableName(catalog, text)
  const mayBePath =
    EVIDENT_PATH.test(text) || (text !== '' && (await isExistingPath(storage, toAbsoluteLocation(text))))
  return mayBePath && (!mayBeTable || (await catalog.load(text)) === undefined)
}

/** Yields the locations of the files that hold the rows of the table or path `text`, and of a table's source files. */
export async function* listQueriedFiles(context: Context, text: string): AsyncGenerator<string> {
  const { storage, catalog } = context
  if (await isQueryPath(context, text)) {
    for (const { location } of (await (await createPathSource(storage, text)).list()).files) yield location
    return
  }
  const { metadata } = await loadTable(catalog, text)
  for await (const { location } of streamLiveFiles(storage, metadata, { content: 'data' })) yield location
  yield* (await readSourceIndex(storage, metadata))?.sources.keys() ?? []
}
