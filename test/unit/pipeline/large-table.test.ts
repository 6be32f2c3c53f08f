import { expect, it, vi } from 'vitest'
import { planCluster } from '../../../lib/actions/cluster/plan.js'
import { toPipelineSettings, validateProps } from '../../../lib/cdk/validate.js'
import { GiB, KiB } from '../../../lib/common/units.js'
import { setNameMapping } from '../../../lib/iceberg/name-mapping.js'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import { getNextTaskBatch } from '../../../lib/pipeline/contract/task-batches.js'
import { estimateCost } from '../../../lib/pipeline/cost.js'
import { getClusterOptions, getMaxPlanBytes } from '../../../lib/pipeline/rewrite-options.js'
import { GroupSampler } from '../../../lib/rewrite/sampling.js'
import { getGroupSizeBytes } from '../../../lib/rewrite/task-planner.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { commitWithRetry } from '../../../lib/table/commit.js'
import { setGeometryTag } from '../../../lib/table/geometry-tags.js'
import { createIdRange, encodePointFile } from '../../aws/points.js'
import { createDirectoryContext, createFileEntry, createMetadata, overrideMethods } from '../../support/iceberg.js'

const [FILE_COUNT, ROW_COUNT] = [10_240, 4000]

// The manifests claim 1 GiB per file. Whichever file the planner samples, it gets the same small one.
const memory = new MemoryStorage()
await memory.write('s3://lake/sample', encodePointFile(createIdRange(0, ROW_COUNT)))
const resolveLocation = (location) => (location.startsWith('s3://lake/') ? 's3://lake/sample' : location)
const storage = overrideMethods(memory, {
  stat: (location) => memory.stat(resolveLocation(location)),
  read: (location, options) => memory.read(resolveLocation(location), options),
})
const context = createDirectoryContext(storage, 's3://warehouse')
const mapping = ['id', 'geom'].map((name, index) => ({ 'field-id': index + 1, names: [name] }))
const empty = setNameMapping(createMetadata('s3://warehouse/db/t', { id: 'int', geom: 'binary' }), mapping)
const add = createIdRange(0, FILE_COUNT).map((index) =>
  createFileEntry(`s3://lake/${index}`, { size: GiB, rows: ROW_COUNT }),
)
await commitWithRetry(context, 'db.t', () =>
  writeSnapshot(storage, setGeometryTag(empty, 2, { encoding: 'wkb' }), { operation: 'append', add }),
)

const settings = toPipelineSettings(validateProps({ databases: ['db'], buckets: ['lake'], clustering: true }))
const createPlan = (options) =>
  planCluster(context, getClusterOptions(settings, { table: 'db.t', bboxColumns: true, ...options }))
const fullPlan = await createPlan({})

it.each([1, 20, 1000])('runs a 10 TiB plan in small payloads and a short history at concurrency %i', (concurrency) => {
  const counts = { scatters: fullPlan.scatters.length, gathers: fullPlan.gathers.length }
  const run = { scatter: [], gather: [] }
  let batchCount = 0
  for (let batch = getNextTaskBatch(0, counts, concurrency); batch.phase !== 'commit'; batchCount++) {
    expect(JSON.stringify({ ...batch, ...counts, table: fullPlan.table, plan: fullPlan.location }).length).toBeLessThan(
      (256 * KiB) / 2,
    )
    if (batch.phase === 'scatter') expect(run.gather).toEqual([])
    run[batch.phase].push(...batch.items)
    batch = getNextTaskBatch(batch.done + batch.items.length, counts, concurrency)
  }
  expect(counts.scatters).toBeGreaterThanOrEqual(FILE_COUNT / 2)
  expect(run).toEqual({ scatter: [...fullPlan.scatters.keys()], gather: [...fullPlan.gathers.keys()] })
  expect(batchCount * 20).toBeLessThan(25_000)
})

it("sizes its tasks well within Lambda's 15 minutes, and prices them", () => {
  const { bytes, longestTaskSeconds, dollars, requests } = estimateCost(fullPlan)
  expect(bytes).toBe(FILE_COUNT * GiB)
  expect(longestTaskSeconds).toBeLessThan(300)
  // No rewrite can cost less than moving every byte four times at 78 MB/s with one vCPU.
  expect(dollars).toBeGreaterThan(((4 * bytes) / 78e6) * 1.7 * 0.0000133)
  expect(requests).toBeGreaterThan(FILE_COUNT)
})

// `expansion` is the decoded size over the stored size. Above about 3.5, CPU time takes the price past 5 dollars.
it.each([1.2, 3])(
  'projects 1 TiB that expands %d times at under 5 dollars, 2M requests and an hour',
  async (expansion) => {
    const clustering = { ...settings.clustering, concurrency: 200 }
    const groupSize = vi.spyOn(GroupSampler.prototype, 'estimateSize').mockImplementation(async function () {
      return { decodedBytes: expansion * getGroupSizeBytes(this.group), widestLeafBytes: 0 }
    })
    const options = getClusterOptions({ ...settings, clustering }, { table: 'db.t', bboxColumns: true })
    const estimate = estimateCost(await planCluster(context, { ...options, maxBytes: 1024 * GiB }), clustering)
    groupSize.mockRestore()
    expect(estimate.bytes).toBeGreaterThanOrEqual(1024 * GiB)
    expect(estimate.dollars).toBeLessThan(5)
    expect(estimate.requests).toBeLessThan(2e6)
    expect(estimate.elapsedSeconds).toBeLessThan(3600)
  },
)

it('gives one execution about 1 TiB of it, or 50,000 small files', async () => {
  const { bytes } = estimateCost(
    await createPlan({ maxBytes: getMaxPlanBytes({ fileCount: FILE_COUNT, sizeBytes: FILE_COUNT * GiB }) }),
  )
  expect(bytes / (1024 * GiB)).toBeCloseTo(1, 0)
  expect(getMaxPlanBytes({ fileCount: 1e6, sizeBytes: 1e6 * KiB })).toBe(50_000 * KiB)
})
