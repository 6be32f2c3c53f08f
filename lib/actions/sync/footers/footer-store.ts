import { randomUUID } from 'node:crypto'
import { deserialize, serialize } from 'node:v8'
import { sumBy } from '../../../common/collections.js'
import { mapConcurrently } from '../../../common/concurrency.js'
import { ConflictError, CorruptError, getErrorText, NotFoundError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import { MiB } from '../../../common/units.js'
import type { TextLayout } from '../../../data/text/text-layout.js'
import { getTextFormat, type OpenedSourceFile, openSourceFile } from '../../../sources/open-source-file.js'
import type { PartitionKey, SourceFile } from '../../../sources/source.js'
import { getBaseName, isRemote } from '../../../storage/location.js'
import type { Context } from '../../../table/context.js'
import { getStateDirectory } from '../../../table/state.js'
import { computeFingerprint } from '../changes.js'
import { validatePartitionColumns } from '../schema/partition-values.js'
import { MetricsPacker, type PackedMetrics } from './footer-metrics.js'
import { computeFooterSignature, type FooterSignature } from './footer-signature.js'
import { encodeValuePresence } from './sample-files.js'

/**
 * The file extension of checkpoints. They are a cache, so those with another one are ignored and then removed. Raise
 * the version when a key inside `Batch` changes.
 */
const FORMAT = `v4-${process.versions.modules}`
const FILES_PER_BATCH = 2000
/** Text files are read whole, so a batch of them is limited by size too. */
const TEXT_BYTES_PER_BATCH = 256 * MiB
const CONCURRENT_TEXT_FILES = 4
const MAX_BUFFERED_BYTES = 64 * MiB
const CONCURRENT_REQUESTS = 64

/** What planning needs from a footer. Files with equal signatures share one `signature` object. */
export interface FooterSummary {
  rowCount: number
  signature: FooterSignature
  /** See `encodeValuePresence`. */
  valuePresence: string
  textLayout?: TextLayout
}

interface Batch {
  /** The `getFileKey` of each file, in the order of `footers`. */
  keys: string[]
  footers: FooterSummary[]
  metrics: PackedMetrics
}

const getFileKey = (file: SourceFile): string => `${file.version}\0${computeFingerprint(file)}\0${file.location}`

/**
 * Caches the footers that a sync has read, so that neither a retry nor a later invocation reads them again. Metrics
 * beyond `MAX_BUFFERED_BYTES` spill to storage, which keeps a million files within a Lambda function's memory.
 */
export class FooterStore {
  private readonly byKey = new Map<string, FooterSummary>()
  /** The files of the latest `read`. */
  private readonly byFile = new Map<SourceFile, FooterSummary>()
  private readonly signatures = new Map<string, FooterSignature>()
  private readonly bufferedBatches: Batch[] = []
  private readonly checkpointLocations = new Set<string>()
  private readonly directory: string

  constructor(
    private readonly context: Context,
    table: string,
    private readonly dryRun = false,
  ) {
    this.directory = `${getStateDirectory(context, table)}/footers`
  }

  get(file: SourceFile): FooterSummary {
    return this.byFile.get(file) as FooterSummary
  }

  /** Returns the distinct signatures of those `files` whose footers have been read, each with its first location. */
  getSignatures(files: SourceFile[]): Map<FooterSignature, string> {
    const signatures = new Map<FooterSignature, string>()
    for (const file of files) {
      const signature = this.byFile.get(file)?.signature
      if (signature && !signatures.has(signature)) signatures.set(signature, file.location)
    }
    return signatures
  }

  /**
   * Reads the uncached footers of `files`, at least one batch of them. If `deadline` passes, writes a checkpoint and
   * returns the number of footers read, so that the commit runs in a new invocation.
   */
  async read(
    files: OpenedSourceFile[],
    keys: PartitionKey[],
    deadline = Number.POSITIVE_INFINITY,
  ): Promise<number | undefined> {
    this.byFile.clear()
    if (files.length > 0) await this.loadCheckpoints()
    for (const file of this.byKey.size > 0 ? files : []) {
      const footer = this.byKey.get(getFileKey(file))
      if (footer) this.byFile.set(file, footer)
      if (footer?.textLayout) file.textLayout = footer.textLayout
    }
    const unread = files.filter((file) => !this.byFile.has(file))
    for (const batch of splitIntoBatches(unread)) {
      await this.readBatch(batch, keys, files.length)
      if (this.dryRun || Date.now() < deadline) continue
      await this.writeCheckpoints()
      return this.byFile.size
    }
    return undefined
  }

  /** Yields each of `files` once, with the metrics of its batch and its position in them. */
  async *readMetrics(files: SourceFile[]): AsyncIterable<[SourceFile, PackedMetrics, number]> {
    const remaining = new Map(files.map((file) => [this.get(file), file]))
    for (const batch of [...this.checkpointLocations, ...this.bufferedBatches]) {
      if (remaining.size === 0) return
      const { keys, metrics } = typeof batch === 'string' ? await this.readCheckpoint(batch) : batch
      for (const [position, key] of keys.entries()) {
        const footer = this.byKey.get(key) as FooterSummary
        const file = remaining.get(footer)
        if (file && remaining.delete(footer)) yield [file, metrics, position]
      }
    }
    if (remaining.size > 0) throw this.invalidateCache()
  }

  /** Removes the table's checkpoints of every format, if this sync has read any footer. */
  async discard(): Promise<void> {
    if (this.dryRun || this.byKey.size === 0) return
    const locations: string[] = []
    for await (const { location } of this.context.storage.list(this.directory)) locations.push(location)
    if (locations.length > 0) await this.context.storage.remove(locations)
  }

  /** Loads the checkpoints of earlier invocations. */
  private async loadCheckpoints(): Promise<void> {
    for await (const { location } of this.context.storage.list(this.directory)) {
      if (this.checkpointLocations.has(location) || !location.endsWith(`.${FORMAT}`)) continue
      const { keys, footers } = await this.readCheckpoint(location)
      for (const [index, footer] of footers.entries())
        this.byKey.set(keys[index], { ...footer, signature: this.internSignature(footer.signature) })
      this.checkpointLocations.add(location)
    }
  }

  private async writeCheckpoints(): Promise<void> {
    for (const batch of this.bufferedBatches.splice(0)) {
      const location = `${this.directory}/${randomUUID()}.${FORMAT}`
      await this.context.storage.write(location, serialize(batch))
      this.checkpointLocations.add(location)
    }
  }

  private async readBatch(files: SourceFile[], partitionKeys: PartitionKey[], total: number): Promise<void> {
    const { storage, onProgress } = this.context
    const packer = new MetricsPacker()
    const [keys, footers]: [string[], FooterSummary[]] = [[], []]
    const readFooter = async (file: OpenedSourceFile): Promise<void> => {
      const parquet = await openSourceFile(storage, file).catch(wrapFooterError)
      await validatePartitionColumns(parquet, file, partitionKeys)
      const { textLayout } = file
      const signature = this.internSignature(markAsText(await computeFooterSignature(parquet), textLayout))
      for (const warning of textLayout?.warnings ?? []) this.context.onWarning(warning)
      if (textLayout) textLayout.schema = signature.schema
      const footer = { rowCount: parquet.rowCount, signature, valuePresence: encodeValuePresence(parquet), textLayout }
      packer.add(parquet)
      keys.push(getFileKey(file))
      footers.push(footer)
      this.byFile.set(file, footer)
      onProgress({ step: 'reading footers', done: this.byFile.size, total })
    }
    // Local reads block, so more concurrency would only keep more footers in memory.
    const remoteConcurrency = files.some((file) => getTextFormat(file) && file.size > MiB)
      ? CONCURRENT_TEXT_FILES
      : CONCURRENT_REQUESTS
    await mapConcurrently(files, isRemote(files[0].location) ? remoteConcurrency : 1, readFooter)
    for (const [index, key] of keys.entries()) this.byKey.set(key, footers[index])
    if (this.dryRun) return
    this.bufferedBatches.push({ keys, footers, metrics: packer.finish() })
    const bufferedBytes = sumBy(
      this.bufferedBatches,
      ({ metrics }) => metrics.numbers.byteLength + metrics.bounds.length,
    )
    if (bufferedBytes > MAX_BUFFERED_BYTES) await this.writeCheckpoints()
  }

  private internSignature(signature: FooterSignature): FooterSignature {
    const first = this.signatures.get(signature.key)
    if (!first) this.signatures.set(signature.key, signature)
    return first ?? signature
  }

  private async readCheckpoint(location: string): Promise<Batch> {
    try {
      return deserialize(await this.context.storage.read(location))
    } catch (error) {
      throw error instanceof NotFoundError ? this.invalidateCache() : error
    }
  }

  /** Clears the cache after another sync has removed its checkpoints, and returns the conflict to throw. */
  private invalidateCache(): ConflictError {
    this.byKey.clear()
    this.checkpointLocations.clear()
    this.bufferedBatches.length = 0
    return new ConflictError('COMMIT_CONFLICT', `Another sync removed the checkpoints in ${this.directory}.`)
  }
}

function* splitIntoBatches(files: SourceFile[]): Generator<SourceFile[]> {
  let [start, textBytes] = [0, 0]
  for (const [index, file] of files.entries()) {
    if (getTextFormat(file)) textBytes += file.size
    if (index + 1 - start < FILES_PER_BATCH && textBytes < TEXT_BYTES_PER_BATCH && index + 1 < files.length) continue
    yield files.slice(start, index + 1)
    start = index + 1
    textBytes = 0
  }
}

/** Returns `signature`, marked as needing conversion if it is that of a text file with `layout`. */
function markAsText(signature: FooterSignature, layout: TextLayout | undefined): FooterSignature {
  if (!layout) return signature
  return {
    ...signature,
    key: layout.format + signature.key,
    incompatibility: `it is ${layout.format.toUpperCase()} text`,
  }
}

function wrapFooterError(error: unknown): never {
  if (error instanceof NotFoundError)
    throw new ConflictError('FILE_CHANGED', buildMessage`${error.problem} It was removed after it was listed.`, {
      ...error.context,
      cause: error,
    })
  if (!(error instanceof CorruptError)) throw error
  throw new CorruptError(error.code, buildMessage`${getErrorText(error)} Nothing was ingested.`, {
    ...error.context,
    cause: error,
    fix: buildMessage`Repair or remove the file, or add ${referToOption('exclude', [getBaseName(error.context.file ?? '')])}.`,
  })
}
