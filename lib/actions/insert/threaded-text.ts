// Converts the middle of a large text file on several threads. A task assumes that its first line starts a record, which
// holds if the task before it ended with one. From the first task that does not, or that has an invalid row, the calling
// thread reads on alone, so the rows and errors are those of one thread.
import { KiB, MiB } from '../../common/units.js'
import type { TextLocation } from '../../data/text/text-reader.js'
import type { TableRows } from '../../data/write/partitioned-writer.js'
import type { LineDialect, LineStart } from '../../formats/input/input-format.js'
import { parseLines } from '../../formats/input/registry.js'
import { chooseThreadCount } from '../../scan/file-splits.js'
import { isRoutedStorage } from '../../storage/routed.js'
import type { Storage } from '../../storage/storage.js'
import { defineStreamJob, OrderedStream } from '../../threads/ordered-stream.js'
import { BatchConverter } from './batch-converter.js'
import type { CoercionTarget } from './coerce-row.js'
import { IgnoredColumns } from './ignored-columns.js'
import { runUnlessRejected } from './rejection.js'

const TASK_BYTES = 512 * KiB
/** How far a task reads beyond its bytes, for the end of its last line. */
const MAX_LINE_BYTES = 128 * KiB
/** The text that takes as long to convert as a task of `chooseThreadCount`. */
const BYTES_PER_TIME_UNIT = 4 * MiB
const LINE_FEED = 0x0a

/** The lines to convert, as plain data. */
export interface TextJob {
  file: TextLocation
  dialect: LineDialect
  /** The offset of the first line. */
  start: number
  target: Omit<CoercionTarget, 'ignored'>
  geometryName: string | undefined
}

export interface ConvertedLines {
  batches: TableRows[]
  /** The offset after the last line. */
  end: number
  lineCount: number
  ignoredCounts: [path: string, count: number][]
  /** The line of the first Feature without a CRS, if the task's first line is 1. */
  firstFeatureLine: number | undefined
}

/** Returns one array for each buffer that `batches` use. */
function listBuffers(batches: TableRows[]): Uint8Array[] {
  const members = batches.flatMap(({ columns, rowBounds }) => [
    ...[...columns.values()].flatMap(({ rep, def, values }) => [rep, def, ...Object.values(values)]),
    ...[...(rowBounds?.values() ?? [])].flatMap(Object.values),
  ])
  const buffers = new Set(members.filter(ArrayBuffer.isView).map(({ buffer }) => buffer))
  return Array.from(buffers, (buffer) => new Uint8Array(buffer)).filter(({ length }) => length > 0)
}

/** A task converts the lines that start in its bytes. Its item lacks `lines` if it cannot. */
export const INSERT_JOB = defineStreamJob<TextJob, { lines?: ConvertedLines; buffers?: Uint8Array[] }>(
  'insert',
  (storage, { file, dialect, start, target, geometryName }) => {
    const ignored = new IgnoredColumns()
    const convertLines = (bytes: Uint8Array, end: number): ConvertedLines | undefined => {
      const parsed = parseLines(bytes, dialect, target.schema)
      if (!parsed) return undefined
      const converter = new BatchConverter({ ...target, ignored }, geometryName)
      const batches = [...parsed.batches.flatMap((batch) => [...converter.convertBatch(batch)]), ...converter.flush()]
      const firstFeatureLine = converter.recordConverter.firstFeatureWithoutCrs?.line
      const ignoredCounts = ignored.takeCounts()
      return ignoredCounts && { batches, end, lineCount: parsed.lineCount, ignoredCounts, firstFeatureLine }
    }
    return async function* (taskIndex) {
      const offset = start + taskIndex * TASK_BYTES - 1
      const range = { start: offset, end: offset + TASK_BYTES + MAX_LINE_BYTES }
      const bytes = await storage.read(file.location, { range, version: file.version })
      const [first, end] = [0, TASK_BYTES].map((from) => bytes.indexOf(LINE_FEED, from) + 1)
      const lines =
        end > 0 ? runUnlessRejected(() => convertLines(bytes.subarray(first, end), offset + end)) : undefined
      yield { lines, buffers: listBuffers(lines?.batches ?? []) }
    }
  },
)

/** Returns how many threads the lines of `job` justify. */
export function countTextThreads(storage: Storage, { file, start }: TextJob): number {
  return isRoutedStorage(storage) ? chooseThreadCount((file.size - start) / BYTES_PER_TIME_UNIT) : 1
}

/**
 * Converts the first lines of `job`, which start on `line`, and passes them in order to `onLines` with their own line.
 * Returns where the rest starts.
 */
export async function convertOnThreads(
  storage: Storage,
  job: TextJob,
  line: number,
  threadCount: number,
  onLines: (lines: ConvertedLines, line: number) => Promise<void>,
): Promise<LineStart> {
  let next = { start: job.start, line }
  const stream = new OrderedStream(storage, INSERT_JOB, threadCount)
  try {
    const taskCount = Math.floor((job.file.size - job.start - MAX_LINE_BYTES) / TASK_BYTES)
    for await (const { lines } of stream.run(job, taskCount)) {
      if (!lines) break
      await onLines(lines, next.line)
      next = { start: lines.end, line: next.line + lines.lineCount }
    }
    return next
  } finally {
    await stream.stop()
  }
}
