import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { installPythonEnvironment } from '../support/python.js'

/** Calls a function of external_writer.py. */
export async function runPyIceberg(...args) {
  const bin = installPythonEnvironment('interop-python', new URL('../interop/python/requirements.txt', import.meta.url))
  const script = join(import.meta.dirname, 'external_writer.py')
  return JSON.parse((await promisify(execFile)(join(bin, 'python'), [script, ...args], { maxBuffer: 2 ** 28 })).stdout)
}
