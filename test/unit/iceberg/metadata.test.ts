import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse } from 'lossless-json'
import { expect, test } from 'vitest'
import { linkToBaseMetadata } from '../../../lib/iceberg/metadata.js'
import { parseMetadata, serializeMetadata } from '../../../lib/iceberg/metadata-file.js'
import { buildNameMapping } from '../../../lib/iceberg/name-mapping.js'
import { setDefaultSpec } from '../../../lib/iceberg/partition.js'
import { getCurrentSchema, getCurrentSchemaJson, setCurrentSchema } from '../../../lib/iceberg/schema.js'
import { corpus } from '../../support/corpus.js'
import { createMetadata, parseSchema } from '../../support/iceberg.js'

const serializeToText = (metadata) => Buffer.from(serializeMetadata(metadata)).toString()
const parseText = (text) => parseMetadata(Buffer.from(text), 'v1.metadata.json')
const validText = serializeToText(createMetadata('/t'))

test.skipIf(!corpus)('every metadata file of the corpus round-trips without loss', () => {
  const directory = join(corpus, 'iceberg')
  const names = readdirSync(directory, { recursive: true }).filter((name) => name.endsWith('.metadata.json'))
  expect(names.length).toBeGreaterThan(50)
  for (const name of names) {
    const text = readFileSync(join(directory, name), 'utf8')
    expect(parse(serializeToText(parseText(text))), name).toMatchObject(parse(text))
  }
})

test('unknown keys, 64-bit numbers and the notation of floats are preserved', () => {
  const extra = '"vendor":{"id":9223372036854775807,"ratio":1.0,"tiny":1e-400,"plain":0.5}'
  expect(serializeToText(parseText(`{${extra},${validText.slice(1)}`))).toContain(extra)
})

test.each([
  ['not json', /is not an Iceberg metadata file/],
  ['[]', /no format-version/],
  ['{"format-version":2,"location":"/t"}', /no schema/],
  [validText.replace('"current-snapshot-id":-1', '"current-snapshot-id":7'), /snapshot 7 is not among/],
  ['['.repeat(100_000), /is not an Iceberg metadata file/],
])('corrupt metadata is rejected (%#)', (text, message) => {
  expect(() => parseText(text)).toThrow(
    expect.objectContaining({ name: 'CorruptError', code: 'CORRUPT_METADATA', context: { file: 'v1.metadata.json' } }),
  )
  expect(() => parseText(text)).toThrow(message)
})

test('an unknown format version is rejected', () => {
  expect(() => parseText(validText.replace('"format-version":2', '"format-version":4'))).toThrow(
    expect.objectContaining({ code: 'UNSUPPORTED_VERSION', message: expect.stringContaining('version 4') }),
  )
})

test('commit times stay monotonic after a writer with clock skew', () => {
  const base = { ...createMetadata('/t'), 'last-updated-ms': Date.now() + 3_600_000 }
  expect(linkToBaseMetadata(base, base, '/t/v1')['last-updated-ms']).toBeGreaterThan(base['last-updated-ms'])
})

test('a new schema keeps the attributes of existing fields, and never reuses an id', () => {
  const base = { ...createMetadata('/t', { id: 'int' }), 'last-column-id': 7 }
  Object.assign(base.schemas[0].fields[0], { doc: 'the key', 'write-default': 3 })
  base.schemas[0]['identifier-field-ids'] = [1]
  expect(setCurrentSchema(base, getCurrentSchema(base))).toBe(base)
  const added = {
    name: 'tags',
    required: false,
    type: { kind: 'list', element: { name: 'element', required: false, type: { kind: 'string' } } },
  }
  const next = setCurrentSchema(base, { kind: 'struct', fields: [...parseSchema({ key: 'long' }).fields, added] })
  expect(getCurrentSchemaJson(next)).toMatchObject({
    'schema-id': 1,
    'identifier-field-ids': [1],
    fields: [
      { id: 1, name: 'key', type: 'long', doc: 'the key', 'write-default': 3 },
      { id: 8, type: { 'element-id': 9 } },
    ],
  })
  expect(next['last-column-id']).toBe(9)
})

test('a name stays mapped to the field that has it in old files', () => {
  const before = buildNameMapping(parseSchema({ a: 'int' }), new Map([[1, ['A']]]))
  expect(buildNameMapping(parseSchema({ b: 'int', a: 'int' }), undefined, before)).toEqual([
    { 'field-id': 1, names: ['a', 'A', 'b'] },
    { 'field-id': 2, names: [] },
  ])
})

test('equal partition fields and specs are reused', () => {
  const [byId, byGeom] = [1, 2].map((id) => ({ name: `p${id}`, transform: 'identity', 'source-id': id }))
  const evolved = setDefaultSpec(createMetadata('/t', undefined, { partitionBy: [byId] }), [byGeom, byId])
  expect(evolved['partition-specs'][1].fields.map((field) => field['field-id'])).toEqual([1001, 1000])
  expect(setDefaultSpec(evolved, [byId])).toEqual({ ...evolved, 'default-spec-id': 0 })
})
