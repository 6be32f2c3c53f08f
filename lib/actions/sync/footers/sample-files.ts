import { mapConcurrently } from '../../../common/concurrency.js'
import type { DetectionResult } from '../../../detect/detection-result.js'
import { type DetectOptions, Detector } from '../../../detect/detector.js'
import { selectEvenIndexes } from '../../../detect/sample.js'
import type { ParquetFile } from '../../../parquet/file.js'
import { getTextFormat, openSourceFile, openSourceSample } from '../../../sources/open-source-file.js'
import type { Listing, SourceFile } from '../../../sources/source.js'
import type { Storage } from '../../../storage/storage.js'
import { createNoGeometryError } from '../schema/geometry-plan.js'
import { findFieldByPath } from '../schema/schema-merge.js'
import type { FooterSignature } from './footer-signature.js'

const SAMPLED_FILE_COUNT = 8
const CONCURRENT_FILES = 8
const [SOME, NONE, UNKNOWN] = ['+', '-', '?']

/** Returns one character per leaf for what the footer states: it has a value, it has none, or that is unknown. */
export function encodeValuePresence(file: ParquetFile): string {
  return file.leaves
    .map((leaf) => {
      if (leaf.maxRep > 0) return NONE
      let presence = NONE
      for (const { chunks, rowCount } of file.rowGroups) {
        const nullCount = leaf.maxDef === 0 ? 0 : chunks[leaf.index].statistics.nullCount
        if (nullCount === undefined) presence = UNKNOWN
        else if (nullCount < rowCount) return SOME
      }
      return presence
    })
    .join('')
}

/** Returns whether `valuePresence`, a result of `encodeValuePresence`, states that a leaf has only nulls. */
export const hasNoValues = (valuePresence: string, leafIndex: number): boolean => valuePresence[leafIndex] === NONE

/**
 * Detects geometry in `files`, whose footers have been read. Opens only an evenly spaced sample, the first file of
 * each signature, and for each column the first file with a value.
 */
export async function detectInFiles(
  storage: Storage,
  files: SourceFile[],
  getFooter: (file: SourceFile) => { signature: FooterSignature; valuePresence: string },
  options: DetectOptions,
): Promise<DetectionResult[]> {
  const sampledIndexes = new Set(selectEvenIndexes(files.length, SAMPLED_FILE_COUNT))
  const unseenLeaves = new Map<FooterSignature, number[]>()
  const [selected, uncertain]: SourceFile[][] = [[], []]
  for (const [index, file] of files.entries()) {
    const { signature, valuePresence } = getFooter(file)
    const before = unseenLeaves.get(signature)
    const unseen = (before ?? [...signature.leaves.keys()]).filter((leaf) => valuePresence[leaf] !== SOME)
    unseenLeaves.set(signature, unseen)
    if (unseen.length !== before?.length || sampledIndexes.has(index)) selected.push(file)
    else if (unseen.some((leaf) => valuePresence[leaf] === UNKNOWN)) uncertain.push(file)
  }
  const detector = new Detector(selected.length, options)
  await mapConcurrently(selected, CONCURRENT_FILES, async (file, index) => {
    await detector.addFile(await openSourceFile(storage, file), index)
  })
  await mapConcurrently(uncertain, CONCURRENT_FILES, async (file) => {
    if (detector.needsFile(-1)) await detector.addFile(await openSourceFile(storage, file), -1)
  })
  return detector.getResults()
}

/**
 * Throws `SkippedSourceError` if a sample of files has values for every declared column and none is geometry. Most
 * tables of a catalog have no geometry, and this avoids reading all their footers, or all of their text.
 */
export async function skipWithoutGeometry(
  storage: Storage,
  source: string,
  { files, declaredColumns: declared }: Listing,
): Promise<void> {
  if (!declared || (files.length <= 4 * SAMPLED_FILE_COUNT && !files.some(getTextFormat))) return
  const sample = await Promise.all(
    selectEvenIndexes(files.length, SAMPLED_FILE_COUNT).map((index) => openSourceSample(storage, files[index])),
  )
  const detector = new Detector(sample.length)
  await Promise.all(sample.map((file, index) => detector.addFile(file, index)))
  const detections = detector.getResults()
  const hasAllColumns = declared.every(({ name }) => sample.some(({ schema }) => findFieldByPath(schema, [], [name])))
  if (hasAllColumns && detections.every(({ status }) => status === 'near-miss'))
    throw createNoGeometryError(source, detections)
}
