import { spawnSync } from 'node:child_process'
import { expect, it } from 'vitest'
import { installNode } from '../support/node.js'

// Lambda's Node has native zstd and frees pages early, so it runs code that Node 20 never does.
it('passes the tests that read and write Parquet on Node 24', () => {
  const directories = ['parquet', 'rewrite', 'formats', 'actions/cluster', 'actions/query', 'actions/insert'].map(
    (name) => `test/unit/${name}/`,
  )
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--project', 'unit', ...directories]
  const { status, stdout, stderr } = spawnSync(installNode(24), args, { encoding: 'utf8' })
  expect(status, stdout + stderr).toBe(0)
})
