import { RejectedError } from '../../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../../common/message.js'
import { Detector } from '../../detect/detector.js'
import { findPairsByName, type PointPair } from '../../detect/point-pairs.js'
import { selectEvenIndexes } from '../../detect/sample.js'
import { openSourceFile } from '../../sources/open-source-file.js'
import { SkippedSourceError, type SourceFile } from '../../sources/source.js'
import type { Storage } from '../../storage/storage.js'

const SAMPLED_FILE_COUNT = 8

/** A source without geometry that has exactly one pair of longitude and latitude columns, which is `points`. */
export class PointsRequiredError extends SkippedSourceError {
  constructor(
    problem: MessageText,
    readonly points: [string, string],
    instruction: MessageText = buildMessage`add ${referToOption('points', points)}`,
  ) {
    super('NO_GEOMETRY', problem, {
      option: 'points',
      fix: buildMessage`${points[0]} and ${points[1]} look like longitude and latitude. To make points of them, ${instruction}.`,
    })
  }
}

/** Returns the column pairs whose names and values in a sample of `files` suggest longitude and latitude. */
export async function findPointPairs(storage: Storage, files: SourceFile[]): Promise<PointPair[]> {
  const sample = await Promise.all(
    selectEvenIndexes(files.length, SAMPLED_FILE_COUNT).map((index) => openSourceFile(storage, files[index])),
  )
  const paths = sample.flatMap(({ leaves }) => leaves.map(({ fieldPath }) => fieldPath.map(({ name }) => name)))
  if (findPairsByName(paths).length === 0) return []
  const detector = new Detector(sample.length, { suggestPoints: true })
  await Promise.all(sample.map((file, index) => detector.addFile(file, index)))
  return detector.getPointPairs()
}

/** Throws `error`, as a `PointsRequiredError` if it says that `files` have no geometry and they have one point pair. */
export async function rethrowWithPoints(storage: Storage, files: SourceFile[], error: unknown): Promise<never> {
  if (!(error instanceof RejectedError && error.code === 'NO_GEOMETRY')) throw error
  const pairs = await findPointPairs(storage, files)
  throw pairs.length === 1 ? new PointsRequiredError(error.problem, [pairs[0].lon, pairs[0].lat]) : error
}
