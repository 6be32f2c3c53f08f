import { mapConcurrently } from '../../common/concurrency.js'
import { openDataFile } from '../../data/read/data-file-reader.js'
import { getStoredFieldIds } from '../../data/write/row-group-encoder.js'
import { selectEvenIndexes } from '../../detect/sample.js'
import { createRewriteTarget } from '../../rewrite/target.js'
import type { Storage } from '../../storage/storage.js'
import type { IngestionPlan } from './ingestion/ingestion.js'

const SAMPLED_FILE_COUNT = 64
const SAMPLED_ROW_COUNT = 100_000
const CONCURRENT_FILES = 4

/**
 * Converts the first rows of a sample of `filesToConvert` in memory, and throws what a conversion would throw for them.
 * The sample has evenly spaced files, and one file for each reason.
 */
export async function convertSample(
  storage: Storage,
  { pendingMetadata, filesToConvert, readOptions }: IngestionPlan,
): Promise<void> {
  const sample = new Set([
    ...selectEvenIndexes(filesToConvert.length, SAMPLED_FILE_COUNT).map((index) => filesToConvert[index]),
    ...[...new Map(filesToConvert.map((file) => [file.reason, file])).values()].slice(0, SAMPLED_FILE_COUNT),
  ])
  const target = { ...createRewriteTarget(pendingMetadata, { rowsAreNew: true }), ...readOptions }
  const fieldIds = getStoredFieldIds(target)
  const rowLimit = Math.ceil(SAMPLED_ROW_COUNT / sample.size)
  await mapConcurrently([...sample], CONCURRENT_FILES, async ({ input }) => {
    const file = await openDataFile(storage, input, target)
    file.assertRewritable()
    for (const rowGroup of file.parquet.rowGroups) {
      const end = Math.min(rowGroup.rowCount, rowLimit - rowGroup.firstRow)
      if (end <= 0) continue
      for await (const _batch of file.readBatches({ rowGroup, fieldIds, ranges: [{ start: 0, end }] }));
    }
  })
}
