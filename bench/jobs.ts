// geoberg's side of each measurement, run as `node jobs.js <job> < arguments.json`. The clock starts after the imports.
import { subscribe } from 'node:diagnostics_channel'
import { createWriteStream } from 'node:fs'
import { buffer, json } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import type { FormatName } from '../lib/formats/output/registry.js'
import type * as Library from '../lib/index.js'
import type { Storage } from '../lib/storage/storage.js'
import type * as InternalJobs from './internal-jobs.js'
import { measureJob, type Timing } from './timing.js'

export type Window = [number, number, number, number]
export type RewriteOptions = { rowGroupRows?: number; compressionLevel?: number; memoryBytes?: number }
type JobArguments<T = unknown> = T & { warehouse: string }

/** The package as a program imports it. */
const geoberg: typeof Library = await import(import.meta.resolve('geoberg'))
const table = 'bench.t'

async function migrate(
  args: JobArguments<{ source: string }>,
): Promise<Timing & { table: string; rows: number; requests: number }> {
  let requests = 0
  subscribe('http.client.request.start', () => requests++)
  const context = await geoberg.connect({ warehouse: args.warehouse })
  return measureJob(async () => {
    const { rows } = await geoberg.migrate(context, { source: args.source, table })
    return { table, rows, requests }
  })
}

async function sync({ warehouse }: JobArguments): Promise<Timing & { footerReads: number; writes: number }> {
  const { LocalStorage } = await import('../lib/storage/local.js')
  const counts = { footerReads: 0, writes: 0 }
  const storage = new Proxy<Storage>(new LocalStorage(), {
    get:
      (target, method: keyof Storage) =>
      (...args: unknown[]) => {
        if (method === 'read' && String(args[0]).endsWith('.parquet')) counts.footerReads++
        if (['write', 'create', 'remove'].includes(method)) counts.writes++
        return Reflect.apply(target[method] as () => unknown, target, args)
      },
  })
  const context = await geoberg.connect({ warehouse, storage })
  return measureJob(() => geoberg.sync(context, { table }).then(() => counts))
}

/** Inserts `file` into a clustered table of the rows of `source`. */
async function insert(args: JobArguments<{ source: string; file: string }>): Promise<Timing & { inserted: number }> {
  const context = await geoberg.connect({ warehouse: args.warehouse })
  await geoberg.migrate(context, { source: args.source, table })
  await geoberg.cluster(context, { table })
  await geoberg.detach(context, { table })
  return measureJob(async () => ({ inserted: (await geoberg.insert(context, { table, file: args.file })).inserted }))
}

async function cluster({ warehouse, options }: JobArguments<{ options: RewriteOptions }>): Promise<Timing> {
  const context = await geoberg.connect({ warehouse })
  return measureJob(() => geoberg.cluster(context, { table, ...options }).then(() => ({})))
}

interface WindowTotals {
  rows: number
  bytes: number
  seconds: number[]
}

/** Fetches every column of each window's rows as objects. One pass over the first set warms up. */
async function queryWindows({
  warehouse,
  windowSets,
  where,
}: JobArguments<{ windowSets: Window[][]; where?: string }>): Promise<WindowTotals[]> {
  const context = await geoberg.connect({ warehouse })
  const totals: WindowTotals[] = []
  for (const set of [windowSets[0], ...windowSets]) {
    const total: WindowTotals = { rows: 0, bytes: 0, seconds: [] }
    for (const bbox of set) {
      const start = performance.now()
      const result = await geoberg.query(context, { table, bbox, where })
      for await (const _ of result.rows()) total.rows++
      total.seconds.push((performance.now() - start) / 1000)
      total.bytes += result.stats.bytesRead
    }
    totals.push(total)
  }
  return totals.slice(1)
}

/** Returns the seconds that the ten rows nearest to each of `points` take in a second pass, and their total distance. */
async function queryNearest({
  warehouse,
  points,
}: JobArguments<{ points: [number, number][] }>): Promise<{ meters: number; seconds: number[] }> {
  const context = await geoberg.connect({ warehouse })
  const runPass = async (): Promise<{ meters: number; seconds: number[] }> => {
    const total = { meters: 0, seconds: [] as number[] }
    for (const near of points) {
      const start = performance.now()
      const result = await geoberg.query(context, { table, near, limit: 10 })
      for await (const row of result.rows()) total.meters += row._distance as number
      total.seconds.push((performance.now() - start) / 1000)
    }
    return total
  }
  await runPass()
  return runPass()
}

async function exportAll(
  args: JobArguments<{ format: FormatName; output: string }>,
): Promise<Timing & { rows: number }> {
  const context = await geoberg.connect({ warehouse: args.warehouse })
  return measureJob(async () => {
    const result = await geoberg.query(context, { table })
    await pipeline(result.encode(args.format), createWriteStream(args.output))
    return { rows: result.stats.rows }
  })
}

/** A job of the library. The result of `query` is counted or, with `format`, encoded. */
export interface LibraryCall {
  job: keyof typeof geoberg
  options: object
  format?: FormatName
}

async function callLibrary({ warehouse, job, options, format }: JobArguments<LibraryCall>): Promise<Timing> {
  const runJob: (context: Library.Context, options: object) => Promise<Library.QueryResult> = Reflect.get(
    geoberg,
    job,
  ) as never
  return measureJob(async () => {
    const result = await runJob(await geoberg.connect({ warehouse }), options)
    if (job === 'query') await (format ? buffer(result.encode(format)) : result.count())
    return {}
  })
}

const jobs = {
  callLibrary,
  migrate,
  sync,
  insert,
  cluster,
  queryWindows,
  queryNearest,
  exportAll,
}
export type Jobs = typeof jobs & typeof InternalJobs

const name = process.argv[2] as keyof Jobs
const job = ((name in jobs ? jobs : await import('./internal-jobs.js')) as Jobs)[name]
console.log(JSON.stringify(await job((await json(process.stdin)) as never)))
