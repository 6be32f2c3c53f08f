import { spawnSync } from 'node:child_process'
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { expect, it } from 'vitest'
import { createTempDirectory } from '../support/temp-directory.js'

/** Writes `files` (source text by path) into a new project, runs Node with `args` in it, and returns the result. */
function runInProject(files, args) {
  const root = createTempDirectory()
  for (const name of ['biome.json', '.gitignore', 'package.json']) copyFileSync(name, join(root, name))
  for (const name of ['lib', 'lambdas', 'bin']) mkdirSync(join(root, name))
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), text)
  }
  return spawnSync(process.execPath, args, { cwd: root, encoding: 'utf8' })
}

const importType = (specifier) => `import type { T } from '${specifier}'\n\nexport type U = T\n`
const checkLayers = (path, text) => runInProject({ [path]: text }, [resolve('scripts/check-layers.mjs')])

it.each([
  ['lib/actions/cluster/a.ts', '../../parquet/file.js'],
  ['lib/cdk/a.ts', 'aws-cdk-lib/aws-s3'],
  ['lib/cdk/a.ts', '../pipeline/contract/settings.js'],
  ['lambdas/a.ts', '../lib/pipeline/check.js'],
])('allows %s to import %s', (path, specifier) => {
  expect(checkLayers(path, importType(specifier))).toMatchObject({ status: 0, stderr: '' })
})

it.each([
  ['lib/parquet/a.ts', '../actions/cluster/plan.js'],
  ['lib/storage/a.ts', '../index.js'],
  ['lib/storage/a.ts', 'geoberg'],
  ['lib/pipeline/a.ts', '../cli/session.js'],
  ['lib/pipeline/contract/a.ts', '../check.js'],
  ['lib/cdk/a.ts', '../pipeline/check.js'],
  ['lib/table/a.ts', '../../test/support/tables.js'],
  ['lambdas/a.ts', 'aws-cdk-lib/aws-s3'],
])('rejects %s importing %s, statically or dynamically', (path, specifier) => {
  for (const text of [importType(specifier), `await import('${specifier}')\n`]) {
    expect(checkLayers(path, text)).toMatchObject({ status: 1, stderr: expect.stringContaining(`${path} imports`) })
  }
})

it('rejects a directory that is in no layer', () => {
  expect(checkLayers('lib/other/a.ts', '')).toMatchObject({ status: 1, stderr: expect.stringContaining('no layer') })
})

it.each([
  ['types', importType('./a.js')],
  ['a dynamic import', "export type U = 1\nexport const loaded = await import('./a.js')\n"],
])('rejects an import cycle through %s', (_, text) => {
  const files = { 'lib/table/a.ts': "import type { U } from './b.js'\n\nexport type T = U[]\n", 'lib/table/b.ts': text }
  const { stderr } = runInProject(files, [resolve('node_modules/@biomejs/biome/bin/biome'), 'lint'])
  expect(stderr).toContain('noImportCycles')
})
