import { asBuffer } from '../common/bytes.js'
import { type DataFile, DELETE_FILE_PATH_ID, type LiveFile } from './data-file.js'
import type { TableMetadata } from './metadata.js'
import { getPartitionKey, getPartitionSpec, isUnpartitioned } from './partition.js'

export type FindDeletes = (file: Pick<LiveFile, 'location' | 'specId' | 'partition' | 'sequenceNumber'>) => LiveFile[]

/** Returns the only data file that the position delete file `deleteFile` refers to, if its entry shows one. */
function findReferencedDataFile(deleteFile: DataFile): string | undefined {
  if (deleteFile.content !== 'position-deletes') return undefined
  const [lower, upper] = getPathBounds(deleteFile)
  return deleteFile.referencedDataFile ?? (lower && upper?.equals(lower) ? lower.toString() : undefined)
}

function getPathBounds(deleteFile: DataFile): (Buffer | undefined)[] {
  const bounds = [deleteFile.lowerBounds?.get(DELETE_FILE_PATH_ID), deleteFile.upperBounds?.get(DELETE_FILE_PATH_ID)]
  return bounds.map((bound) => bound && asBuffer(bound))
}

function mayReference(deleteFile: DataFile, location: string): boolean {
  const [lower, upper] = getPathBounds(deleteFile)
  if (!lower || !upper) return true
  const path = Buffer.from(location)
  return lower.compare(path) <= 0 && upper.compare(path) >= 0
}

/** Returns a function that gives the delete files which apply to a data file, by the spec's scope rules. */
export function indexDeletes(metadata: TableMetadata, deleteFiles: LiveFile[]): FindDeletes {
  if (deleteFiles.length === 0) return () => []
  const globalDeletes: LiveFile[] = []
  const byTarget = new Map<string, LiveFile[]>()
  const byPartition = new Map<string, LiveFile[]>()
  for (const deleteFile of deleteFiles) {
    const target = findReferencedDataFile(deleteFile)
    const [index, key] = target === undefined ? [byPartition, getPartitionKey(deleteFile)] : [byTarget, target]
    if (deleteFile.content === 'equality-deletes' && isUnpartitioned(getPartitionSpec(metadata, deleteFile.specId)))
      globalDeletes.push(deleteFile)
    else if (index.has(key)) index.get(key)?.push(deleteFile)
    else index.set(key, [deleteFile])
  }
  return (file) => {
    const candidates = [
      ...(byTarget.get(file.location) ?? []),
      ...(byPartition.get(getPartitionKey(file)) ?? []),
      ...globalDeletes,
    ]
    const applicable = candidates.filter((deleteFile) =>
      deleteFile.content === 'equality-deletes'
        ? deleteFile.sequenceNumber > file.sequenceNumber
        : deleteFile.sequenceNumber >= file.sequenceNumber && mayReference(deleteFile, file.location),
    )
    // A deletion vector holds all earlier position deletes of its file.
    if (!applicable.some((deleteFile) => deleteFile.contentOffset !== undefined)) return applicable
    return applicable.filter(
      (deleteFile) => deleteFile.contentOffset !== undefined || deleteFile.content === 'equality-deletes',
    )
  }
}
