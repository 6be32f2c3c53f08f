import { readFileSync, writeFileSync } from 'node:fs'
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib'

/** The commits whose output is in `test/fixtures/`. */
export const RELEASES = ['a0c6e17']

/** Iceberg metadata holds absolute paths, so the local warehouse can only be restored where it was written. */
export const LOCAL_ROOT = '/tmp/geoberg-fixture'
export const LOCAL_TABLES = ['in_place', 'clustered', 'converted', 'detached_in_place']

export const getFixtureDirectory = (release) => new URL(`../fixtures/${release}/`, import.meta.url)

export const getLogicalIdsUrl = (release, name) => new URL(`logical-ids.${name}.txt`, getFixtureDirectory(release))

const getFixtureUrl = (release, name) => new URL(`${name}.json.br`, getFixtureDirectory(release))

export const readFixture = (release, name) =>
  JSON.parse(brotliDecompressSync(readFileSync(getFixtureUrl(release, name))).toString())

export function writeFixture(release, name, value) {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 }
  writeFileSync(
    getFixtureUrl(release, name),
    brotliCompressSync(JSON.stringify({ createdMs: Date.now(), ...value }), { params }),
  )
}
