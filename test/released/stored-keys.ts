import { deserialize } from 'node:v8'
import { gunzipSync } from 'node:zlib'
import avro from 'avsc'
import { parquetMetadata } from 'hyparquet'
import { WAREHOUSE } from './table-scenarios.js'

/** Keys whose string values are enumerations, and so are part of the format too. */
const ENUM_KEYS =
  /\.(state|purpose|kind|phase|request|encoding|edges|output|layout|content|acceptLoss\[\]|cluster|geoberg\.job)$/

const AVRO_HEADER = avro.Type.forSchema({
  type: 'record',
  name: 'Header',
  fields: [
    { name: 'magic', type: { type: 'fixed', name: 'Magic', size: 4 } },
    { name: 'meta', type: { type: 'map', values: 'string' } },
  ],
})

function decodeAvroHeader(bytes) {
  const { meta } = AVRO_HEADER.decode(bytes).value
  const fieldNames = meta['avro.schema'].match(/(?<="name":")\w+(?=")/g).map((name) => [name, true])
  return { ...meta, 'avro.schema': Object.fromEntries(fieldNames) }
}

function decodeParquetFooter(bytes) {
  const { key_value_metadata: entries = [] } = parquetMetadata(new Uint8Array(bytes).buffer, { geoparquet: false })
  return Object.fromEntries(entries.map(({ key, value }) => [key, value]))
}

const DECODERS = [
  [/\.json$/, (bytes) => JSON.parse(bytes.toString())],
  [/\.json\.gz$/, (bytes) => JSON.parse(gunzipSync(bytes).toString())],
  [/\.plan(\.(scatter|gather)-\d+)?$/, deserialize],
  [/\.avro$/, decodeAvroHeader],
  [/\.parquet$/, decodeParquetFooter],
]

/** Yields `path` and the path of every key in `value`, also inside strings that hold JSON. */
export function* walkKeys(path, value) {
  if (value === undefined) return
  yield path
  if (typeof value === 'string') {
    if (/^(\{"|\[\{)/.test(value)) yield* walkKeys(path, JSON.parse(value))
    else if (ENUM_KEYS.test(path)) yield `${path} = ${value}`
  } else if (Array.isArray(value) || value instanceof Map || value instanceof Set) {
    for (const element of value.values()) yield* walkKeys(`${path}[]`, element)
  } else if (value && typeof value === 'object' && !ArrayBuffer.isView(value)) {
    for (const [key, member] of Object.entries(value)) yield* walkKeys(`${path}.${key.replace(/\b\d+$/, 'N')}`, member)
  }
}

/** Returns `location` without its database, table, partition, random ids and counters. */
const getLocationPattern = (location) =>
  location
    .slice(WAREHOUSE.length + 1)
    .replace(/\b(db|fleet|fleet_geo)\/\w+/, '<table>')
    .replace(/\/region=\w+/, '')
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,}|\d+/g, '*')

/** Returns one string for each kind of warehouse object in `writes`, and one for each key that such objects have. */
export function listStoredKeys(writes) {
  return (
    writes
      // Footer checkpoints are a cache, whose file names carry their own format version.
      .filter(({ location }) => location.startsWith(WAREHOUSE) && !location.includes('/footers/'))
      .flatMap(({ location, base64 }) => {
        const decode = DECODERS.find(([pattern]) => pattern.test(location))?.[1]
        return [...walkKeys(`${getLocationPattern(location)}: `, decode?.(Buffer.from(base64, 'base64')) ?? null)]
      })
  )
}
