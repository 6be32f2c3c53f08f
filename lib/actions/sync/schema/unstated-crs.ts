import { mapConcurrently } from '../../../common/concurrency.js'
import { RejectedError } from '../../../common/errors.js'
import { findConversionSources } from '../../../data/convert/conversions.js'
import { type CandidateColumn, sampleLeaf, selectEvenIndexes } from '../../../detect/sample.js'
import { isDegreeCoordinate, SampleCounters } from '../../../detect/sample-counters.js'
import { type Crs, DEFAULT_CRS, formatCrs, isGeographicCrs } from '../../../geometry/crs.js'
import { ScannerSelector } from '../../../geometry/scanner-selector.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getNameMapping } from '../../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../../iceberg/schema.js'
import type { ParquetFile } from '../../../parquet/file.js'
import type { Leaf } from '../../../parquet/schema.js'
import { openSourceFile } from '../../../sources/open-source-file.js'
import type { SourceFile } from '../../../sources/source.js'
import type { GeometryColumn } from '../../../table/geometry-column.js'
import { getGeometryColumns } from '../../../table/geometry-tags.js'
import { computeFooterSignature, type FooterSignature } from '../footers/footer-signature.js'
import type { FooterStore } from '../footers/footer-store.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import { getIngestionSettings } from '../ingestion/settings.js'
import { findFieldByPath } from './schema-merge.js'

/** How many files of one signature are sampled, by how they state their CRS. It bounds the requests of a sync. */
const SAMPLED_FILES = { none: 2000, default: 8, explicit: 1 }
const SAMPLED_INGESTED_FILES = 2
const CONCURRENT_FILES = 16
/** Coordinates beyond this are assumed to be meters or feet. Smaller ones may be pixels or a local grid. */
const MIN_PROJECTED_MAGNITUDE = 10_000

type Coordinate = [x: number, y: number]

/** What one file shows of a column's coordinate system. */
interface FileSample {
  location: string
  /** `default` is GeoParquet or a native type without a CRS, which writers also emit for projected coordinates. */
  statement: keyof typeof SAMPLED_FILES
  /** Undefined if the values are inconclusive. `other` is neither degrees nor large enough to be `projected`. */
  range?: 'degrees' | 'projected' | 'other'
}

const scanners = new ScannerSelector()

/** Collects the largest absolute coordinates of each sampled geometry. */
class CoordinateCounters extends SampleCounters {
  readonly coordinates: Coordinate[] = []
  hasSrid = false

  override add(...args: Parameters<SampleCounters['add']>): void {
    super.add(...args)
    const [bytes, start, end] = args
    const scanner = scanners.selectScanner(bytes, start, end)
    if (!scanner.scan(bytes, start, end) || scanner.typeCode === 0) return
    this.hasSrid ||= scanner.srid !== 0
    this.coordinates.push([Math.max(-scanner.xmin, scanner.xmax), Math.max(-scanner.ymin, scanner.ymax)])
  }
}

/** Classifies the majority of `sample`, ignoring empty geometries and the origin, which are common placeholders. */
function classifyRange(sample: Coordinate[]): FileSample['range'] {
  const coordinates = sample.filter(([x, y]) => Number.isFinite(x + y) && (x !== 0 || y !== 0))
  const isMajority = (test: (coordinate: Coordinate) => boolean): boolean =>
    2 * coordinates.filter(test).length > coordinates.length
  if (isMajority(([x, y]) => Math.max(Math.abs(x), Math.abs(y)) > MIN_PROJECTED_MAGNITUDE)) return 'projected'
  if (isMajority(([x, y]) => !isDegreeCoordinate(x, y))) return 'other'
  return isMajority(([x, y]) => isDegreeCoordinate(x, y)) ? 'degrees' : undefined
}

async function sampleValues(
  file: ParquetFile,
  leaf: Leaf,
  numeric: boolean,
): Promise<CandidateColumn & { counters: CoordinateCounters }> {
  const evidence = { path: leaf.path, type: leaf.type, repeated: false, declarations: [], filesSampled: 0 }
  const candidate = { ...evidence, counters: new CoordinateCounters(), numeric, numbers: [] }
  await sampleLeaf(file, leaf, candidate)
  return candidate
}

/** Samples the coordinates of one geometry column of a table in its source files. */
class ColumnSampler {
  private readonly isColumn: (path: string[]) => boolean
  private readonly pointsConversion

  constructor(
    private readonly request: IngestionRequest,
    metadata: TableMetadata,
    { fieldId }: GeometryColumn,
  ) {
    const [schema, mapping] = [getCurrentSchema(metadata), getNameMapping(metadata) ?? []]
    this.isColumn = (path) => findFieldByPath(schema, mapping, path)?.id === fieldId
    this.pointsConversion = getIngestionSettings(metadata).conversions?.find(
      (conversion) => conversion.fieldId === fieldId && conversion.kind === 'points',
    )
  }

