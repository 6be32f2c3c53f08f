import { sumBy } from '../../common/collections.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, joinTexts, referToOption } from '../../common/message.js'
import { formatCount, formatSize, GiB, MiB } from '../../common/units.js'
import { SkippedSourceError } from '../../sources/source.js'
import type { Context } from '../../table/context.js'
import { assertEncryptionKept, describeCopying } from './bucket-checks.js'
import type { FileToConvert } from './ingestion/ingestion.js'

/** The total size of the source files that one sync of a table converts unless `convert` is true. */
export const CONVERSION_LIMIT_BYTES = 50 * GiB
/** A typical speed of the rewrite on two cores, from the benchmark of `cluster`. */
const TYPICAL_BYTES_PER_SECOND = 50 * MiB
const MAX_LISTED_REASONS = 5

/** The source files that are rewritten for one reason. */
export interface ConversionReason {
  /** Describes one such file, as in `column t is an INT96 timestamp`. */
  reason: string
  files: number
  bytes: number
  /** The location of the first such file. */
  example: string
}

/** The source files that a sync rewrites. Sizes are those of the source files. */
export interface ConversionSummary {
  files: number
  bytes: number
  /** Largest first. A file with several reasons counts under one. */
  reasons: ConversionReason[]
}

/** Returns the number and size of `files`, in total and by reason, or undefined if there are none. */
export function summarizeConversion(files: FileToConvert[]): ConversionSummary | undefined {
  if (files.length === 0) return undefined
  const byReason = new Map<string, ConversionReason>()
  for (const { reason, input } of files) {
    const totals = byReason.get(reason) ?? { reason, files: 0, bytes: 0, example: input.location }
    totals.files++
    totals.bytes += input.size
    byReason.set(reason, totals)
  }
  const reasons = [...byReason.values()].sort((a, b) => b.bytes - a.bytes)
  return { files: files.length, bytes: sumBy(reasons, ({ bytes }) => bytes), reasons }
}

const formatTotals = ({ files, bytes }: Pick<ConversionSummary, 'files' | 'bytes'>): string =>
  `${formatCount(files, 'file')} (${formatSize(bytes)})`

/** Returns one phrase for each of the largest reasons in `summary`, and one for all the others. */
export function describeReasons({ reasons }: ConversionSummary): string[] {
  const phrases = reasons
    .slice(0, MAX_LISTED_REASONS)
    .map((entry) => `${formatTotals(entry)}, ${entry.files > 1 ? 'such as ' : ''}${entry.example}: ${entry.reason}`)
  const otherCount = sumBy(reasons.slice(MAX_LISTED_REASONS), ({ files }) => files)
  return otherCount > 0 ? [...phrases, `${formatCount(otherCount, 'file')} for other reasons`] : phrases
}

function describeEstimate(sizeBytes: number): string {
  const minutes = formatCount(Math.ceil(sizeBytes / TYPICAL_BYTES_PER_SECOND / 60), 'minute')
  return `Converting them writes about as much again to the warehouse, and takes about ${minutes} on two cores. The default limit is ${formatSize(CONVERSION_LIMIT_BYTES)}.`
}

/**
 * Throws if `convert` is false and some of `files` cannot be imported in place. If it is undefined, throws if those
 * exceed `CONVERSION_LIMIT_BYTES` (unless `isUnlimited`) or their copies would lose a KMS key.
 * Warns of the unversioned buckets among them.
 */
export async function checkConversion(
  context: Context,
  table: { name: string; location: string; exists: boolean },
  files: FileToConvert[],
  { convert, isUnlimited }: { convert: boolean | undefined; isUnlimited: boolean },
): Promise<void> {
  const requiredFiles = files.filter((file) => !file.onlyForBboxColumns)
  const summary = summarizeConversion(requiredFiles)
  if (!summary) return
  const buckets = [...new Set(requiredFiles.flatMap((file) => file.unversionedBucket ?? []))]
  if (!(convert ?? (isUnlimited || summary.bytes <= CONVERSION_LIMIT_BYTES))) {
    const restriction =
      convert === false
        ? buildMessage`${referToOption('convert', false)} forbids conversion.`
        : describeEstimate(summary.bytes)
    throw new (table.exists ? RejectedError : SkippedSourceError)(
      requiredFiles.every((file) => file.unversionedBucket) ? 'BUCKET_NOT_VERSIONED' : 'CONVERSION_REQUIRED',
      buildMessage`${formatTotals(summary)} cannot be imported in place. ${describeReasons(summary).join('; ')}. ${restriction}`,
      {
        table: table.name,
        file: summary.reasons[0].example,
        fix: joinTexts([
          buildMessage`Add ${referToOption('convert', true)} to rewrite such files into the table.`,
          ...buckets.map(({ fix }) => fix),
        ]),
      },
    )
  }
  if (convert === undefined)
    await assertEncryptionKept(
      context,
      table,
      requiredFiles.map(({ input }) => input),
    )
  for (const bucket of buckets) context.onWarning(describeCopying(bucket))
}
