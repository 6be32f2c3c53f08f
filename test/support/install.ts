import { execFileSync } from 'node:child_process'
import {
  existsSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { isProcessRunning } from '../../lib/storage/process.js'

const LOCK_POLL_MS = 500
const local = fileURLToPath(new URL('../../.local/', import.meta.url))

/** Returns the directory `.local/<name>`, after running `install` in it unless it was installed from the same `pinsFile`. */
export function installOnce(name: string, pinsFile: string | URL, install: (directory: string) => void): string {
  const directory = join(local, name)
  const stamp = join(directory, 'installed-from.txt')
  const pins = readFileSync(pinsFile, 'utf8')
  const isInstalled = (): boolean => existsSync(stamp) && readFileSync(stamp, 'utf8') === pins
  if (isInstalled()) return directory
  runWithLock(`${directory}.lock`, () => {
    if (isInstalled()) return
    console.error(`Installing ${name} into ${directory}`)
    rmSync(directory, { recursive: true, force: true })
    mkdirSync(directory, { recursive: true })
    install(directory)
    writeFileSync(stamp, pins)
  })
  return directory
}

/** Runs `action` while this process holds `lockPath`, a link to its id. The lock of a process that has ended is taken over. */
function runWithLock(lockPath: string, action: () => void): void {
  mkdirSync(dirname(lockPath), { recursive: true })
  for (;;) {
    try {
      symlinkSync(String(process.pid), lockPath)
      break
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
    }
    try {
      if (!isProcessRunning(Number(readlinkSync(lockPath)))) unlinkSync(lockPath)
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK_POLL_MS)
  }
  try {
    action()
  } finally {
    unlinkSync(lockPath)
  }
}

/** Runs an installer. Its output is shown only if it fails. */
export function runInstaller(program: string, args: string[]): void {
  try {
    execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe', maxBuffer: 2 ** 28 })
  } catch (error) {
    const { message, stdout } = error as Error & { stdout?: string }
    throw new Error(`${program} is needed and did not succeed: ${message}\n${stdout ?? ''}`)
  }
}
