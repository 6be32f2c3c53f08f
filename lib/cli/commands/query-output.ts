import { once } from 'node:events'
import { chmodSync, realpathSync, statSync } from 'node:fs'
import { extname } from 'node:path'
import { RejectedError } from '../../common/errors.js'
import { markIncompleteOutput } from '../../formats/output/incomplete.js'
import { FORMATS_BY_EXTENSION, type FormatName } from '../../formats/output/registry.js'
import { releaseBuffer } from '../../parquet/buffer-pool.js'
import { getBaseName, isRemote, toAbsoluteLocation } from '../../storage/location.js'
import type { Context } from '../../table/context.js'
import { writeStdout } from '../stdout.js'

const TERMINATION_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** Returns the format that the extension of `output` names, and throws if it names none. */
export function inferFormat(output: string): FormatName {
  const format = FORMATS_BY_EXTENSION.get(extname(output).toLowerCase())
  if (format) return format
  const extensions = [...FORMATS_BY_EXTENSION.keys()].join(', ')
  throw new RejectedError('INVALID_OPTION', `Cannot infer the format of ${output}.`, {
    option: 'output',
    fix: `Add --format, or end the name in one of ${extensions}.`,
  })
}

/** Writes `chunks` to standard output, such that the next program in a pipeline fails if `chunks` does. */
export async function streamOutput(chunks: AsyncIterable<Uint8Array>, format: FormatName): Promise<void> {
  for await (const chunk of markIncompleteOutput(chunks, format)) {
    if (!writeStdout(chunk)) await once(process.stdout, 'drain')
    if (process.stdout.writableLength === 0) releaseBuffer(chunk)
  }
}

/** Throws if `location` is a data file or source file of `table`, under whatever path. */
async function assertNotTableFile(context: Context, table: string, location: string): Promise<void> {
  const { storage } = context
  const existing = await storage.stat(location)
  if (!existing) return
  const { listQueriedFiles } = await import('../../sources/query-source.js')
  for await (const other of listQueriedFiles(context, table)) {
    // A symbolic link can give a local file any name.
    const mayBeSame = !isRemote(other) || getBaseName(other) === getBaseName(location)
    if (!mayBeSame || (await storage.stat(other))?.version !== existing.version) continue
    throw new RejectedError('SOURCE_OVERLAP', `--output ${location} holds rows of ${table}, and would be replaced.`, {
      option: 'output',
      table,
      file: location,
      fix: 'Choose another file.',
    })
  }
}

/** Writes `chunks` of a query on `table` to `output`, which keeps its previous content unless all are written. */
export async function saveOutput(
  context: Context,
  table: string,
  chunks: AsyncIterable<Uint8Array>,
  output: string,
): Promise<void> {
  const requested = toAbsoluteLocation(output)
  const replaced = isRemote(requested) ? undefined : statSync(requested, { throwIfNoEntry: false })
  if (replaced && !replaced.isFile()) {
    throw new RejectedError('INVALID_LOCATION', `--output ${output} is not a regular file.`, {
      option: 'output',
      fix: 'Name a file, or redirect standard output.',
    })
  }
  const location = replaced ? toAbsoluteLocation(realpathSync(requested)) : requested
  await assertNotTableFile(context, table, location)

  const writer = await context.storage.create(location)
  const abortAndExit = (signal: NodeJS.Signals): void => {
    const raiseSignal = (): unknown => process.kill(process.pid, signal)
    writer.abort().then(raiseSignal, raiseSignal)
  }
  for (const signal of TERMINATION_SIGNALS) process.once(signal, abortAndExit)
  try {
    for await (const chunk of chunks) {
      await writer.write(chunk)
      releaseBuffer(chunk)
    }
    await writer.close()
  } catch (error) {
    // The first error is the one to report.
    await writer.abort().catch(() => {})
    throw error
  } finally {
    for (const signal of TERMINATION_SIGNALS) process.off(signal, abortAndExit)
  }
  if (replaced) chmodSync(location, replaced.mode)
}
