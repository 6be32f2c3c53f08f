// Bundles the command line and the worker thread, which start twice as fast from one file as from separate modules.
// In CommonJS output, a dynamically imported module is evaluated on first use, and so are the packages that it requires.
import { build } from 'esbuild'
import { EXTERNAL_PACKAGES, writeLicenses } from '../bundle-options.mjs'

const OUTPUT_DIRECTORY = 'dist/bundle'
/** Large packages that few commands use. Each has a file of its own, which the other commands do not parse. */
const SPLIT_PACKAGES = ['apache-arrow', 'hyparquet-compressors', 'zod']

// The main module of apache-arrow also exports what these subpaths do, and its classes must exist once.
const splitPackages = {
  name: 'split-packages',
  setup: (plugin) =>
    plugin.onResolve(
      { filter: new RegExp(`^(${SPLIT_PACKAGES.join('|')})(/(enum|schema|type))?$`) },
      ({ path, kind }) =>
        kind === 'entry-point' ? undefined : { path: `./${path.split('/')[0]}.cjs`, external: true },
    ),
}

const { metafile } = await build({
  entryPoints: {
    cli: 'lib/cli/program.ts',
    worker: 'bin/worker.ts',
    ...Object.fromEntries(SPLIT_PACKAGES.map((name) => [name, name])),
  },
  outdir: OUTPUT_DIRECTORY,
  outExtension: { '.js': '.cjs' },
  bundle: true,
  external: EXTERNAL_PACKAGES.flatMap((name) => [name, `${name}/*`]),
  plugins: [splitPackages],
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  supported: { 'dynamic-import': false },
  // `createRequire`, the only use of this URL, also accepts a path.
  define: { 'import.meta.url': '__filename' },
  // Names are kept, so that a stack trace is readable.
  minifyWhitespace: true,
  lineLimit: 200,
  metafile: true,
  logLevel: 'warning',
})

writeLicenses(OUTPUT_DIRECTORY, Object.keys(metafile.inputs))
