import { isDeepStrictEqual } from 'node:util'
import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import type { FormatVersion } from '../../../iceberg/metadata.js'
import { parseGlueType } from '../../../types/glue.js'
import type { PrimitiveType, Type } from '../../../types/type.js'
import { toTableType } from './schema-merge.js'

const CAST_KINDS = ['boolean', 'int', 'float', 'decimal', 'string', 'binary', 'date', 'timestamp']

/** An entry of the `casts` option. */
export interface ColumnCast {
  column: string
  type: PrimitiveType
}

/** Parses the Glue types of `casts` into those of a table of `version`. Throws `RejectedError` unless each is a scalar. */
export function parseCasts(casts: Record<string, string> | undefined, version: FormatVersion): ColumnCast[] {
  return Object.entries(casts ?? {}).map(([column, text]) => {
    const type = parseGlueType(text)
    if (CAST_KINDS.includes(type.kind)) return { column, type: toTableType(type, version) as PrimitiveType }
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('casts')} gives column ${column} the type ${text}, expected a boolean, number, string, binary, date or timestamp type.`,
      { column, fix: `Name a nested field by its path, such as ${column}.element.` },
    )
  })
}

export const matchesCast = (tableType: Type, { type }: ColumnCast): boolean => isDeepStrictEqual(tableType, type)
