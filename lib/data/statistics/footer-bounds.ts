import { sumBy } from '../../common/collections.js'
import { mapConcurrently } from '../../common/concurrency.js'
import { MiB } from '../../common/units.js'
import type { GeometrySummary } from '../../expressions/bounds-evaluator.js'
import type { BoundingBox } from '../../geometry/bounding-box.js'
import { GEO_KEY, readGeoMetadata } from '../../geometry/geoparquet.js'
import type { RowGroup } from '../../parquet/footer.js'
import { readPageLocations, readPageStatistics } from '../../parquet/page-index.js'
import type { Leaf } from '../../parquet/schema.js'
import { getChunkStatistics, type Statistics } from '../../parquet/statistics.js'
import { isManagedDataFile } from '../../table/file-names.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import type { RowRange } from '../read/batch.js'
import type { DataFileReader } from '../read/data-file-reader.js'
import { BBOX_BOUNDS } from './bbox-values.js'
import { CoveringCheck, widenBound } from './covering-check.js'
import { decodeValueCounts } from './value-counts.js'

/** The trusted bounds of the geometry in some rows. */
export type GeometryBounds = GeometrySummary

export interface VerifyOptions {
  /** Limits the search for wrapping bboxes to the row groups that this window could skip by longitude. */
  intersectsWindow?: (bbox: BoundingBox) => boolean
  /** Disregards `MAX_UNCHECKED_GAP`, for bounds that will be stored. */
  isExhaustive?: boolean
}

export interface PageBounds extends RowRange {
  /** Absent if unknown. */
  bounds?: GeometryBounds
}

/**
 * Longitudes are read to look for wrapping bboxes unless statistics show that `xmin - xmax` is at most this many degrees
 * in every row. A wrapping bbox would then span more than 350 degrees, with its gap amid the other rows of its row group.
 */
const MAX_UNCHECKED_GAP = 10
/** If a file's xmin and xmax columns are no larger than this, they are read whatever the statistics show. */
const SMALL_COVERING_BYTES = MiB
const CONCURRENT_ROW_GROUPS = 4
const ALL_LONGITUDES = { xmin: -Number.MAX_VALUE, xmax: Number.MAX_VALUE }

/** Returns whether `statistics` of xmin, ymin, xmax and ymax allow a row in degrees with `xmin - xmax > minGap`. */
function mayWrap(statistics: Statistics[], minGap: number): boolean {
  const [west, , east] = statistics as { min: number; max: number }[]
  return west.max - east.min > minGap && west.max <= 360 && east.min >= -360
}

/**
 * The statistics of one file that can be trusted to bound a geometry column: bbox columns that geoberg itself
 * computed, Parquet's geospatial statistics, or a covering that the file's GeoParquet metadata declares, once
 * `verifyCovering` has checked it. The file-wide `bbox` of that metadata is not among them, as tools copy it unchanged
 * into files that hold other rows.
 */
export class FooterBounds {
  private readonly geometry: Leaf | undefined
  /** The leaves of xmin, ymin, xmax and ymax. */
  private readonly boundLeaves: Leaf[] | undefined
  private readonly hasManagedBboxes: boolean
  /** Present if `boundLeaves` are a declared covering. */
  private readonly check: CoveringCheck | undefined
  private readonly maxUncheckedGap: number = 0
  private isFullyVerified = false
  private readonly isNullBboxTrusted: boolean

  constructor(
    private readonly file: DataFileReader,
    private readonly column: GeometryColumn,
    tableUuid: string,
  ) {
    const { parquet } = file
    const { bbox, fieldId } = column
    this.geometry = file.findSourceLeaf(fieldId)
    const counts = isManagedDataFile(tableUuid, parquet.location)
      ? decodeValueCounts(parquet.keyValues, column)
      : undefined
    this.hasManagedBboxes = Boolean(bbox && counts?.hasBboxValues)
    this.isNullBboxTrusted = this.hasManagedBboxes && counts?.invalidCount !== undefined
    const boundLeaves =
      bbox && this.hasManagedBboxes
        ? BBOX_BOUNDS.map((bound) => file.findSourceLeaf(bbox[bound]))
        : this.findCoveringLeaves()
    const isUsable = (leaf: Leaf | undefined): leaf is Leaf => leaf?.type.kind === 'float' && leaf.maxRep === 0
    this.boundLeaves = boundLeaves?.every(isUsable) ? boundLeaves : undefined
    if (this.hasManagedBboxes || !this.boundLeaves || this.geometry?.physical !== 'BYTE_ARRAY') return
    this.check = CoveringCheck.getOrCreate(parquet, this.geometry, this.boundLeaves, column)
    const [xmin, , xmax] = this.boundLeaves
    const chunks = parquet.rowGroups.flatMap(({ chunks }) => [chunks[xmin.index], chunks[xmax.index]])
    if (sumBy(chunks, ({ start, end }) => end - start) > SMALL_COVERING_BYTES) this.maxUncheckedGap = MAX_UNCHECKED_GAP
  }

  get hasCovering(): boolean {
    return this.check !== undefined
  }

