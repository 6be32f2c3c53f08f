import type { Command } from 'commander'
import type { GeometryChoices, SetGeometryOptions } from '../../actions/tag/set-geometry.js'
import { collectGeometry } from '../arguments.js'
import { describeResult } from '../describe-result.js'
import { DRY_RUN_FLAG, TABLE_ARGUMENT } from '../flags.js'
import { runAndPrint } from '../session.js'

export function addSetGeometryCommand(program: Command): void {
  const command = program
    .command('set-geometry')
    .description('tag columns as geometry, or untag them, without touching data')
    .argument(...TABLE_ARGUMENT)
    .argument('[column=encoding...]', 'wkb or ewkb for binary, wkt or geojson for text, none to untag', collectGeometry)
    .option('--primary <column>', 'the geometry column that queries, exports and clustering use by default')
    .option(...DRY_RUN_FLAG)
  command.action(async (table: string, geometry: GeometryChoices, flags: Omit<SetGeometryOptions, 'table'>) => {
    const { setGeometry } = await import('../../actions/tag/set-geometry.js')
    await runAndPrint(
      command,
      (context) => setGeometry(context, { ...flags, table, geometry }),
      (result) => describeResult(result, flags.dryRun),
    )
  })
}
