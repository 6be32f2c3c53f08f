import { Message } from '../../common/message.js'
import { adoptHavasuBounds, updateHavasuBounds } from '../../data/statistics/havasu-bounds.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { reconcileGeometryTags } from '../../table/geometry-tags.js'
import { setTableSettings } from '../../table/properties.js'
import { getStateDirectory, readState, updateState } from '../../table/state.js'
import type { SyncResult } from '../sync/options.js'
import { buildTableResult } from '../table-result.js'
import { readTablePrimaryIds, recordPrimaryGeometry } from './primary-geometry.js'
import { findReencodedFieldIds } from './set-geometry.js'
import { Tagger, type TaggerOptions, type TaggerState } from './tagger.js'

export interface TagTableOptions extends TaggerOptions {
  havasuBounds?: boolean
  bboxColumns?: boolean
  dryRun?: boolean
}

export interface TagTableResult extends SyncResult {
  /** For each column that looks like geometry and was not tagged, the reason. */
  passedOver: string[]
}

/**
 * Updates a user-managed table in one commit: tags the geometry columns whose values are all valid, restores the
 * geometry tags that an external writer erased, and adds or removes Havasu bounds.
 */
export async function tagTable(context: Context, options: TagTableOptions): Promise<TagTableResult> {
  const { table, havasuBounds, bboxColumns, dryRun } = options
  const location = `${getStateDirectory(context, table)}/detection.json`
  const tagger = new Tagger(context, options, (await readState<TaggerState>(context, location))?.value)
  const measured = new Map()
  const committed = await updateTable(
    context,
    table,
    async ({ metadata }) => {
      const restored = reconcileGeometryTags(setTableSettings(metadata, { havasuBounds, bboxColumns }))
      const tagged = await tagger.tagColumns(await adoptHavasuBounds(context.storage, restored))
      if (!tagged) return undefined
      const next = await recordPrimaryGeometry(context, restored, tagged, () =>
        readTablePrimaryIds(context.storage, tagged),
      )
      return updateHavasuBounds(context, next, {
        dryRun,
        boundsCache: measured,
        staleFieldIds: findReencodedFieldIds(metadata, tagged),
      })
    },
    { dryRun },
  )
  const state = tagger.getState(committed.table.metadata)
  if (!dryRun) await updateState(context, location, () => state)
  for (const message of state.warnings?.map((parts) => new Message(parts)) ?? state.passedOver)
    context.onWarning(message)
  const pending = tagger.unfinished && { kind: 'footers' as const, ...tagger.unfinished }
  return {
    ...(await buildTableResult(context, committed)),
    passedOver: state.passedOver,
    ...(pending && { pending }),
  }
}
