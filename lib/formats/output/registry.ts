// The command line imports this module at startup, so each encoder and its libraries are loaded on first use.

import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import type { OutputLimits } from '../../scan/output-values.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { Context } from '../../table/context.js'
import type { CsvOptions } from './csv.js'
import type { Encoding, Part } from './encoding.js'
import type { PostgresOptions } from './postgres.js'
import type { TableOptions } from './terminal.js'

export interface EncodeOptions extends CsvOptions, TableOptions, PostgresOptions {
  /** The maximum number of threads for an export of a whole table. Default: one per core, up to 8. */
  workers?: number
}

type Encoder = (stream: RowStream, options: EncodeOptions & Pick<Context, 'onWarning'>) => Encoding

export interface OutputFormat {
  loadEncoder(): Promise<Encoder>
  /** The file extensions that select the format, in lower case. */
  extensions: string[]
  /** Binary output is not written to a terminal. */
  isBinary?: boolean
  /** Geometry that the format cannot represent, which the scan converts. */
  limits?: OutputLimits
  /** For a format that is valid when truncated between records: the trailing bytes to withhold until more follow. */
  withheldByteCount?: number
  /** For a format that is valid when truncated inside a record: text that its readers reject, written on failure. */
  failureTrailer?: string
}

const FAILURE_TEXT = 'geoberg: the query failed and this output is incomplete'

const FORMATS = {
  table: { loadEncoder: async () => (await import('./terminal.js')).createTerminalEncoding, extensions: [] },
  ndjson: {
    loadEncoder: async () => (await import('./json.js')).createNdjsonEncoding,
    extensions: ['.ndjson', '.jsonl'],
    limits: { isLinear: true },
    withheldByteCount: '}\n'.length,
  },
  geojson: {
    loadEncoder: async () => (await import('./json.js')).createGeoJsonEncoding,
    extensions: ['.geojson'],
    limits: { isLinear: true },
  },
  csv: {
    loadEncoder: async () => (await import('./csv.js')).createCsvEncoding,
    extensions: ['.csv'],
    failureTrailer: `"${FAILURE_TEXT}\n`,
  },
  arrow: {
    loadEncoder: async () => (await import('./arrow.js')).createArrowEncoding,
    extensions: ['.arrows'],
    isBinary: true,
    limits: { isPlainWkt: true },
    withheldByteCount: 2,
  },
  geoparquet: {
    loadEncoder: async () => (await import('./geoparquet.js')).createGeoParquetEncoding,
    extensions: ['.parquet', '.geoparquet'],
    isBinary: true,
    limits: { isLinear: true, isPlainWkt: true },
  },
  postgres: {
    loadEncoder: async () => (await import('./postgres.js')).createPostgresEncoding,
    extensions: ['.sql'],
    failureTrailer: `\\.\nDO $$BEGIN RAISE EXCEPTION '${FAILURE_TEXT}'; END$$;\n`,
  },
} satisfies Record<string, OutputFormat>

export type FormatName = keyof typeof FORMATS

export const OUTPUT_FORMATS: Record<FormatName, OutputFormat> = FORMATS
export const FORMAT_NAMES = Object.keys(FORMATS) as FormatName[]
export const FORMATS_BY_EXTENSION: ReadonlyMap<string, FormatName> = new Map(
  FORMAT_NAMES.flatMap((name) => OUTPUT_FORMATS[name].extensions.map((extension) => [extension, name] as const)),
)

/** Returns the encoding in `format` of the rows that `createStream` returns under that format's limits. */
export async function loadEncoding(
  createStream: (limits?: OutputLimits) => RowStream,
  format: FormatName,
  options: Parameters<Encoder>[1],
): Promise<Encoding> {
  if (!FORMAT_NAMES.includes(format)) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('format')} must be one of ${FORMAT_NAMES.join(', ')}, got ${JSON.stringify(format)}.`,
    )
  }
  const { loadEncoder, limits } = OUTPUT_FORMATS[format]
  return (await loadEncoder())(createStream(limits), options)
}

/** Yields the bytes of the file that `encoding` writes from `parts`. */
export async function* writeEncodedFile(encoding: Encoding, parts: AsyncIterable<Part>): AsyncGenerator<Uint8Array> {
  for await (const chunk of encoding.writeFile(parts)) yield typeof chunk === 'string' ? Buffer.from(chunk) : chunk
}
