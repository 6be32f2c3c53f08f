import { expect, it } from 'vitest'
import { rewriteRequestCodec, statusCodec, syncRequestCodec } from '../../../lib/pipeline/contract/stored-keys.js'

it('decodes a stored status, and encodes it to the same text, including keys that it does not know', () => {
  const text =
    '{"added":{"input":1},"state":"retrying","settings":"s","revisitAtMs":5,"running":{"input":"i"},"failures":{"inARow":2,"onInput":1,"atMs":3}}'
  const status = statusCodec.decode(JSON.parse(text))
  expect(status).toEqual({
    added: { input: 1 },
    state: 'retrying',
    settingsDigest: 's',
    nextCheckAtMs: 5,
    running: { inputDigest: 'i' },
    failures: { consecutiveCount: 2, sameInputCount: 1, failedAtMs: 3 },
  })
  expect(JSON.stringify(statusCodec.encode(status))).toBe(text)
})

it('decodes queue messages and execution inputs', () => {
  expect(syncRequestCodec.decode({ table: 'db.t', atMs: 1, onlyEntry: 'db_geo.t' })).toEqual({
    table: 'db.t',
    requestedAtMs: 1,
    changedGlueTable: 'db_geo.t',
  })
  expect(rewriteRequestCodec.decode({ conversion: { plan: 'p', input: 'i' }, options: { all: true } })).toEqual({
    conversion: { plan: 'p', inputDigest: 'i' },
    options: { all: true },
  })
})
