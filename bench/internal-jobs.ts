// The jobs of jobs.ts that use modules which the package does not export.
import { statSync } from 'node:fs'
import { planCluster } from '../lib/actions/cluster/plan.js'
import { sumBy } from '../lib/common/collections.js'
import * as geoberg from '../lib/index.js'
import { getDefaultClustering, getRewriteOptions } from '../lib/pipeline/rewrite-options.js'
import { buildCellMap } from '../lib/rewrite/cell-map.js'
import { MAX_CELLS } from '../lib/rewrite/options.js'
import { runRewrite } from '../lib/rewrite/run.js'
import { GroupSampler } from '../lib/rewrite/sampling.js'
import { planTasks } from '../lib/rewrite/task-planner.js'
import { LocalStorage } from '../lib/storage/local.js'
import type { Storage } from '../lib/storage/storage.js'
import { measureJob, type Timing } from './timing.js'

export { measureFloor } from './floor.js'

const table = 'bench.t'

/**
 * Runs the pipeline's tasks on one thread, with a directory in place of S3. The data is split into as many cells as a
 * full file group, so that its blocks are as small as those of a large table.
 */
export async function runPipelineTasks({
  warehouse,
  source,
}: {
  warehouse: string
  source: string
}): Promise<Timing & { decodedBytes: number; spillBytes: number; outputBytes: number }> {
  const toPath = (location: string): string => location.replace('s3://warehouse', warehouse)
  const local = new LocalStorage()
  const written: string[] = []
  const storage: Storage = {
    stat: (location) => local.stat(toPath(location)),
    read: (location, options) => local.read(toPath(location), options),
    write: (location, bytes, condition) => local.write(toPath(location), bytes, condition),
    create: (location) => local.create(written[written.push(toPath(location)) - 1], { scratch: true }),
    list: (directory) => local.list(toPath(directory)),
    remove: (locations) => local.remove(locations.map(toPath)),
  }
  const localContext = await geoberg.connect({ warehouse })
  await geoberg.migrate(localContext, { source, table })
  const context = { ...localContext, storage, warehouse: 's3://warehouse' }
  const options = getRewriteOptions({ clustering: { ...getDefaultClustering(), concurrency: 1 } })
  const planned = await planCluster(context, { table, ...options })
  if (!planned) throw new Error(`${source} has no file to cluster.`)
  const [group] = planned.groups
  const { bboxes } = await new GroupSampler(storage, planned.target, group).readSample(MAX_CELLS)
  const groups = [{ ...group, cellMap: buildCellMap(bboxes, MAX_CELLS, 1, 0), cellsPerFile: MAX_CELLS }]
  const plan = { ...planned, groups, ...planTasks(groups, planned.options, Number.POSITIVE_INFINITY) }
  const sumSizes = (pattern: RegExp): number => sumBy(written, (path) => (pattern.test(path) ? statSync(path).size : 0))
  return measureJob(async () => {
    await runRewrite(context, plan)
    return { decodedBytes: group.decodedBytes, spillBytes: sumSizes(/\.spill-/), outputBytes: sumSizes(/\.parquet$/) }
  })
}
