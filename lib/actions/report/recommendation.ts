import { sumBy } from '../../common/collections.js'
import { formatCount, formatSize } from '../../common/units.js'
import type { BoundingBox } from '../../geometry/bounding-box.js'
import { computeReads, type Layout, type MapData, type Reads } from './layout.js'

/** Clustering is recommended if it reduces reads by at least this factor. */
const MIN_SAVING_FACTOR = 2
/** Below this count, opening the files is fast enough that merging them gains little. */
const MIN_FILES_TO_MERGE = 100

export interface Recommendation {
  /** `cluster`: run `geoberg cluster`. `leave`: it would save little. `clustered`: nothing is left to cluster. */
  action: 'cluster' | 'leave' | 'clustered'
  headline: string
  reason: string
  /** A typical small window, with which the page opens, and the most that it reads in each layout. */
  window: BoundingBox
  before: Reads
  after: Reads
  /** The bytes that `reason` compares: what a query of `window` reads, or an estimate if it has yet to be clustered. */
  queryBytes: { before: number; after: number }
}

type WindowReads = Pick<Recommendation, 'window' | 'before' | 'after'>

/** Returns the one of `windows` whose bytes in both `layouts` are closest, by ratio, to the means over all of them. */
export function findTypicalWindow(
  layouts: [Layout, Layout],
  windows: BoundingBox[],
  points: MapData['points'],
): WindowReads {
  const candidates = windows.map((window) => {
    const [before, after] = layouts.map((layout) => computeReads(layout, window, points))
    return { window, before, after }
  })
  const sides = ['before', 'after'] as const
  const means = sides.map((side) => sumBy(candidates, (candidate) => candidate[side].bytes) / candidates.length)
  const computeDistance = (candidate: WindowReads): number =>
    Math.hypot(...sides.map((side, index) => Math.log1p(candidate[side].bytes) - Math.log1p(means[index])))
  return candidates.reduce((best, candidate) => (computeDistance(candidate) < computeDistance(best) ? candidate : best))
}

function selectAction(
  { before, after }: WindowReads,
  queryBytes: Recommendation['queryBytes'],
  rewriteBytes: number,
): Pick<Recommendation, 'action' | 'reason'> {
  const savingFactor = queryBytes.before / Math.max(queryBytes.after, 1)
  const savesBytes = savingFactor >= MIN_SAVING_FACTOR
  const [sizeBefore, sizeAfter] = [formatSize(queryBytes.before), formatSize(queryBytes.after)]
  const comparison = savesBytes
    ? `instead of ${sizeBefore}, ${Math.floor(savingFactor).toLocaleString('en-US')} times less`
    : `against ${sizeBefore} unclustered`
  if (rewriteBytes === 0)
    return { action: 'clustered', reason: `A typical small window reads ${sizeAfter} ${comparison}.` }

  const estimate = `A typical small window would read about ${sizeAfter} ${comparison}.`
  if (savesBytes) {
    // A rewrite reads its bytes and writes them again.
    const windows = formatCount(Math.ceil((2 * rewriteBytes) / (queryBytes.before - queryBytes.after)), 'such window')
    return { action: 'cluster', reason: `${estimate} Rewriting ${formatSize(rewriteBytes)} pays off after ${windows}.` }
  }
  if (before.files >= MIN_FILES_TO_MERGE && before.files >= MIN_SAVING_FACTOR * after.files) {
    const [filesBefore, filesAfter] = [before, after].map(({ files }) => formatCount(files, 'file'))
    return { action: 'cluster', reason: `${estimate} But it would open ${filesAfter} instead of ${filesBefore}.` }
  }
  return { action: 'leave', reason: `${estimate} Smaller row groups may save more.` }
}

const HEADLINES: Record<Recommendation['action'], string> = {
  cluster: 'Clustering is worth running',
  leave: 'Clustering would save little',
  clustered: 'This table is clustered',
}

/** Compares two layouts on a typical window. `rewriteBytes` is the size of what has yet to be clustered. */
export function recommendAction(
  reads: WindowReads,
  queryBytes: Recommendation['queryBytes'],
  rewriteBytes: number,
): Recommendation {
  const { action, reason } = selectAction(reads, queryBytes, rewriteBytes)
  return { action, headline: HEADLINES[action], reason, ...reads, queryBytes }
}