  getStatement(signature: FooterSignature): FileSample['statement'] {
    const crs: Crs = signature.declarations.find(({ path }) => this.isColumn(path))?.crs ?? null
    return crs === null ? 'none' : crs === DEFAULT_CRS ? 'default' : 'explicit'
  }

  /** Samples `file`. If its `knownSignature` is given, the bounding box in the footer can save opening it. */
  async sampleFile(file: SourceFile, knownSignature?: FooterSignature): Promise<FileSample> {
    const { location } = file
    if (knownSignature?.boundsInDegrees.some(([name, isInDegrees]) => isInDegrees && this.isColumn([name])))
      return { location, statement: this.getStatement(knownSignature), range: 'degrees' }
    const parquet = await openSourceFile(this.request.context.storage, file)
    const statement = this.getStatement(knownSignature ?? (await computeFooterSignature(parquet)))
    if (this.pointsConversion) {
      const leaves = findConversionSources(this.pointsConversion, parquet)
      const [xs, ys] = await Promise.all(leaves.map((leaf) => sampleValues(parquet, leaf, true)))
      return { location, statement, range: xs && classifyRange(xs.numbers.map((x, index) => [x, ys.numbers[index]])) }
    }
    const leaf = parquet.leaves.find(({ fieldPath }) => this.isColumn(fieldPath.map(({ name }) => name)))
    if (!leaf) return { location, statement }
    const { counters } = await sampleValues(parquet, leaf, false)
    return {
      location,
      statement: counters.hasSrid ? 'explicit' : statement,
      range: classifyRange(counters.coordinates),
    }
  }
}

function createMixedCrsError(column: GeometryColumn, file: string, problem: string): RejectedError {
  return new RejectedError('CRS_MISMATCH', `Column ${column.name} ${problem}, so the files are not in one CRS.`, {
    column: column.name,
    file,
    fix: 'Reproject them to one, or migrate them as separate tables.',
  })
}

async function validateColumn(
  request: IngestionRequest,
  metadata: TableMetadata,
  column: GeometryColumn,
  filesBySignature: Map<FooterSignature, SourceFile[]>,
): Promise<void> {
  const sampler = new ColumnSampler(request, metadata, column)
  const signatures = [...filesBySignature].map(([signature, files]) => ({
    signature,
    files,
    statement: sampler.getStatement(signature),
  }))
  if (signatures.every(({ statement }) => statement === (column.crs === null ? 'none' : 'explicit'))) return
  const selected = signatures.flatMap(({ signature, files, statement }) =>
    selectEvenIndexes(files.length, SAMPLED_FILES[statement]).map((index) => ({ signature, file: files[index] })),
  )
  const added = await mapConcurrently(selected, CONCURRENT_FILES, ({ file, signature }) =>
    sampler.sampleFile(file, signature),
  )

  if (isGeographicCrs(column.crs)) {
    const outliers = added.filter(({ statement, range }) => statement !== 'explicit' && range && range !== 'degrees')
    if (outliers.length === 0) return
    const unlabelled = outliers.find(({ statement }) => statement === 'none')
    if (unlabelled && request.settings.crs === undefined) {
      throw createMixedCrsError(
        column,
        unlabelled.location,
        `is in ${formatCrs(column.crs)}, but ${unlabelled.location} states no CRS and its coordinates are not degrees`,
      )
    }
  }
  const addedFiles = new Set(request.files)
  const ingestedFiles = request.listing.files.filter((file) => !addedFiles.has(file))
  const ingested = await mapConcurrently(
    selectEvenIndexes(ingestedFiles.length, SAMPLED_INGESTED_FILES),
    CONCURRENT_FILES,
    (index) => sampler.sampleFile(ingestedFiles[index]),
  )
  const samples = [...added, ...ingested]
  for (const degrees of samples.filter(({ range }) => range === 'degrees')) {
    const projected = (ingested.includes(degrees) ? added : samples).find(
      ({ range, statement }) => range === 'projected' && (statement !== 'explicit' || degrees.statement !== 'explicit'),
    )
    if (!projected) continue
    throw createMixedCrsError(
      column,
      projected.location,
      `has degrees in ${degrees.location} but projected coordinates in ${projected.location}`,
    )
  }
}

/**
 * Throws `RejectedError` if the sampled coordinates of a file without a CRS contradict the CRS of its column in
 * `metadata`, or the coordinates of the other files.
 */
export async function validateUnstatedCrs(
  request: IngestionRequest,
  metadata: TableMetadata,
  footers: FooterStore,
): Promise<void> {
  const filesBySignature = new Map<FooterSignature, SourceFile[]>()
  for (const file of request.files.filter((candidate) => footers.get(candidate).rowCount > 0)) {
    const { signature } = footers.get(file)
    if (!filesBySignature.has(signature)) filesBySignature.set(signature, [])
    filesBySignature.get(signature)?.push(file)
  }
  for (const column of getGeometryColumns(metadata)) await validateColumn(request, metadata, column, filesBySignature)
}
