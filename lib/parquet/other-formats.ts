import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { getBaseName } from '../storage/location.js'

/** The number of leading bytes that identify every format. */
export const SIGNATURE_BYTES = 72

const GDAL_COMMAND = 'ogr2ogr -f Parquet out.parquet <file>'

/** Each format's signature, as Latin-1 text from the first byte, and a tool that converts it. */
const FORMATS: [name: string, signature: RegExp, tool: string][] = [
  ['a GeoPackage', /^SQLite format 3\0.{52}GP(KG|1[01])/s, GDAL_COMMAND],
  ['an SQLite database', /^SQLite format 3\0/, GDAL_COMMAND],
  ['a shapefile', /^\0\0'\n\0{20}/, GDAL_COMMAND],
  ['a FlatGeobuf file', /^fgb.fgb/s, GDAL_COMMAND],
  ['an ORC file', /^ORC/, 'Spark, Athena or pyarrow'],
  ['an Avro file', /^Obj.+avro\./s, 'Spark, Athena or DuckDB'],
  ['an Arrow IPC file', /^ARROW1/, 'pyarrow'],
]

/** Returns the error for the file at `location` if `head`, its first bytes, is that of a known format. */
export function createOtherFormatError(location: string, head: Uint8Array): RejectedError | undefined {
  const text = Buffer.from(head).toString('latin1')
  const [name, , tool] = FORMATS.find(([, signature]) => signature.test(text)) ?? []
  if (!name) return undefined
  const extension = /\.\w+$/.exec(getBaseName(location))?.[0]
  const pattern = extension && extension !== '.parquet' ? `*${extension}` : getBaseName(location)
  return new RejectedError('UNSUPPORTED_SOURCE', `${location} is ${name}, which geoberg does not read.`, {
    file: location,
    fix: buildMessage`Convert it to Parquet with ${tool}, or leave it out with ${referToOption('exclude', [pattern])}.`,
  })
}
