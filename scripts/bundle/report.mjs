// Bundles the report's script and styles, which `geoberg report` writes into every page.
import { rmSync } from 'node:fs'
import { build } from 'esbuild'

const outdir = 'dist/lib/actions/report/page'
rmSync(outdir, { recursive: true, force: true })
await build({
  entryPoints: ['lib/actions/report/page/main.ts', 'lib/actions/report/page/style.css'],
  outdir,
  bundle: true,
  minify: true,
  loader: { '.png': 'dataurl' },
  banner: { js: '/*! Includes topojson-client and world-atlas (ISC, Mike Bostock; data from Natural Earth). */' },
  logLevel: 'warning',
})
