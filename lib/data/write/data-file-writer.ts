import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import type { BoundingBox } from '../../geometry/bounding-box.js'
import { isDefaultCrs } from '../../geometry/crs.js'
import { findRangeProblem, RANGE_FIX } from '../../geometry/geography.js'
import { GEO_KEY, writeGeoMetadata } from '../../geometry/geoparquet.js'
import { findProjjson } from '../../geometry/projjson.js'
import { encodeGeometryBounds } from '../../iceberg/bounds.js'
import type { DataFile } from '../../iceberg/data-file.js'
import { getLeafField, isOpaqueLeaf } from '../../parquet/schema.js'
import { ParquetWriter, type WrittenFooter } from '../../parquet/writer.js'
import type { ObjectWriter, Storage } from '../../storage/storage.js'
import { type GeometrySummary, mergeSummaries } from '../statistics/bbox-values.js'
import { computeColumnMetrics } from '../statistics/column-metrics.js'
import { encodeValueCounts } from '../statistics/value-counts.js'
import { CoveringMatch, listCoveringCandidates } from './covering.js'
import type { EncodedRowGroup, WriteTarget } from './row-group-encoder.js'

export type NewDataFile = Pick<DataFile, 'location' | 'specId' | 'partition'>

/** Writes one data file of a table, with bbox values, GeoParquet metadata and the statistics for its manifest entry. */
export class DataFileWriter {
  private object: ObjectWriter | undefined
  private readonly parquet: ParquetWriter
  private summaries: GeometrySummary[]
  /** The worst of the row groups' `coveringMatches`. */
  private coveringMatches: number[][] = []

  constructor(
    storage: Storage,
    private readonly target: WriteTarget,
    private readonly file: NewDataFile,
  ) {
    const write = async (bytes: Uint8Array): Promise<void> => {
      this.object ??= await storage.create(file.location)
      await this.object.write(bytes)
    }
    this.parquet = new ParquetWriter({ write }, target.schema, target.codec)
    this.summaries = target.geometry.map(() => ({ typeCodes: new Set(), isIsoWkb: true }))
  }

  get size(): number {
    return this.parquet.size
  }

  async writeEncoded({ rowCount, chunks, summaries, coveringMatches }: EncodedRowGroup): Promise<void> {
    this.assertGeographyInRange(summaries)
    this.summaries = this.summaries.map((summary, index) => mergeSummaries(summary, summaries[index]))
    this.coveringMatches = coveringMatches.map((matches, index) =>
      matches.map((match, candidate) => Math.min(match, this.coveringMatches[index]?.[candidate] ?? match)),
    )
    await this.parquet.writeChunks(rowCount, chunks)
  }

  async close(): Promise<DataFile> {
    const footer = await this.parquet.close(this.buildKeyValues())
    await this.object?.close()
    return this.buildManifestEntry(footer)
  }

  async abort(): Promise<void> {
    await this.object?.abort()
  }

  /** Throws `RejectedError` if the `summaries` of a row group show a coordinate that geography does not allow. */
  private assertGeographyInRange(summaries: GeometrySummary[]): void {
    for (const [index, { name, edges }] of this.target.geometry.entries()) {
      const { bbox } = summaries[index]
      const problem = edges !== 'planar' && bbox && findRangeProblem(bbox)
      if (!problem) continue
      throw new RejectedError('INVALID_GEOMETRY', `A value of ${name} ${problem}.`, {
        column: name,
        fix: buildMessage`${RANGE_FIX} ${referToJob('validate')} lists such rows in a table.`,
      })
    }
  }

  private buildKeyValues(): Map<string, string> {
    const { geometry, crsDefinitions = [] } = this.target
    const keyValues = new Map([...encodeValueCounts(geometry, this.summaries), ...crsDefinitions])
    const geo = this.buildGeoMetadata()
    return geo ? keyValues.set(GEO_KEY, geo) : keyValues
  }

  private buildGeoMetadata(): string | undefined {
    const { geometry, schema, geoparquet, primaryFieldId } = this.target
    const columns = geometry.flatMap((column, index) => {
      const { bbox, typeCodes, isIsoWkb: iso } = this.summaries[index]
      const { crs, native } = column
      const isTopLevelWkb = column.encoding.endsWith('wkb') && schema.fields.some(({ id }) => id === column.fieldId)
      // GeoParquet can state a code without a definition only as unknown, which readers prefer to the Parquet type.
      const isDeclared = native ? crs === null || isDefaultCrs(crs) || findProjjson(crs) !== undefined : geoparquet
      if (!isTopLevelWkb || !isDeclared) return []
      return [{ ...column, bbox, typeCodes, isoWkb: iso, coveringColumn: this.findCoveringColumn(index) }]
    })
    return writeGeoMetadata(columns, geometry.find(({ fieldId }) => fieldId === primaryFieldId)?.name)
  }

  /**
   * Returns the name of a column that is a covering of the geometry column `index` in every row written. The column
   * that the input declares may be wider than the bounding boxes; any other must match them.
   */
  private findCoveringColumn(index: number): string | undefined {
    const { schema, geometry, declaredCoverings } = this.target
    const names = listCoveringCandidates(schema).map(({ name }) => name)
    const matches = this.coveringMatches[index] ?? []
    const declared = declaredCoverings?.get(geometry[index].name)
    if (declared !== undefined && matches[names.indexOf(declared)] >= CoveringMatch.contains) return declared
    return names[matches.indexOf(CoveringMatch.matches)]
  }

  private buildManifestEntry(footer: WrittenFooter): DataFile {
    const leaves = footer.leaves.filter((leaf) => !isOpaqueLeaf(leaf))
    const metrics = computeColumnMetrics(
      footer,
      leaves.map((leaf) => ({ source: leaf, target: leaf })),
      // `stageFiles` truncates the bounds to the table's metrics modes.
      Number.POSITIVE_INFINITY,
    )
    const nanCounts = new Map<number, number>()
    for (const leaf of leaves.filter(({ type, maxRep }) => type.kind === 'float' && maxRep === 0)) {
      const nanCount = footer.rowGroups.reduce((total, { chunks }) => total + chunks[leaf.index].nanCount, 0)
      nanCounts.set(getLeafField(leaf).id as number, nanCount)
    }
    const geometryBounds = new Map<number, BoundingBox>()
    this.target.geometry.forEach(({ fieldId, native }, index) => {
      const { bbox, zmRanges } = this.summaries[index]
      if (bbox && !native) geometryBounds.set(fieldId, bbox)
      if (!bbox || !native) return
      const { lower, upper } = encodeGeometryBounds(bbox, zmRanges)
      metrics.lowerBounds.set(fieldId, lower)
      metrics.upperBounds.set(fieldId, upper)
    })
    return {
      ...this.file,
      content: 'data',
      rows: footer.rowCount,
      size: footer.size,
      ...metrics,
      nanCounts,
      geometryBounds,
    }
  }
}
