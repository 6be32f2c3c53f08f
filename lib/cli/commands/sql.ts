import { type Command, Option } from 'commander'
import { SQL_ENGINES } from '../../actions/sql/dialects.js'
import type { SqlOptions } from '../../actions/sql/sql.js'
import { collectValues } from '../arguments.js'
import { BBOX_FLAG, GEOMETRY_COLUMN_FLAG, TABLE_ARGUMENT } from '../flags.js'
import { runAndPrint } from '../session.js'
import { readShapeText } from '../shape-argument.js'

type SqlFlags = Omit<SqlOptions, 'table' | 'bbox' | 'intersects'> & { bbox?: string; intersects?: string }

export function addSqlCommand(program: Command): void {
  program
    .command('sql')
    .description('print a query or a view that is correct, and skips data, in another engine')
    .argument(...TABLE_ARGUMENT)
    .addOption(new Option('--engine <engine>', 'the engine that will run it').choices(SQL_ENGINES).default('duckdb'))
    .option('--view', 'define a view with a geometry column, and a macro or prepared statement that takes any shape')
    .option(...BBOX_FLAG)
    .option('--intersects <shape>', 'WKT, GeoJSON, or a file that holds either')
    .option(
      '--window-crs <crs>',
      "the CRS of --bbox or --intersects, such as EPSG:4326 (default: the column's, or longitude and latitude for GeoJSON)",
    )
    .option(...GEOMETRY_COLUMN_FLAG)
    .option('--where <filter>', 'an SQL condition, as query takes it; may be repeated', collectValues)
    .action(async (table: string, flags: SqlFlags, command: Command) => {
      const { buildWindowSql } = await import('../../actions/sql/sql.js')
      const { parseBbox } = await import('../../scan/window.js')
      const bbox = flags.bbox === undefined ? undefined : parseBbox(flags.bbox)
      const intersects = flags.intersects === undefined ? undefined : readShapeText(flags.intersects)
      await runAndPrint(
        command,
        (context) => buildWindowSql(context, { ...flags, table, bbox, intersects }),
        ({ sql }) => sql,
      )
    })
}
