import './offline.js'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { installPythonEnvironment } from './python.js'

export interface Emulator {
  endpoint: string
  stop(): Promise<void>
}

const START_TIMEOUT_MS = 120_000
const STOP_TIMEOUT_MS = 5000

/** Installs MiniStack once, and returns the `bin` directory of its Python environment. */
export function installMiniStack(): string {
  return installPythonEnvironment('ministack', new URL('../aws/requirements.txt', import.meta.url))
}

/**
 * Starts MiniStack on a free loopback port and points this process and its children to it.
 * An emulator that is already running is used instead if `AWS_ENDPOINT_URL` names one.
 */
export async function startEmulator(): Promise<Emulator> {
  const previousEndpoint = process.env.AWS_ENDPOINT_URL ?? ''
  if (/^https?:/.test(previousEndpoint)) return { endpoint: previousEndpoint, stop: async () => {} }

  const bin = installMiniStack()
  const port = await findFreePort()
  const endpoint = `http://127.0.0.1:${port}`
  const directory = mkdtempSync(join(tmpdir(), 'geoberg-emulator-'))
  const logPath = join(directory, 'emulator.log')
  const log = openSync(logPath, 'w')
  process.env.AWS_ENDPOINT_URL = endpoint
  const child = spawn(join(bin, 'python'), ['-m', 'ministack'], {
    cwd: directory,
    stdio: ['ignore', log, log],
    env: {
      ...process.env,
      // Handlers run on the first `node` of the emulator's path.
      PATH: `${dirname(process.execPath)}${delimiter}${process.env.PATH}`,
      TMPDIR: directory,
      GATEWAY_PORT: String(port),
      LAMBDA_EXECUTOR: 'local',
      // It has no authentication and runs uploaded code, so nothing may listen beyond loopback.
      BIND_HOST: '127.0.0.1',
      MINISTACK_HOST: '127.0.0.1',
      IOT_MTLS_ENABLED: '0',
      SFTP_ENABLED: '0',
    },
  })
  closeSync(log)
  const exited = once(child, 'exit')
  const stopOnExit = (): void => void child.kill()
  process.once('exit', stopOnExit)

  const stop = async (): Promise<void> => {
    process.off('exit', stopOnExit)
    child.kill()
    const force = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS)
    await exited
    clearTimeout(force)
    rmSync(directory, { recursive: true, force: true })
    process.env.AWS_ENDPOINT_URL = previousEndpoint
  }

  const deadline = Date.now() + START_TIMEOUT_MS
  while (!(await isHealthy(endpoint))) {
    if (child.exitCode !== null || Date.now() > deadline) {
      const output = readFileSync(logPath, 'utf8')
      await stop()
      throw new Error(`MiniStack did not start:\n${output}`)
    }
    await sleep(200)
  }
  return { endpoint, stop }
}

function isHealthy(endpoint: string): Promise<boolean> {
  return fetch(`${endpoint}/_ministack/health`).then(
    (response) => response.ok,
    () => false,
  )
}

export async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}
