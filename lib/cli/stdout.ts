import { fstatSync, writeFileSync } from 'node:fs'

/**
 * Writes all of `data` to standard output, and returns false if the caller should wait for `drain`.
 * Where that is a file, `process.stdout` ignores a short write, which is how a full disk first shows.
 */
export function writeStdout(data: Uint8Array | string): boolean {
  if (!fstatSync(process.stdout.fd).isFile()) return process.stdout.write(data)
  writeFileSync(process.stdout.fd, data)
  return true
}
