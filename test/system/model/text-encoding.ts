import { gzipSync } from 'node:zlib'

export const TEXT_EXTENSIONS = ['csv', 'csv.gz', 'tsv', 'ndjson', 'ndjson.gz']

/** Returns `rows` in the text format that the extension of `location` names. Bytes are written as hex. */
export function encodeText(location, { fields }, rows) {
  const names = fields.map(({ name }) => name)
  const toText = (value) => (value instanceof Uint8Array ? Buffer.from(value).toString('hex') : value)
  const records = rows.map((row) => names.map((name) => toText(row[name]) ?? null))
  const lines = location.includes('.ndjson')
    ? records.map((record) => JSON.stringify(Object.fromEntries(names.map((name, index) => [name, record[index]]))))
    : [names, ...records].map((record) => record.join(location.includes('.tsv') ? '\t' : ','))
  const bytes = Buffer.from(`${lines.join('\n')}\n`)
  return location.endsWith('.gz') ? gzipSync(bytes) : bytes
}
