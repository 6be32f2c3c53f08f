import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { formatCount } from '../lib/common/units.js'
import { cacheDirectory, runPython } from './tools.js'

interface DataSetSpec {
  /** Names the columns, in python/shapes.py. */
  shape: string
  encoding: 'wkb' | 'wkt' | 'geojson'
  writer: 'pyarrow' | 'duckdb'
  seed: number
  partitions?: number
}

export interface DataSet extends DataSetSpec {
  name: string
  rowCount: number
  fileCount: number
  directory: string
}

const specs = {
  places: { shape: 'places', encoding: 'wkb', writer: 'pyarrow', seed: 1 },
  buildings: { shape: 'buildings', encoding: 'wkb', writer: 'duckdb', seed: 2 },
  lines: { shape: 'lines', encoding: 'wkb', writer: 'pyarrow', seed: 3 },
  wkt: { shape: 'wkt', encoding: 'wkt', writer: 'pyarrow', seed: 4 },
  geojson: { shape: 'geojson', encoding: 'geojson', writer: 'duckdb', seed: 5 },
  points: { shape: 'points', encoding: 'wkb', writer: 'pyarrow', seed: 6 },
  'small-files': { shape: 'points', encoding: 'wkb', writer: 'pyarrow', seed: 7, partitions: 500 },
  'held-out': { shape: 'held-out', encoding: 'wkb', writer: 'pyarrow', seed: 1009 },
} satisfies Record<string, DataSetSpec>

export type DataSetName = keyof typeof specs
export const dataSetNames = Object.keys(specs) as DataSetName[]

const ROWS_PER_FILE = 750_000
const ROWS_PER_SMALL_FILE = 300

/** Returns the data set `name` from the cache, generating it on first use. */
export async function loadDataSet(name: DataSetName, rowCount: number, requestedFileCount?: number): Promise<DataSet> {
  const spec: DataSetSpec = specs[name]
  const fileCount =
    requestedFileCount ?? Math.max(4, Math.ceil(rowCount / (spec.partitions ? ROWS_PER_SMALL_FILE : ROWS_PER_FILE)))
  const data = {
    ...spec,
    name,
    rowCount,
    fileCount,
    directory: join(cacheDirectory, 'data', `${name}-${rowCount}-rows-${fileCount}-files`),
  }
  if (existsSync(data.directory)) return data
  console.error(`Generating ${name}: ${formatCount(rowCount, 'row')} in ${formatCount(fileCount, 'file')}`)
  const partial = `${data.directory}.partial`
  rmSync(partial, { recursive: true, force: true })
  mkdirSync(partial, { recursive: true })
  await runPython('generate', 'generate', { data: { ...data, directory: partial } })
  renameSync(partial, data.directory)
  return data
}
