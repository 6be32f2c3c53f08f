import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll } from 'vitest'

const root = mkdtempSync(join(tmpdir(), 'geoberg-test-'))
afterAll(() => rmSync(root, { recursive: true, force: true }))

/** Returns a new empty directory, which is removed when the test file ends. */
export const createTempDirectory = () => mkdtempSync(join(root, 'case-'))
