import { createHash } from 'node:crypto'
import { getErrorMessage } from '../common/errors.js'
import { resolveSource } from '../sources/resolve-source.js'
import type { Pipeline } from './deployment.js'

/** Returns a digest of the layout and files of the source `name`. It lists files, but reads no footers. */
export async function computeSourceDigest(pipeline: Pipeline, name: string): Promise<string> {
  const hash = createHash('sha256')
  try {
    const allowLakeFormation = pipeline.deployment.settings.lakeFormationTables.includes(name)
    const { files, ...layout } = await (await resolveSource(pipeline, `glue:${name}`, { allowLakeFormation })).list()
    hash.update(JSON.stringify(layout))
    for (const file of files) hash.update(JSON.stringify(file))
  } catch (error) {
    hash.update(getErrorMessage(error))
  }
  return hash.digest('base64url')
}
