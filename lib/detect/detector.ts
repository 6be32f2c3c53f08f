import pLimit from 'p-limit'
import { mapConcurrently } from '../common/concurrency.js'
import { RejectedError } from '../common/errors.js'
import { readAhead } from '../common/read-ahead.js'
import { canHoldCoordinate, getGeoArrowAxes } from '../data/convert/coordinates.js'
import { isSameCrs } from '../geometry/crs.js'
import { ARROW_SCHEMA_KEY } from '../parquet/arrow-schema.js'
import { openParquet, type ParquetFile, type ParquetLocation } from '../parquet/file.js'
import type { Leaf } from '../parquet/schema.js'
import type { Storage } from '../storage/storage.js'
import type { GeometryEncoding } from '../types/type.js'
import { readArrowDeclarations } from './arrow-extensions.js'
import { type ColumnEvidence, classifyColumn } from './classify.js'
import { type Declaration, getGeometryDeclarations, getPathKey } from './declarations.js'
import { type DetectionResult, findUnusedName } from './detection-result.js'
import { describePointColumn, hasDegreeValues } from './point-columns.js'
import { findPairsByName, type PointPair } from './point-pairs.js'
import {
  BYTE_TYPES,
  type CandidateColumn,
  findRowGroupsWithValues,
  REJECTION_SAMPLE_SIZE,
  sampleLeaf,
  selectEvenIndexes,
} from './sample.js'
import { SampleCounters } from './sample-counters.js'

const SAMPLED_FILES = 8
const CONCURRENT_READS = 8
const MAX_DECLARATIONS = 8

export interface DetectOptions {
  /** Encodings by dotted column name, case-insensitive. Each is validated against the column's type and a sample. */
  overrides?: Record<string, GeometryEncoding | 'none'>
  /** The dotted names of a longitude and a latitude column, from which a new point column is built. */
  points?: [string, string]
  /** Also sample the numeric and text columns whose names suggest points, for `getPointPairs`. */
  suggestPoints?: boolean
}

/** A leaf of a file, under the name that the table has for it. */
export interface NamedLeaf {
  path: string[]
  leaf: Leaf
}

/**
 * Detects geometry in the files of one table. It reads the declarations of every added file. It samples values from a
 * few evenly spaced files, and from other files only for columns without a sampled value.
 */
export class Detector {
  private readonly columns = new Map<string, CandidateColumn>()
  private readonly columnsWithValues = new Set<CandidateColumn>()
  private readonly sampledFiles: Set<number>
  private readonly samplingMutex = pLimit(1)
  private readonly overrides: Map<string, GeometryEncoding | 'none'>
  private lastArrowSchema: string | undefined

  constructor(
    fileCount: number,
    private readonly options: DetectOptions = {},
  ) {
    this.sampledFiles = new Set(selectEvenIndexes(fileCount, SAMPLED_FILES))
    this.overrides = new Map(
      Object.entries(options.overrides ?? {}).map(([name, value]) => [name.toLowerCase(), value]),
    )
  }

  /** Returns whether the file at `index` could change the detection result of a known column. */
  needsFile(index: number): boolean {
    return this.sampledFiles.has(index) || [...this.columns.values()].some((column) => this.needsValues(column, false))
  }

  /** Adds `file`, whose `index` is below `fileCount`. Calls may overlap. */
  async addFile(file: ParquetFile, index: number, leaves: NamedLeaf[] = listFileLeaves(file)): Promise<void> {
    const columns = leaves.map(({ path, leaf }) => ({ leaf, column: this.getOrAddColumn(path, leaf) }))
    for (const { column, leaf } of columns) {
      // Writers guess the type of a column that is all null, such as double in pandas.
      if (!column.tag && BYTE_TYPES.includes(leaf.type.kind) && findRowGroupsWithValues(file, leaf).length > 0)
        this.addValueType(column, leaf.type)
    }
    await this.addDeclarations(file, leaves)
    const pairs = this.options.suggestPoints
      ? findPairsByName(leaves.filter(({ leaf }) => canHoldCoordinate(leaf)).map(({ path }) => path))
      : []
    for (const path of pairs.flat()) (this.columns.get(getPathKey(path)) as CandidateColumn).numeric = true
    const listNeededColumns = (): typeof columns =>
      columns.filter(
        ({ column, leaf }) =>
          this.needsValues(column, this.sampledFiles.has(index)) && findRowGroupsWithValues(file, leaf).length > 0,
      )
    if (listNeededColumns().length === 0) return
    await this.samplingMutex(() =>
      mapConcurrently(listNeededColumns(), CONCURRENT_READS, ({ column, leaf }) => sampleLeaf(file, leaf, column)),
    )
  }

