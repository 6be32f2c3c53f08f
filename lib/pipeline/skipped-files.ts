import type { ErrorCode } from '../common/error-codes.js'
import { getErrorText, RejectedError } from '../common/errors.js'
import { formatCount } from '../common/units.js'
import { isWithin } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import type { ReconcileRequest } from './check-outcome.js'
import type { FailureCause, SkippedFile } from './contract/records.js'
import type { Pipeline } from './deployment.js'
import { describeFailure } from './failures.js'
import { renderPipelineText } from './notation.js'

/** More rejected files than this indicate a fault of the whole source, so the table is stopped instead. */
const MAX_SKIPPED_FILES = 100
const MAX_DESCRIBED_FILES = 3

const FILE_ERROR_CODES: ErrorCode[] = [
  'CORRUPT_DATA_FILE',
  'OBJECT_ARCHIVED',
  'INVALID_PARTITION',
  'INVALID_GEOMETRY',
  'INVALID_VALUE',
  'INVALID_RECORD',
  'LOSSY_CONVERSION',
]
/** These compare files with each other, so only an existing target table decides which of them is wrong. */
const MISMATCH_CODES: ErrorCode[] = ['SCHEMA_MISMATCH', 'ENCODING_MISMATCH', 'CRS_MISMATCH']

/** Hides the source files that a sync has rejected from later listings, until they change. */
export class SkippedFiles {
  private readonly files: Map<string, SkippedFile>
  private readonly listedLocations = new Set<string>()

  constructor(
    private readonly pipeline: Pipeline,
    private readonly request: ReconcileRequest,
    private readonly hasTarget: boolean,
  ) {
    this.files = new Map(request.status.skippedFiles?.map((file) => [file.location, file]))
  }

  /** Returns the files that the last sync omitted. */
  getFiles(): SkippedFile[] | undefined {
    const files = [...this.files.values()].filter(({ location }) => this.listedLocations.has(location))
    return files.length > 0 ? files : undefined
  }

  /** Skips the file of `cause` if that file alone is at fault. Returns whether it was added. */
  async addFile({ code, file: location, needsSetting }: FailureCause, reason: string): Promise<boolean> {
    if (!code || !location || isWithin(location, this.pipeline.warehouse)) return false
    const isFileError = FILE_ERROR_CODES.includes(code)
    const canSkip = this.hasTarget ? isFileError || MISMATCH_CODES.includes(code) : isFileError && !needsSetting
    const version = canSkip && (await this.pipeline.storage.stat(location))?.version
    if (!version || version === this.files.get(location)?.version || this.files.size >= MAX_SKIPPED_FILES) return false
    this.files.set(location, { location, version, code, reason })
    this.listedLocations.add(location)
    return true
  }

  /** Runs `sync` without the skipped files, again after each file that it rejects. Returns undefined at the deadline. */
  async runSync<Result>(sync: (pipeline: Pipeline) => Promise<Result>): Promise<Result | undefined> {
    const pipeline = { ...this.pipeline, storage: this.createStorage() }
    do {
      this.listedLocations.clear()
      try {
        return await sync(pipeline)
      } catch (error) {
        if (!(error instanceof RejectedError)) throw error
        const [first] = this.getFiles() ?? []
        if (first && error.code === 'SOURCE_EMPTY') throw new RejectedError(first.code, first.reason)
        const reason = renderPipelineText(pipeline, this.request.name, getErrorText(error))
        if (!(await this.addFile(describeFailure(error), reason))) throw error
      }
    } while (Date.now() < this.request.deadlineMs)
    for (const location of this.files.keys()) this.listedLocations.add(location)
    return undefined
  }

  private createStorage(): Storage {
    const { files, listedLocations, pipeline } = this
    const overrides: Pick<Storage, 'list'> = {
      async *list(directory, options) {
        for await (const object of pipeline.storage.list(directory, options)) {
          if (files.get(object.location)?.version === object.version) listedLocations.add(object.location)
          else yield object
        }
      },
    }
    return Object.assign(Object.create(pipeline.storage), overrides)
  }
}

/** Returns the status warnings for `files`: their count, and the reasons of the first few. */
export function describeSkippedFiles(files: SkippedFile[] = []): string[] {
  if (files.length === 0) return []
  const reasons = files.slice(0, MAX_DESCRIBED_FILES).map(({ location, reason }) => `Skipped ${location}: ${reason}`)
  return [`The table lacks the rows of ${formatCount(files.length, 'rejected file')}.`, ...reasons]
}
