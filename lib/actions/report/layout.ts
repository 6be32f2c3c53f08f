// Shared by the job and the page's script, so it must import nothing that a browser lacks.
import { type BoundingBox, intersectsBbox, splitWindow } from '../../geometry/bounding-box.js'

export interface RowGroupLayout {
  /** The most bytes that a query fetches for it, once its file is open. */
  readBytes: number
  /** If more than this fraction of its rows match, a query fetches up to twice `readBytes`. */
  twoPassFraction?: number
  /** From statistics, and may wrap around the antimeridian. If absent, every query reads the row group. */
  bbox?: BoundingBox
  /** The bounding box of its sampled rows, if `bbox` is absent. Only for drawing. */
  sampleBbox?: BoundingBox
}

export interface FileLayout {
  /** The most bytes that a query fetches to open it. */
  openBytes: number
  bbox?: BoundingBox
  rowGroups: RowGroupLayout[]
}

export interface Layout {
  title: string
  files: FileLayout[]
}

export interface Reads {
  files: number
  rowGroups: number
  bytes: number
}

/** The input of the page's script. */
export interface MapData {
  layouts: [before: Layout, after: Layout]
  /** x and y of each sampled row. */
  points: [number, number][]
  dataBbox: BoundingBox
  /** The area that the window stays in. */
  limits: BoundingBox
  /** The initial window, which the recommendation describes. */
  window: BoundingBox
  isLonLat: boolean
}

/** The factor by which the matches in a row group may exceed what the sample suggests. */
const SAMPLE_MARGIN = 1.5

export const WORLD: BoundingBox = { xmin: -180, ymin: -90, xmax: 180, ymax: 90 }

/** Returns the files of `layout`, each with its row groups, that statistics cannot prune for `window`. */
export function pruneLayout(layout: Layout, window: BoundingBox): FileLayout[] {
  const halves = splitWindow(window)
  const intersectsWindow = (bbox: BoundingBox): boolean => halves.some((half) => intersectsBbox(bbox, half))
  const mayIntersect = ({ bbox }: { bbox?: BoundingBox }): boolean =>
    !bbox || (bbox.xmin > bbox.xmax ? splitWindow(bbox).some(intersectsWindow) : intersectsWindow(bbox))
  return layout.files.filter(mayIntersect).map((file) => ({ ...file, rowGroups: file.rowGroups.filter(mayIntersect) }))
}

/** Returns what reading `files` takes, if `matchFraction` of their rows match. */
export function sumReads(files: FileLayout[], matchFraction = 0): Reads {
  const reads = { files: files.length, rowGroups: 0, bytes: 0 }
  for (const { openBytes, rowGroups } of files) {
    reads.rowGroups += rowGroups.length
    reads.bytes += openBytes
    for (const { readBytes, twoPassFraction = Number.POSITIVE_INFINITY } of rowGroups)
      reads.bytes += matchFraction > twoPassFraction ? 2 * readBytes : readBytes
  }
  return reads
}

/** Returns the most that a query of `window` reads in `layout`. `points` are a sample of its rows. */
export function computeReads(layout: Layout, window: BoundingBox, points: MapData['points']): Reads {
  const files = pruneLayout(layout, window)
  const reads = sumReads(files)
  if (!files.some(({ rowGroups }) => rowGroups.some(({ twoPassFraction }) => twoPassFraction))) return reads
  let matchCount = 0
  for (const { xmin, ymin, xmax, ymax } of splitWindow(window))
    for (const point of points)
      if (point[0] >= xmin && point[0] <= xmax && point[1] >= ymin && point[1] <= ymax) matchCount++
  const readFraction = reads.bytes / sumReads(layout.files).bytes
  return sumReads(files, (SAMPLE_MARGIN * matchCount) / points.length / readFraction)
}

/** Returns `window` moved into `limits`, and cropped if it is larger. */
export function clampWindow(window: BoundingBox, limits: BoundingBox): BoundingBox {
  const clampInterval = (low: number, high: number, min: number, max: number): [number, number] => {
    const start = Math.max(Math.min(low, max - (high - low)), min)
    return [start, Math.min(start + high - low, max)]
  }
  const [xmin, xmax] = clampInterval(window.xmin, window.xmax, limits.xmin, limits.xmax)
  const [ymin, ymax] = clampInterval(window.ymin, window.ymax, limits.ymin, limits.ymax)
  return { xmin, ymin, xmax, ymax }
}

/** Rounds `window` to a hundredth of its size or finer, so that figures are for exactly the bbox that is shown. */
export function roundWindow({ xmin, ymin, xmax, ymax }: BoundingBox): BoundingBox {
  const decimals = Math.min(Math.max(Math.ceil(2 - Math.log10(Math.min(Math.abs(xmax - xmin), ymax - ymin))), 0), 12)
  const roundBound = (bound: number): number => Number(bound.toFixed(decimals))
  return { xmin: roundBound(xmin), ymin: roundBound(ymin), xmax: roundBound(xmax), ymax: roundBound(ymax) }
}

/** Returns `bbox` as the value of `--bbox`. */
export const formatBbox = ({ xmin, ymin, xmax, ymax }: BoundingBox): string => [xmin, ymin, xmax, ymax].join()

export function createSquare(x: number, y: number, sideLength: number): BoundingBox {
  return { xmin: x - sideLength / 2, ymin: y - sideLength / 2, xmax: x + sideLength / 2, ymax: y + sideLength / 2 }
}

export const getLongerSide = (bbox: BoundingBox): number => Math.max(bbox.xmax - bbox.xmin, bbox.ymax - bbox.ymin)