  /** Adds `column` as the table describes it. Its geometry tag takes precedence over the declarations in files. */
  addKnownColumn(column: Pick<ColumnEvidence, 'path' | 'type' | 'repeated' | 'tag' | 'declarations'>): void {
    this.columns.set(getPathKey(column.path), {
      ...createCandidate(column.path, column.type, column.repeated),
      override: this.getOverride(column.path),
      ...column,
    })
  }

  /** Returns the results in schema order. Throws `RejectedError` if `overrides` or `points` contradicts the columns. */
  getResults(): DetectionResult[] {
    for (const name of Object.keys(this.options.overrides ?? {})) this.requireColumn(name)
    const candidates = [...this.columns.values()].filter(
      (column) => this.mayBeGeometry(column) || column.override || column.declarations.some(({ geoArrow }) => geoArrow),
    )
    const results = candidates
      .filter(({ path }) => !this.isExcluded(path))
      .flatMap((column) => classifyColumn(column) ?? [])
    if (!this.options.points) return results
    const [lon, lat] = this.options.points.map((name) => this.requireColumn(name))
    const pointColumnName = findUnusedName('geometry', (name) => this.columns.has(getPathKey([name])))
    return [...results, describePointColumn(pointColumnName, lon, lat)]
  }

  /** Returns the column pairs whose names and values both suggest longitude and latitude. */
  getPointPairs(): PointPair[] {
    const numeric = [...this.columns.values()].filter(
      (column) => column.numeric && !this.columns.get(getPathKey(column.path.slice(0, -1)))?.declarations.length,
    )
    return findPairsByName(numeric.map(({ path }) => path))
      .map(([lon, lat]) => ({ lon: lon.join('.'), lat: lat.join('.') }))
      .filter(
        ({ lon, lat }) =>
          hasDegreeValues(this.requireColumn(lon), this.requireColumn(lat)) &&
          this.requireColumn(lon).numbers.length > 0,
      )
  }

  /** Records that a file has values of `column` in the byte or string `type`. The first such type is the column's. */
  private addValueType(column: CandidateColumn, type: ColumnEvidence['type']): void {
    if (!this.columnsWithValues.has(column)) column.type = type
    else if ((type.kind === 'string') !== (column.type.kind === 'string')) column.hasMixedTypes = true
    this.columnsWithValues.add(column)
  }

  private getOverride(path: string[]): GeometryEncoding | undefined {
    const override = this.overrides.get(path.join('.').toLowerCase())
    return override === 'none' ? undefined : override
  }

  private isExcluded(path: string[]): boolean {
    return this.overrides.get(path.join('.').toLowerCase()) === 'none'
  }

  private getOrAddColumn(path: string[], leaf: Leaf): CandidateColumn {
    const key = getPathKey(path)
    let column = this.columns.get(key)
    if (!column) {
      for (let depth = 1; depth < path.length; depth++) {
        const parent = path.slice(0, depth)
        if (!this.columns.has(getPathKey(parent)))
          this.addKnownColumn({ path: parent, type: leaf.fieldPath[depth - 1].type, repeated: false, declarations: [] })
      }
      this.addKnownColumn({ path, type: leaf.type, repeated: leaf.maxRep > 0, declarations: [] })
      column = this.columns.get(key) as CandidateColumn
    }
    if (column.type.kind === 'null') column.type = leaf.type
    const name = path.join('.').toLowerCase()
    if (canHoldCoordinate(leaf) && this.options.points?.some((pointName) => pointName.toLowerCase() === name))
      column.numeric = true
    return column
  }

