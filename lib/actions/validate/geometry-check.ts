import type { Batch } from '../../data/read/batch.js'
import { indexLeavesById } from '../../data/read/read-target.js'
import { BBOX_BOUNDS } from '../../data/statistics/bbox-values.js'
import { decodeRowNumbers } from '../../data/statistics/covering-check.js'
import { FooterBounds, type GeometryBounds, type PageBounds } from '../../data/statistics/footer-bounds.js'
import { type BoundingBox, containsBbox } from '../../geometry/bounding-box.js'
import { Linearizer } from '../../geometry/curves.js'
import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { findRangeProblem } from '../../geometry/geography.js'
import { createColumnScanner, type GeometryScanner } from '../../geometry/scan.js'
import type { Arena } from '../../parquet/arena.js'
import { ByteArrayCursor } from '../../parquet/byte-array-cursor.js'
import type { Column } from '../../parquet/column.js'
import type { RowGroup } from '../../parquet/footer.js'
import type { Leaf } from '../../parquet/schema.js'
import type { OpenFile } from '../../scan/open-files.js'
import type { TableView } from '../../scan/table-view.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import type { ViolationKind, ViolationList } from './violations.js'

/** Degrees by which the spherical bounds of an external writer may differ from geoberg's, through rounding. */
const CURVE_TOLERANCE = 1e-9

/** The number of values by SRID. 0 means no SRID. */
export type SridCounts = Map<number, { count: number }>

/** Returns the bounding box within all `bounds` that are known. Bounds without a `bbox` contain nothing. */
function intersectBounds(bounds: (Pick<GeometryBounds, 'bbox'> | undefined)[]): BoundingBox {
  const listValues = (name: keyof BoundingBox): number[] =>
    bounds.flatMap((known) => (known ? (known.bbox?.[name] ?? Number.NaN) : []))
  return {
    xmin: Math.max(...listValues('xmin')),
    ymin: Math.max(...listValues('ymin')),
    xmax: Math.min(...listValues('xmax')),
    ymax: Math.min(...listValues('ymax')),
  }
}

/** Checks one geometry column of one file against its manifest, row group and page bounds, and its bbox columns. */
export class GeometryCheck {
  private readonly flat = new FlatGeometry()
  private readonly linearizer = new Linearizer(1)
  private readonly scanner: GeometryScanner
  /** Fills `flat`, for the few values that their bounding box does not decide. */
  private readonly parser: GeometryScanner
  private readonly footerBounds: FooterBounds
  private readonly manifestBbox: BoundingBox | undefined
  /** Each bounding box is reported once, with the first row outside it. */
  private readonly reportedBounds = new Set<unknown>()
  private rowGroup = { firstRow: 0, bounds: undefined as GeometryBounds | undefined, pages: [] as PageBounds[] }

  constructor(
    private readonly view: TableView,
    private readonly opened: OpenFile,
    private readonly column: GeometryColumn,
    private readonly violations: ViolationList,
    private readonly sridCounts: SridCounts,
  ) {
    this.scanner = createColumnScanner(column.encoding)
    this.parser = createColumnScanner(column.encoding, { flat: this.flat })
    this.footerBounds = new FooterBounds(opened.file, column, view.metadata['table-uuid'])
    this.manifestBbox = opened.entry.bboxes[view.geometry.indexOf(column)]
  }

  async startRowGroup(rowGroup: RowGroup): Promise<void> {
    await this.footerBounds.verifyCovering()
    const pages = (await this.footerBounds.readPageBounds(rowGroup)) ?? []
    this.rowGroup = { firstRow: rowGroup.firstRow, bounds: this.footerBounds.getRowGroupBounds(rowGroup), pages }
  }

  checkBatch({ columns, firstRow, rowCount, keep }: Batch, arena: Arena): void {
    const { column, rowGroup } = this
    const leaves = indexLeavesById(this.view.target.schema)
    const getColumnAndLeaf = (id: number): [Column, Leaf] => [columns.get(id) as Column, leaves.get(id) as Leaf]
    const { bbox } = column
    const bboxValues = bbox && BBOX_BOUNDS.map((bound) => decodeRowNumbers(...getColumnAndLeaf(bbox[bound]), arena))
    const [values, leaf] = getColumnAndLeaf(column.fieldId)
    const cursor = new ByteArrayCursor(values, leaf.maxDef)
    const offset = firstRow - rowGroup.firstRow
    for (const { end, bounds } of rowGroup.pages.filter((page) => page.end > offset))
      if (cursor.entry + 1 < rowCount) this.checkRows(cursor, end - offset, firstRow, keep, bboxValues, bounds)
    this.checkRows(cursor, values.entryCount, firstRow, keep, bboxValues, undefined)
  }

