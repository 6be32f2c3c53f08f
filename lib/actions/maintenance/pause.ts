import type { TableMetadata } from '../../iceberg/metadata.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { getTableSettings, setTableSettings } from '../../table/properties.js'
import { buildTableResult, type TableResult } from '../table-result.js'

export interface PauseOptions {
  table: string
  dryRun?: boolean
}

/** Makes the pipeline skip a table. Jobs that name the table still work. */
export async function pauseTable(context: Context, { table, dryRun }: PauseOptions): Promise<TableResult> {
  const setPaused = ({ metadata }: { metadata: TableMetadata }): TableMetadata =>
    setTableSettings(metadata, { paused: getTableSettings(metadata).paused ?? 'paused by hand' })
  return buildTableResult(context, await updateTable(context, table, setPaused, { dryRun }))
}

export async function resumeTable(context: Context, { table, dryRun }: PauseOptions): Promise<TableResult> {
  return buildTableResult(
    context,
    await updateTable(context, table, ({ metadata }) => setTableSettings(metadata, { paused: null }), { dryRun }),
  )
}