  private async addDeclarations(file: ParquetFile, leaves: NamedLeaf[]): Promise<void> {
    const declared = getGeometryDeclarations(file)
    const arrowSchema = file.keyValues.get(ARROW_SCHEMA_KEY)
    if (arrowSchema !== this.lastArrowSchema) {
      this.lastArrowSchema = arrowSchema
      for (const declaration of await readArrowDeclarations(arrowSchema)) {
        const key = getPathKey(declaration.path)
        const geo = declared.get(key)
        // Only the Arrow schema states the size of an interleaved vertex.
        declared.set(
          key,
          geo ? { ...geo, geoArrow: geo.geoArrow && (declaration.geoArrow ?? geo.geoArrow) } : declaration,
        )
      }
    }
    for (const [key, declaration] of declared) {
      const depth = declaration.path.length
      const descendants = leaves.filter(
        ({ leaf }) => getPathKey(leaf.fieldPath.slice(0, depth).map(({ name }) => name)) === key,
      )
      const column = descendants[0] && this.columns.get(getPathKey(descendants[0].path.slice(0, depth)))
      const isLayoutValid =
        !declaration.geoArrow ||
        getGeoArrowAxes(
          declaration.geoArrow,
          descendants.map(({ leaf }) => leaf),
          depth,
        )
      if (column && isLayoutValid && !column.tag && isNewDeclaration(declaration, column.declarations))
        column.declarations.push(declaration)
    }
  }

  private mayBeGeometry({ type, path }: CandidateColumn): boolean {
    return BYTE_TYPES.includes(type.kind) && !this.isExcluded(path)
  }

  private needsValues(column: CandidateColumn, inSampledFile: boolean): boolean {
    const { counters, numeric, numbers, override, declarations } = column
    if (numeric) return inSampledFile || numbers.length + counters.sampled === 0
    if (!this.mayBeGeometry(column)) return false
    // The footer does not show whether lists are empty, so searching for their values could read the whole table.
    if (!inSampledFile) return counters.sampled === 0 && !column.repeated
    return (
      counters.sampled < REJECTION_SAMPLE_SIZE ||
      counters.validCounts.size + counters.nearMissCount + declarations.length > 0 ||
      override !== undefined
    )
  }

  private requireColumn(name: string): CandidateColumn {
    const columns = [...this.columns.values()]
    const found = columns.find(({ path }) => path.join('.').toLowerCase() === name.toLowerCase())
    if (found) return found
    const names = columns.filter(({ path }) => path.length === 1).map(({ path }) => path[0])
    throw new RejectedError('COLUMN_NOT_FOUND', `There is no column ${name}. The columns are ${names.join(', ')}.`, {
      column: name,
    })
  }
}

function listFileLeaves(file: ParquetFile): NamedLeaf[] {
  return file.leaves.map((leaf) => ({ path: leaf.fieldPath.map((field) => field.name), leaf }))
}

function createCandidate(path: string[], type: ColumnEvidence['type'], repeated: boolean): CandidateColumn {
  return {
    path,
    type,
    repeated,
    declarations: [],
    counters: new SampleCounters(),
    filesSampled: 0,
    numeric: false,
    numbers: [],
  }
}

function isNewDeclaration(declaration: Declaration, known: Declaration[]): boolean {
  const isSameDeclaration = ({ origin, edges, orientation, crs }: Declaration): boolean =>
    origin === declaration.origin &&
    edges === declaration.edges &&
    orientation === declaration.orientation &&
    isSameCrs(crs, declaration.crs)
  return known.length < MAX_DECLARATIONS && !known.some(isSameDeclaration)
}

/** Detects geometry in `files`, opening only those needed. A caller that opens every footer should use a `Detector`. */
export async function detectGeometry(
  storage: Storage,
  files: ParquetLocation[],
  options?: DetectOptions,
): Promise<DetectionResult[]> {
  const detector = new Detector(files.length, options)
  await feedDetector(detector, files.length, async (index) =>
    detector.addFile(await openParquet(storage, files[index]), index),
  )
  return detector.getResults()
}

/** Calls `addFile` for the sampled files, and then for other files while `detector` needs them. */
export async function feedDetector(
  detector: Detector,
  fileCount: number,
  addFile: (index: number) => Promise<void>,
): Promise<void> {
  const sampledIndexes = selectEvenIndexes(fileCount, SAMPLED_FILES)
  await mapConcurrently(sampledIndexes, CONCURRENT_READS, addFile)
  function* listNeededIndexes(): Generator<number> {
    for (let index = 0; index < fileCount && detector.needsFile(index); index++) {
      if (!sampledIndexes.includes(index)) yield index
    }
  }
  // The indexes are generated lazily, because each added file can make the remaining ones unnecessary.
  for await (const _ of readAhead(listNeededIndexes(), CONCURRENT_READS, addFile));
}
