import type { Table } from '../catalog/catalog.js'
import { describeServiceCompaction, isServiceManaged } from '../catalog/service-managed.js'
import { buildMessage, type MessageText, referToOption } from '../common/message.js'
import { getSnapshot } from '../iceberg/snapshots.js'
import { isRemote } from '../storage/location.js'
import { describeDroppedTags, describeTaggedColumns, hasHavasuTags } from './dropped-tags.js'
import { getTableSettings } from './properties.js'
import { getSourceIndexDirectory } from './source-index/shards.js'

/** Returns what a REST catalog has dropped from the commit of `table` on `base`, and what it may undo later. */
export function listCommitWarnings(base: Table | undefined, { name, metadata }: Table): MessageText[] {
  const warnings: MessageText[] = []
  if (!hasHavasuTags(metadata)) {
    if (describeTaggedColumns(metadata) !== describeTaggedColumns(base?.metadata))
      warnings.push(describeDroppedTags(name))
    if (getTableSettings(metadata).havasuBounds && !(base && getTableSettings(base.metadata).havasuBounds))
      warnings.push(
        buildMessage`The Havasu bounds of ${name} help no reader that does not see its tags. Use ${referToOption('bboxColumns', true)} instead.`,
      )
  }
  const isRewrite =
    metadata['current-snapshot-id'] !== base?.metadata['current-snapshot-id'] &&
    (!base || getSnapshot(metadata)?.summary?.operation === 'replace')
  if (isRewrite && isServiceManaged(metadata)) warnings.push(describeServiceCompaction(name))
  const indexDirectory = base ? undefined : getSourceIndexDirectory(metadata)
  if (indexDirectory && !isRemote(indexDirectory))
    warnings.push(
      buildMessage`The source index of ${name} is kept in ${indexDirectory}, so only this machine can sync or cluster it. To share it, create the table with ${referToOption('warehouse', 's3://...')}.`,
    )
  return warnings
}