  /** Checks the entries of `cursor` before `endEntry`, which all lie in the page that has `pageBounds`. */
  private checkRows(
    cursor: ByteArrayCursor,
    endEntry: number,
    firstRow: number,
    keep: Uint8Array | undefined,
    bboxValues: Float64Array[] | undefined,
    pageBounds: GeometryBounds | undefined,
  ): void {
    const { column, scanner, manifestBbox, sridCounts } = this
    const { bounds } = this.rowGroup
    const innermost = intersectBounds([manifestBbox && { bbox: manifestBbox }, bounds, pageBounds])
    let srid = -1
    let sridCount = { count: 0 }
    while (cursor.entry + 1 < endEntry && cursor.next()) {
      if (cursor.isNull || keep?.[cursor.entry] === 0) continue
      const row = firstRow + cursor.entry
      if (!scanner.scan(cursor.bytes, cursor.start, cursor.end)) {
        this.addViolation('invalid-value', row, `is not valid ${column.encoding}: ${scanner.problem}`)
        continue
      }
      if (scanner.isBlank) continue
      if (scanner.srid !== srid) {
        srid = scanner.srid
        sridCount = sridCounts.get(srid) ?? { count: 0 }
        sridCounts.set(srid, sridCount)
      }
      sridCount.count++
      if (Number.isNaN(scanner.xmin)) continue
      const rangeProblem = column.edges !== 'planar' && findRangeProblem(scanner)
      if (rangeProblem) this.addViolation('invalid-value', row, rangeProblem)
      if (!containsBbox(innermost, scanner)) {
        if (manifestBbox) this.checkBound(manifestBbox, manifestBbox, cursor, row, 'its manifest entry')
        if (bounds) this.checkBound(bounds, bounds.bbox, cursor, row, 'its row group')
        if (pageBounds) this.checkBound(pageBounds, pageBounds.bbox, cursor, row, 'its page')
      }
      if (bboxValues) this.checkBboxValues(bboxValues, cursor.entry, row)
    }
  }

  /** Checks the bbox values at `index`. Null, decoded as NaN, means unknown, as in the SQL that filters on them. */
  private checkBboxValues(values: Float64Array[], index: number, row: number): void {
    const { xmin, ymin, xmax, ymax } = this.scanner
    if (values[0][index] > xmin || values[1][index] > ymin || values[2][index] < xmax || values[3][index] < ymax) {
      this.addViolation('wrong-bbox-value', row, 'is not covered by the values of its bbox columns')
    }
  }

  private checkBound(
    bound: object,
    bbox: BoundingBox | undefined,
    cursor: ByteArrayCursor,
    row: number,
    owner: string,
  ): void {
    if (this.reportedBounds.has(bound)) return
    if (bbox && (containsBbox(bbox, this.scanner) || this.containsVertices(bbox, cursor))) return
    this.reportedBounds.add(bound)
    // Other splits of the file have the same manifest entry.
    const key = bound === this.manifestBbox ? `${this.opened.entry.location} bbox ${this.column.fieldId}` : undefined
    this.addViolation('wrong-bounds', row, `lies outside the bounds of ${owner}`, key)
  }

  /**
   * Returns whether a bounding box that crosses the antimeridian, or was computed on a sphere, contains every vertex.
   */
  private containsVertices({ xmin, ymin, xmax, ymax }: BoundingBox, cursor: ByteArrayCursor): boolean {
    this.parser.scan(cursor.bytes, cursor.start, cursor.end)
    const isSpherical = this.column.edges !== 'planar'
    const tolerance = isSpherical ? CURVE_TOLERANCE : 0
    const containsX = (x: number): boolean =>
      xmin <= xmax ? x >= xmin - tolerance && x <= xmax + tolerance : x >= xmin - tolerance || x <= xmax + tolerance
    const { ordinates, vertexCount } = this.linearizer.linearize(this.flat)
    for (let offset = 0; offset < 4 * vertexCount; offset += 4) {
      const [x, y] = [ordinates[offset], ordinates[offset + 1]]
      if (y < ymin - tolerance || y > ymax + tolerance) return false
      const isEquivalentOnSphere = isSpherical && (Math.abs(y) === 90 || (Math.abs(x) === 180 && containsX(-x)))
      if (!Number.isNaN(x) && !containsX(x) && !isEquivalentOnSphere) return false
    }
    return true
  }

  private addViolation(kind: ViolationKind, row: number, problem: string, key?: string): void {
    const [file, column] = [this.opened.entry.location, this.column.name]
    this.violations.add(
      { kind, file, column, row, message: `Column ${column} of ${file}, row ${row}, ${problem}.` },
      key,
    )
  }
}
