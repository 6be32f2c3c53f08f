// What the scripts in bundle/ share.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'

/** Packages that stay in node_modules, since users update them or they read files beside their code. */
export const EXTERNAL_PACKAGES = ['@aws-sdk', '@bokuweb/zstd-wasm']

export const ROLLDOWN_OPTIONS = {
  platform: 'node',
  // These warnings concern the sizes of files. An import may be dynamic for the sake of another bundle.
  checks: { ineffectiveDynamicImport: false, ineffectiveChunkOptimization: false },
}

/** Puts all modules that load at start into one file. Each other file is loaded by a job that needs it. */
export const START_UP_FILE = { groups: [{ name: 'start-up', tags: ['$initial'] }] }

/** Writes `LICENSES.txt` in `outputDirectory`, with the notices of each package that has a file among `inputPaths`. */
export function writeLicenses(outputDirectory, inputPaths) {
  const packageDirectories = inputPaths.flatMap(
    (path) => /^[^\0]*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path.replaceAll('\\', '/')) ?? [],
  )
  const notices = [...new Set(packageDirectories)].flatMap((directory) =>
    readdirSync(directory)
      .filter((name) => /^(licen[cs]e|notice)/i.test(name))
      .map((name) => `${directory.split('node_modules/').at(-1)}\n\n${readFileSync(`${directory}/${name}`, 'utf8')}`),
  )
  writeFileSync(`${outputDirectory}/LICENSES.txt`, notices.join('\n\n'))
}
