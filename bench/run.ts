import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { sumBy } from '../lib/common/collections.js'
import type { BoundingBox } from '../lib/geometry/bounding-box.js'
import type { NodeMajor } from '../test/support/node.js'
import { type DataSet, type DataSetName, loadDataSet } from './data-sets.js'
import type { RewriteOptions, Window } from './jobs.js'
import type { Timing } from './timing.js'
import { cacheDirectory, runGeobergJob, runPython } from './tools.js'

export const peerNames = ['duckdb', 'sedonadb', 'geoparquet-io', 'pyiceberg'] as const
export type Peer = (typeof peerNames)[number]
export type Sorter = Exclude<Peer, 'pyiceberg'>

export interface Settings {
  data: DataSetName[]
  peers: Peer[]
  rows: number
  repeats: number
  level: number
  rowGroupRows?: number
}

/** A data set as one tool rewrote it. `root` is the warehouse or output directory, and `directory` holds the files. */
export interface RewriteOutput extends Timing {
  root: string
  directory: string
}

export function listParquetFiles(directory: string): string[] {
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' })
  return names.filter((name) => name.endsWith('.parquet')).map((name) => join(directory, name))
}

export const sumParquetBytes = (directory: string): number =>
  sumBy(listParquetFiles(directory), (file) => statSync(file).size)
export const removeDirectory = (directory: string): void => rmSync(directory, { recursive: true, force: true })

export function assertEqual(subject: string, actual: unknown, expected: unknown): void {
  if (actual !== expected) throw new Error(`${subject}: got ${actual}, expected ${expected}`)
}

/** One run of the benchmark: its settings, its temporary directory, and the results that its sections share. */
export class Run {
  readonly directory: string
  private readonly cache = new Map<string, Promise<unknown>>()

  constructor(readonly settings: Settings) {
    mkdirSync(cacheDirectory, { recursive: true })
    this.directory = mkdtempSync(join(cacheDirectory, 'run-'))
  }

  createJobDirectory(): string {
    return mkdtempSync(join(this.directory, 'job-'))
  }

  /** Loads those of `names` that the settings select. */
  async loadDataSets(names: DataSetName[] = this.settings.data): Promise<DataSet[]> {
    const sets: DataSet[] = []
    for (const name of names)
      if (this.settings.data.includes(name)) sets.push(await loadDataSet(name, this.settings.rows))
    return sets
  }

  async cluster(data: DataSet, options: RewriteOptions = {}, major: NodeMajor = 24): Promise<RewriteOutput> {
    const warehouse = this.createJobDirectory()
    const { level: compressionLevel, rowGroupRows } = this.settings
    const { table } = await runGeobergJob('migrate', { warehouse, source: data.directory })
    const timing = await runGeobergJob(
      'cluster',
      { warehouse, options: { compressionLevel, rowGroupRows, ...options } },
      major,
    )
    return { ...timing, root: warehouse, directory: join(warehouse, ...table.split('.'), 'data') }
  }

  /** Sorts `data` with `peer`, by default with row groups as large as geoberg's. Only DuckDB takes `memoryBytes`. */
  async sort(
    peer: Sorter,
    data: DataSet,
    options: Omit<RewriteOptions, 'compressionLevel'> = {},
  ): Promise<RewriteOutput> {
    const rowGroupRows =
      options.rowGroupRows ?? Math.max(...(await this.readRowGroups('geoberg', data)).map((group) => group.rows))
    const output = this.createJobDirectory()
    const args = { ...options, data, output, rowGroupRows, level: this.settings.level }
    return {
      ...(await runPython<Timing>('peers', `${peer.replace('-', '_')}_sort`, args)),
      root: output,
      directory: output,
    }
  }

  /** Returns the first output of `tool` for `data`, checked against the source and cached for later sections. */
  getOutput(tool: Sorter | 'geoberg', data: DataSet): Promise<RewriteOutput> {
    return this.memoize(`${tool}'s output of ${data.directory}`, async () => {
      const output = await (tool === 'geoberg' ? this.cluster(data) : this.sort(tool, data))
      await this.verifyOutput(tool, output, data)
      return output
    })
  }

  async verifyOutput(tool: string, output: RewriteOutput, data: DataSet): Promise<void> {
    const computeFingerprint = (directory: string): Promise<string> =>
      runPython('measure', 'compute_fingerprint', { directory, source: data.directory })
    const expected = await this.memoize(`fingerprint of ${data.directory}`, () => computeFingerprint(data.directory))
    assertEqual(`${tool}'s output of ${data.name}`, await computeFingerprint(output.directory), expected)
  }

  readRowGroups(tool: Sorter | 'geoberg', data: DataSet): Promise<(BoundingBox & { rows: number })[]> {
    return this.memoize(`${tool}'s row groups of ${data.directory}`, async () =>
      runPython('measure', 'read_row_groups', { directory: (await this.getOutput(tool, data)).directory }),
    )
  }

  /** Returns up to 1,000 square windows, centered on rows of the data. */
  async createWindows(data: DataSet, degrees: number, count: number): Promise<Window[]> {
    const centers = await this.memoize(`centers of ${data.directory}`, () =>
      runPython<[number, number][]>('measure', 'list_centers', { data, count: 1000 }),
    )
    const half = degrees / 2
    return centers.slice(0, count).map(([x, y]) => [x - half, y - half, x + half, y + half])
  }

  private memoize<T>(key: string, compute: () => Promise<T>): Promise<T> {
    if (!this.cache.has(key)) this.cache.set(key, compute())
    return this.cache.get(key) as Promise<T>
  }
}
