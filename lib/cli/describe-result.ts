import type { TableResult } from '../actions/table-result.js'
import { formatCount } from '../common/units.js'

/** Returns the state in which a job left its table or, with `dryRun`, would leave it. */
export function describeResult(result: TableResult & { created?: boolean }, dryRun?: boolean): string {
  const [planned, done] = result.created ? ['would be created', 'created'] : ['would change', 'changed']
  const outcome = result.changed ? (dryRun ? planned : done) : 'unchanged'
  const geometry = Object.entries(result.geometry).map(([name, encoding]) => `${name} (${encoding})`)
  return [
    `${result.table}: ${outcome}; ${formatCount(result.rows, 'row')} in ${formatCount(result.files, 'file')}`,
    `  geometry: ${geometry.join(', ') || 'none'}`,
    ...(result.havasuTags === undefined
      ? []
      : [`  Havasu tags: ${result.havasuTags ? 'kept' : 'dropped'} by the catalog`]),
    ...(result.metadataLocation && !dryRun ? [`  metadata: ${result.metadataLocation}`] : []),
  ].join('\n')
}
