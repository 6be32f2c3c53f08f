import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { vi } from 'vitest'
import { findFreePort } from '../support/emulator.js'

const runProgram = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' }).trim()

/** Starts the machine's PostgreSQL, found by `pg_config`, on a new data directory and a free loopback port. */
export async function startPostgres() {
  const bin = runProgram('pg_config', '--bindir')
  const directory = mkdtempSync(join(tmpdir(), 'geoberg-postgres-'))
  // The server does not run as root.
  const [uid, gid] = process.getuid() === 0 ? ['-u', '-g'].map((flag) => Number(runProgram('id', flag, 'nobody'))) : []
  if (uid) chownSync(directory, uid, gid)
  const password = randomUUID()
  writeFileSync(join(directory, 'password'), password)
  const owner = { uid, gid, cwd: directory }
  const login = ['--username=test', '--pwfile=password', '--auth=scram-sha-256']
  execFileSync(join(bin, 'initdb'), ['data', ...login, '--encoding=UTF8', '--no-locale', '--no-sync'], owner)

  const port = String(await findFreePort())
  const server = spawn(join(bin, 'postgres'), ['-D', 'data', '-h', '127.0.0.1', '-p', port, '-k', '', '-F'], {
    ...owner,
    stdio: 'ignore',
  })
  const env = { PGHOST: '127.0.0.1', PGPORT: port, PGUSER: 'test', PGPASSWORD: password, PGTZ: 'UTC' }

  /** Feeds a script to psql. */
  const psql = (input, database = 'postgres', more = {}) =>
    spawnSync(join(bin, 'psql'), ['--no-psqlrc', '--quiet', '--tuples-only', '--no-align', database], {
      input,
      encoding: 'utf8',
      maxBuffer: 2 ** 30,
      env: { ...env, ...more },
    })
  const stop = async () => {
    if (server.kill('SIGINT')) await once(server, 'exit')
    rmSync(directory, { recursive: true })
  }
  const isUp = () => psql('').status === 0
  await vi.waitUntil(isUp, { timeout: 60_000, interval: 100 })
  return { psql, stop }
}
