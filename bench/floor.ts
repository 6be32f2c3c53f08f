// The work that no rewrite can avoid: reading and decompressing the source, and compressing and writing the output.
import { closeSync, fsyncSync, openSync, readSync, writeFileSync } from 'node:fs'
import { Arena } from '../lib/parquet/arena.js'
import { loadDecompressor, loadZstd, UNCOMPRESSED } from '../lib/parquet/codecs.js'
import { openParquet } from '../lib/parquet/file.js'
import { readPageHeader } from '../lib/parquet/thrift-structs.js'
import { LocalStorage } from '../lib/storage/local.js'

/** CPU seconds on one thread. */
export interface Floor {
  codecs: number
  io: number
}

type Timer = <T>(work: () => T) => T

const inputArena = new Arena(2 ** 29)
const pageArena = new Arena(2 ** 29)

/** Calls `onPage` with each compressed page of `files`, decompressed, and the index of its leaf. */
async function readPages(
  files: string[],
  { io, codecs }: Record<keyof Floor, Timer>,
  onPage: (page: Uint8Array, leafIndex: number) => void,
): Promise<void> {
  for (const location of files) {
    const { rowGroups, size } = await openParquet(new LocalStorage(), { location })
    inputArena.used = 0
    const bytes = inputArena.allocateBytes(size).fill(0)
    io(() => {
      const descriptor = openSync(location, 'r')
      readSync(descriptor, bytes)
      closeSync(descriptor)
    })
    for (const [leafIndex, { start, end, codec }] of rowGroups.flatMap((group) => [...group.chunks.entries()])) {
      const decompress = await loadDecompressor(codec)
      for (let offset = start; offset < end; ) {
        const { headerSize, compressedSize, uncompressedSize, dataPageV2 } = readPageHeader(bytes.subarray(offset, end))
        const page = bytes.subarray(offset + headerSize, offset + headerSize + compressedSize)
        offset += headerSize + compressedSize
        // A version 2 page stores its levels uncompressed, and optionally its values too.
        const { definitionLevelBytes = 0, repetitionLevelBytes = 0, isCompressed = true } = dataPageV2 ?? {}
        const levelBytes = definitionLevelBytes + repetitionLevelBytes
        if (!isCompressed || codec === UNCOMPRESSED) continue
        pageArena.used = 0
        const values = codecs(() => decompress(page.subarray(levelBytes), uncompressedSize - levelBytes, pageArena))
        onPage(values, leafIndex)
      }
    }
  }
}

/** Decodes the pages of `source`, and encodes those of `output` again into `scratchFile`. */
export async function measureFloor(args: {
  source: string[]
  output: string[]
  level: number
  scratchFile: string
}): Promise<Floor> {
  const floor: Floor = { codecs: 0, io: 0 }
  const createTimer =
    (key: keyof Floor): Timer =>
    (work) => {
      const start = process.cpuUsage()
      const result = work()
      const { user, system } = process.cpuUsage(start)
      floor[key] += (user + system) / 1e6
      return result
    }
  const timers = { codecs: createTimer('codecs'), io: createTimer('io') }
  await readPages(args.source, timers, () => {})

  const { compress } = await loadZstd()
  const columns: object[] = []
  const descriptor = openSync(args.scratchFile, 'w')
  const runUntimed: Timer = (work) => work()
  await readPages(args.output, { codecs: runUntimed, io: runUntimed }, (page, leafIndex) => {
    columns[leafIndex] ??= {}
    const frame = timers.codecs(() => compress(page, args.level, pageArena, columns[leafIndex]))
    timers.io(() => writeFileSync(descriptor, frame))
  })
  timers.io(() => fsyncSync(descriptor))
  closeSync(descriptor)
  return floor
}
