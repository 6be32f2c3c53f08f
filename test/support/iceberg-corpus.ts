import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { corpus } from './corpus.js'

/** The live rows of each table in the corpus, as its README gives them. */
export const ICEBERG_TABLES = {
  lineitem: 51_793,
  'partition-evolution': 6,
  'equality-deletes': 2,
  'equality-deletes-partitioned': 3,
  'v1-legacy': 3,
  'v1-overwrite': 4,
  'name-mapping': 10_000,
  'column-defaults': 3,
  'map-column': 2,
  uuid: 10,
  airports: 3376,
  'position-deletes': 20,
  'mixed-deletes': 15,
  'v3-all-types': 2,
  'v3-deletion-vectors': 3,
  'v3-row-lineage': 3,
}

/** Returns the path of the current metadata file of the corpus table `name`. */
export function readCorpusMetadata(name) {
  const directory = join(corpus, 'iceberg', name, 'metadata')
  const versions = readdirSync(directory).filter((file) => file.endsWith('.metadata.json'))
  return join(directory, versions.sort().at(-1))
}
