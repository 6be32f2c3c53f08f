import * as z from 'zod'
import type { GlueTable } from '../catalog/glue-api.js'
import { RejectedError } from '../common/errors.js'

/** Returns the exclude patterns of the crawler of `table`, which stores them as absolute globs in a table parameter. */
export function getCrawlerExclusions(table: GlueTable, name: string): string[] {
  const text = table.Parameters?.exclusions || '[]'
  try {
    return z.array(z.string()).parse(JSON.parse(text))
  } catch (cause) {
    throw new RejectedError(
      'UNSUPPORTED_SOURCE',
      `The parameter exclusions of ${name} is ${text}, expected a JSON array of patterns.`,
      { table: name, cause, fix: 'Correct or remove it in Glue.' },
    )
  }
}
