import { readdirSync } from 'node:fs'
import { join, resolve } from 'node:path'

/** The directory of public test files. Tests that need it are skipped without it, except in CI. */
export const corpus = process.env.GEOBERG_CORPUS ? resolve(process.env.GEOBERG_CORPUS) : undefined
if (!corpus && process.env.CI) throw new Error('GEOBERG_CORPUS must name the corpus directory when CI is set')

/** Returns the Parquet files below a corpus directory, relative to the corpus. */
export function listCorpusFiles(directory) {
  if (!corpus) return []
  return readdirSync(join(corpus, directory), { recursive: true })
    .filter((name) => /\.parq(uet)?$/.test(name))
    .map((name) => join(directory, name))
    .sort()
}
