import type { Command } from 'commander'
import type { DropOptions, DropResult } from '../../actions/maintenance/drop.js'
import { buildMessage, type MessageText, referToJob } from '../../common/message.js'
import { formatCount, formatSize } from '../../common/units.js'
import { DRY_RUN_FLAG } from '../flags.js'
import { runOnTables, TABLES_ARGUMENT } from '../table-selection.js'

function describeDrop(result: DropResult, dryRun?: boolean): MessageText {
  const { table, metadataLocation, removedFiles, removedBytes, keptFiles } = result
  const dropped = `${dryRun ? 'Would drop' : 'Dropped'} ${table}`
  if (metadataLocation && dryRun) return `${dropped} from the catalog, and keep its files.`
  if (metadataLocation)
    return buildMessage`${dropped} from the catalog, and kept its files. ${referToJob('register', { metadataLocation, table })} restores it.`
  const kept = keptFiles > 0 ? `, except ${formatCount(keptFiles, 'file')} that geoberg did not write` : ''
  return `${dropped} with ${formatCount(removedFiles, 'file')} (${formatSize(removedBytes)})${kept}. Its source is unchanged.`
}

export function addDropCommand(program: Command): void {
  program
    .command('drop')
    .description('remove a table and the files that geoberg wrote for it, never a source file')
    .argument(...TABLES_ARGUMENT)
    .option('--force', 'drop it even if it may hold the only copy of some rows')
    .option(...DRY_RUN_FLAG)
    .action(async (selection: string, flags: Omit<DropOptions, 'table'>, command: Command) => {
      const { dropTable } = await import('../../actions/maintenance/drop.js')
      await runOnTables(
        command,
        selection,
        (context, table) => dropTable(context, { ...flags, table }),
        (result) => describeDrop(result, flags.dryRun),
      )
    })
}
