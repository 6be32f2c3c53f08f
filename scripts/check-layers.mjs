// Fails if a source file imports anything that LAYERS does not allow. Run it in the project's root directory.
import { readdirSync, readFileSync } from 'node:fs'
import { posix } from 'node:path'

/** Each entry may import itself and the entries before it. */
const LAYERS = [
  ...['common', 'storage', 'threads', 'types', 'geometry', 'parquet', 'iceberg', 'catalog', 'table', 'expressions'],
  ...['data', 'scan', 'detect', 'sources', 'rewrite', 'formats', 'actions', 'pipeline/contract', 'pipeline'],
].map((name) => `lib/${name}/`)

/** What each entry point may import. Nothing in LAYERS may import an entry point. */
const ENTRY_POINTS = {
  'lib/cli/': LAYERS,
  'lib/index.ts': LAYERS,
  'bin/worker.ts': LAYERS,
  'lib/cdk/': ['lib/common/', 'lib/storage/', 'lib/types/', 'lib/pipeline/contract/', 'aws-cdk-lib', 'constructs'],
  'lambdas/': LAYERS,
  'bin/': ['lib/common/', 'lib/cli/', 'lib/cdk/', 'aws-cdk-lib'],
}

const findOwner = (path) => [...LAYERS, ...Object.keys(ENTRY_POINTS)].find((prefix) => path.startsWith(prefix))

/** Returns the layer, entry point or CDK package that `specifier` imports, or undefined for any other package. */
function resolveImport(file, specifier) {
  if (!specifier.startsWith('.')) return /^(aws-cdk-lib|constructs|geoberg)(?!\/package\.json)/.exec(specifier)?.[1]
  const path = posix.join(posix.dirname(file), specifier).replace(/\.js$/, '.ts')
  return findOwner(path) ?? path
}

function findViolations(file) {
  const owner = findOwner(file)
  if (!owner) return [`${file} is in no layer. Add its directory to scripts/check-layers.mjs.`]
  const allowed = [owner, ...(ENTRY_POINTS[owner] ?? LAYERS.slice(0, LAYERS.indexOf(owner)))]
  const imports = readFileSync(file, 'utf8').matchAll(/\b(?:from |import ?\(?\s*)'([^']+)'/g)
  return Array.from(imports, ([, specifier]) => resolveImport(file, specifier))
    .filter((target) => target !== undefined && !allowed.includes(target))
    .map((target) => `${file} imports ${target}, which ${owner} may not import.`)
}

const violations = ['lib', 'lambdas', 'bin']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((path) => `${root}/${path.replaceAll('\\', '/')}`))
  .filter((file) => file.endsWith('.ts'))
  .flatMap(findViolations)
for (const violation of violations) console.error(violation)
process.exitCode = violations.length > 0 ? 1 : 0
