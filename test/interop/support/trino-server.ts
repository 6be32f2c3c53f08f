import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parse } from 'lossless-json'
import { afterAll, vi } from 'vitest'
import { findFreePort } from '../../support/emulator.js'
import { installOnce, runInstaller } from '../../support/install.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const specFile = fileURLToPath(new URL('../trino.txt', import.meta.url))

let server
let starting
/** The statement last prepared. Trino keeps none itself: the client sends it with each request. */
let preparedStatement
afterAll(async () => {
  if (server?.kill('SIGKILL')) await once(server, 'exit')
})

async function startServer() {
  const prefix = installOnce('trino', specFile, (target) =>
    runInstaller('micromamba', [
      'create',
      '--yes',
      '--prefix',
      join(target, 'env'),
      '-c',
      'conda-forge',
      '--file',
      specFile,
    ]),
  )
  const home = join(prefix, 'env/opt/trino-server')
  const [directory, port] = [createTempDirectory(), await findFreePort()]
  const endpoint = `http://127.0.0.1:${port}`
  for (const name of ['plugin', 'etc/catalog']) mkdirSync(join(directory, name), { recursive: true })
  for (const name of ['iceberg', 'geospatial']) symlinkSync(join(home, 'plugin', name), join(directory, 'plugin', name))
  const writeProperties = (name, settings) => writeFileSync(join(directory, 'etc', name), settings.join('\n'))
  writeProperties('config.properties', [
    'node.environment=test',
    'node.bind-ip=127.0.0.1',
    'node.internal-address=127.0.0.1',
    `http-server.http.port=${port}`,
    `discovery.uri=${endpoint}`,
    'query.min-expire-age=1s',
  ])
  writeProperties('catalog/iceberg.properties', [
    'connector.name=iceberg',
    'iceberg.catalog.type=testing_file_metastore',
    `hive.metastore.catalog.dir=file://${directory}/catalog`,
    'iceberg.register-table-procedure.enabled=true',
  ])
  const flags = ['-Xmx2g', '-XX:TieredStopAtLevel=1', '-Djdk.attach.allowAttachSelf=true', '-Duser.timezone=UTC']
  const main = ['-Dconfig=etc/config.properties', '--class-path', join(home, 'lib/*'), 'io.trino.server.TrinoServer']
  server = spawn(join(prefix, 'env/bin/java'), [...flags, `-Djava.io.tmpdir=${directory}`, ...main], {
    cwd: directory,
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  let log = ''
  server.stderr.on('data', (text) => {
    log = (log + text).slice(-4000)
  })
  const isReady = () => {
    if (server.exitCode !== null) throw new Error(`Trino did not start:\n${log}`)
    // The server accepts requests some time before its node can read a table.
    return sendStatement(endpoint, 'CREATE SCHEMA IF NOT EXISTS lake')
      .then(() => sendStatement(endpoint, 'CREATE TABLE IF NOT EXISTS lake.ready AS SELECT 1 AS one'))
      .then(() => sendStatement(endpoint, 'SELECT one FROM lake.ready'))
      .catch(() => false)
  }
  await vi.waitUntil(isReady, { timeout: 300_000, interval: 500 })
  return endpoint
}

async function sendStatement(endpoint, sql) {
  const headers = {
    'X-Trino-User': 'test',
    'X-Trino-Catalog': 'iceberg',
    'X-Trino-Client-Capabilities': 'PARAMETRIC_DATETIME',
    ...(sql.startsWith('EXECUTE') && { 'X-Trino-Prepared-Statement': preparedStatement }),
  }
  const data = []
  let response = await fetch(`${endpoint}/v1/statement`, { method: 'POST', body: sql, headers })
  for (;;) {
    // Numbers stay text, since a bigint may not fit a double.
    const page = parse(await response.text(), null, (digits) => digits)
    if (page.error) throw new Error(`Trino: ${page.error.message}`)
    preparedStatement = response.headers.get('X-Trino-Added-Prepare') ?? preparedStatement
    data.push(...(page.data ?? []))
    if (!page.nextUri) return { columns: page.columns, data, bytes: Number(page.stats.physicalInputBytes) }
    response = await fetch(page.nextUri, { headers })
  }
}

/** Runs a statement on a one-node Trino, which starts on first use and ends with the test file. */
export async function runTrinoStatement(sql) {
  starting ??= startServer()
  return sendStatement(await starting, sql)
}
