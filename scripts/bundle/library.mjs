// Bundles the library, which then loads about three times as fast. Rolldown keeps top-level constants, which V8 folds
// into hot loops, whereas esbuild makes them variables.
import { build } from 'rolldown'
import { EXTERNAL_PACKAGES, ROLLDOWN_OPTIONS, START_UP_FILE, writeLicenses } from '../bundle-options.mjs'

const OUTPUT_DIRECTORY = 'dist/library'

/**
 * Returns the import path of a module whose classes a program may test with `instanceof`, and which must exist once:
 * `geoberg/cdk` throws the same errors, and `toArrowType` returns types of the program's own apache-arrow.
 */
function findSharedImport(path) {
  const [, common] = /\/lib\/common\/(errors|message)\.ts$/.exec(path) ?? []
  return common ? `../lib/common/${common}.js` : /\/(apache-arrow\/(?:enum|schema|type))\.mjs$/.exec(path)?.[1]
}

const sharedClasses = {
  name: 'shared-classes',
  resolveId: {
    filter: { id: /\/(errors|message|enum|schema|type)(\.m?js)?$/ },
    async handler(source, importer) {
      const id = findSharedImport((await this.resolve(source, importer)).id.replaceAll('\\', '/'))
      return id ? { id, external: true } : null
    },
  },
}

const { output } = await build({
  ...ROLLDOWN_OPTIONS,
  input: 'lib/index.ts',
  external: EXTERNAL_PACKAGES.map((name) => new RegExp(`^${name}(/|$)`)),
  makeAbsoluteExternalsRelative: false,
  plugins: [sharedClasses],
  output: {
    dir: OUTPUT_DIRECTORY,
    comments: false,
    codeSplitting: START_UP_FILE,
  },
})
writeLicenses(
  OUTPUT_DIRECTORY,
  output.flatMap((chunk) => chunk.moduleIds),
)
