import { spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'

export const cliPath = fileURLToPath(new URL('../../dist/bin/geoberg.js', import.meta.url))

/** Runs the built command line. */
export function runGeoberg(args, options = {}) {
  return spawnSync(process.execPath, [cliPath, ...args], { encoding: 'utf8', maxBuffer: 2 ** 30, ...options })
}