  /**
   * Checks a declared covering against sampled geometries, and looks for rows whose bbox wraps around the antimeridian,
   * which minimum and maximum values do not reveal. Returns whether anything was read, which makes earlier bounds
   * outdated.
   */
  async verifyCovering({ intersectsWindow, isExhaustive }: VerifyOptions = {}): Promise<boolean> {
    const { check, boundLeaves } = this
    const { parquet } = this.file
    if (!check || !boundLeaves || this.isFullyVerified) return false
    const needsSample = check.matchesSample === undefined
    if (needsSample) await check.readSample(parquet)
    if (!check.matchesSample) return needsSample
    const unchecked = parquet.rowGroups.filter((rowGroup) => {
      if (check.hasWrappingRow.has(rowGroup)) return false
      const statistics = boundLeaves.map((leaf) => getChunkStatistics(parquet, leaf, rowGroup.chunks[leaf.index]))
      if (!mayWrap(statistics, isExhaustive ? 0 : this.maxUncheckedGap)) return false
      const bbox = this.computeBbox(statistics)
      if (!bbox || !intersectsWindow) return bbox !== undefined
      const hasPageIndex = rowGroup.chunks[boundLeaves[0].index].columnIndex !== undefined
      return intersectsWindow({ ...bbox, ...ALL_LONGITUDES }) && (hasPageIndex || !intersectsWindow(bbox))
    })
    await mapConcurrently(unchecked, CONCURRENT_ROW_GROUPS, (rowGroup) => check.readLongitudes(parquet, rowGroup))
    this.isFullyVerified ||= !intersectsWindow
    return needsSample || unchecked.length > 0
  }

  /** Returns the bounds of `rowGroup`, or undefined if they are unknown. */
  getRowGroupBounds(rowGroup: RowGroup): GeometryBounds | undefined {
    const { geometry, column } = this
    if (!geometry) return undefined
    const getStatistics = (leaf: Leaf): Statistics =>
      getChunkStatistics(this.file.parquet, leaf, rowGroup.chunks[leaf.index])
    const { bbox, nullCount = 0 } = getStatistics(geometry)
    if (nullCount === rowGroup.rowCount) return { isComplete: false }
    const fromBoundLeaves =
      this.boundLeaves &&
      this.computeBounds(rowGroup, this.boundLeaves.map(getStatistics), rowGroup.rowCount, nullCount)
    const hasSameEdges = geometry.type.kind === (column.edges === 'planar' ? 'geometry' : 'geography')
    return fromBoundLeaves ?? (bbox && hasSameEdges ? { bbox, isComplete: false } : undefined)
  }

  /**
   * Returns the bounds of each page of `rowGroup`, if its bound columns have page indexes with the same page
   * boundaries.
   */
  async readPageBounds(rowGroup: RowGroup): Promise<PageBounds[] | undefined> {
    const { boundLeaves } = this
    if (!boundLeaves?.every((leaf) => rowGroup.chunks[leaf.index].columnIndex)) return undefined
    const [locations, statistics] = await Promise.all([
      readPageLocations(this.file.parquet, rowGroup, boundLeaves),
      readPageStatistics(this.file.parquet, rowGroup, boundLeaves),
    ])
    const [pages] = locations
    const pageBoundaries = new Set(locations.map((leafPages) => leafPages?.map(({ firstRow }) => firstRow).join()))
    if (!pages || pageBoundaries.size > 1 || statistics.some((bound) => bound?.length !== pages.length))
      return undefined
    return pages.map(({ firstRow, rowCount }, page) => {
      const pageStatistics = statistics.map((bound) => bound?.[page] as Statistics)
      return {
        start: firstRow,
        end: firstRow + rowCount,
        bounds: this.computeBounds(rowGroup, pageStatistics, rowCount, 0),
      }
    })
  }

  private findCoveringLeaves(): (Leaf | undefined)[] | undefined {
    const { parquet } = this.file
    if (this.geometry?.path.length !== 1 || this.column.edges !== 'planar') return undefined
    const paths = readGeoMetadata(parquet.keyValues.get(GEO_KEY)).get(this.geometry.path[0])?.covering
    return (
      paths &&
      BBOX_BOUNDS.map((bound) => parquet.leaves.find(({ path }) => path.join('\0') === paths[bound].join('\0')))
    )
  }

  private computeBounds(
    rowGroup: RowGroup,
    statistics: Statistics[],
    rowCount: number,
    geometryNullCount: number,
  ): GeometryBounds | undefined {
    const { check } = this
    if (!this.hasManagedBboxes && (!check?.matchesSample || check.hasWrappingRow.get(rowGroup))) return undefined
    const boundNullCount = Math.max(...statistics.map(({ nullCount }) => nullCount ?? Number.POSITIVE_INFINITY))
    if (this.isNullBboxTrusted && boundNullCount === rowCount) return { isComplete: false }
    // Unless the footer counts invalid values, a row with a null bound may have a geometry.
    if (!this.isNullBboxTrusted && boundNullCount > geometryNullCount) return undefined
    const bbox = this.computeBbox(statistics)
    if (!bbox) return undefined
    const isUnchecked = check && !check.hasWrappingRow.has(rowGroup) && mayWrap(statistics, this.maxUncheckedGap)
    return {
      bbox: isUnchecked ? { ...bbox, ...ALL_LONGITUDES } : bbox,
      isComplete: this.hasManagedBboxes && boundNullCount === 0,
    }
  }

  private computeBbox(statistics: Statistics[]): BoundingBox | undefined {
    const [west, south, east, north] = statistics as { min: number; max: number }[]
    // False without bounds, and for some of the row groups in which a bbox wraps around the antimeridian.
    if (!(west.min <= east.min && west.max <= east.max && south.min <= north.max)) return undefined
    const [xmin, ymin, xmax, ymax] = [west.min, south.min, east.max, north.max].map((value, index) =>
      widenBound(value, index < 2 ? -1 : 1, (this.boundLeaves as Leaf[])[index]),
    )
    return { xmin, ymin, xmax, ymax }
  }
}
