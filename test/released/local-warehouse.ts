import { createHash } from 'node:crypto'
import fs from 'node:fs'
import { dirname } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import { expect, onTestFinished, vi } from 'vitest'
import { connect } from '../../lib/index.js'
import { LOCAL_ROOT } from './fixture-files.js'

const LOCK_PATH = `${LOCAL_ROOT}.lock`
const LOCK_TIMEOUT_MS = 60_000

/** Returns the object version that a0c6e17 stores for a local file with `stats`. */
const formatReleasedVersion = ({ size, mtimeNs, ctimeNs, ino }) =>
  [size, mtimeNs, ctimeNs, ino].map((part) => BigInt(part).toString(36)).join('-')

/** Keeps other test processes out of `LOCAL_ROOT` until the test ends. A killed process's lock expires. */
async function lockLocalRoot() {
  const acquireLock = () => {
    // Not `Date.now()`, which the tests move.
    const nowMs = performance.timeOrigin + performance.now()
    const lock = fs.statSync(LOCK_PATH, { throwIfNoEntry: false })
    if (lock && nowMs - lock.mtimeMs > LOCK_TIMEOUT_MS) fs.rmdirSync(LOCK_PATH)
    fs.mkdirSync(LOCK_PATH)
  }
  await vi.waitFor(acquireLock, { timeout: 1.5 * LOCK_TIMEOUT_MS })
  const removeRoot = () => fs.rmSync(LOCAL_ROOT, { recursive: true, force: true })
  removeRoot()
  onTestFinished(() => {
    removeRoot()
    fs.rmdirSync(LOCK_PATH)
  })
}

/**
 * A restored file has a new inode and new times. This replaces each version in the source index at `location` with the
 * one that the release would have stored for the restored file, and changes nothing else.
 */
function updateSourceVersions(location, files) {
  const index = JSON.parse(fs.readFileSync(location, 'utf8'))
  const findFile = (path) => files.find((file) => file.location === path)
  for (const shard of index.sources) {
    const records = JSON.parse(gunzipSync(Buffer.from(findFile(shard.location).base64, 'base64')).toString())
    for (const record of records) {
      expect(record.version).toBe(formatReleasedVersion(findFile(record.location).stats))
      record.version = formatReleasedVersion(fs.statSync(record.location, { bigint: true }))
    }
    const json = JSON.stringify(records)
    fs.writeFileSync(shard.location, gzipSync(json))
    shard.sha256 = createHash('sha256').update(json).digest('hex')
  }
  fs.writeFileSync(location, JSON.stringify(index))
}

/** Writes those of `files` that belong to `db.<name>` back to `LOCAL_ROOT` until the test ends. Returns a context. */
export async function restoreLocalTable(files, name) {
  await lockLocalRoot()
  const tableFiles = files.filter(({ location }) => location.includes(`/${name}/`))
  for (const { location, base64 } of tableFiles) {
    fs.mkdirSync(dirname(location), { recursive: true })
    fs.writeFileSync(location, base64, 'base64')
  }
  for (const { location } of tableFiles) if (/\/ledger-.*\.json$/.test(location)) updateSourceVersions(location, files)
  return connect({ warehouse: `${LOCAL_ROOT}/warehouse` })
}
