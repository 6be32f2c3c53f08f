// Bundles the handlers with everything they import, so that deploying needs neither Docker nor a bundler.
import { copyFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { build } from 'rolldown'
import { ROLLDOWN_OPTIONS, START_UP_FILE } from '../bundle-options.mjs'

const bundleHandler = (directoryName, name) =>
  build({
    ...ROLLDOWN_OPTIONS,
    input: `lambdas/${name}.ts`,
    // The SDK's ES modules can be tree-shaken to the commands in use.
    resolve: { mainFields: ['module', 'main'] },
    transform: { define: { __dirname: 'import.meta.dirname' } },
    output: {
      dir: `dist/lambdas/${directoryName}`,
      entryFileNames: '[name].mjs',
      chunkFileNames: `${name}-[name]-[hash].mjs`,
      codeSplitting: START_UP_FILE,
      // Error names are class names.
      minify: { compress: false, mangle: { keepNames: { class: true, function: false } } },
    },
  })

// The handler that every event passes through has a directory of its own, so that a cold start downloads less.
await Promise.all([
  bundleHandler('route', 'route'),
  ...['install', 'check', 'control', 'task'].map((name) => bundleHandler('jobs', name)),
])

// Lambda's Node has zstd built in, but an emulator runs handlers on whichever Node is installed.
const zstdDirectory = dirname(createRequire(import.meta.url).resolve('@bokuweb/zstd-wasm'))
copyFileSync(join(zstdDirectory, 'zstd.wasm'), 'dist/lambdas/jobs/zstd.wasm')

copyFileSync('data/projjson.br', 'dist/lambdas/jobs/projjson.br')
writeFileSync('dist/lambdas/jobs/package.json', JSON.stringify({ imports: { '#projjson': './projjson.br' } }))
