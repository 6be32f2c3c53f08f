import { connect } from '../../lib/actions/connect.js'
import { buildNameMapping } from '../../lib/iceberg/name-mapping.js'
import { assignFieldIds } from '../../lib/iceberg/schema.js'
import { openParquet } from '../../lib/parquet/file.js'
import { planRewrite } from '../../lib/rewrite/planner.js'
import { collectRewrite } from '../../lib/rewrite/results.js'
import { runRewrite } from '../../lib/rewrite/run.js'
import { createTempDirectory } from './temp-directory.js'

const removeIds = (type) => JSON.parse(JSON.stringify(type, (key, value) => (key === 'id' ? undefined : value)))

export const TABLE_UUID = '00000000-0000-4000-8000-000000000000'

/** Plans a rewrite of standalone Parquet files into the first one's schema, or into what `reshape` makes of it. */
export async function planFileRewrite(
  paths,
  { geometry, encoding = 'wkb', reshape = (schema) => schema, rewriteOptions, target, storage } = {},
) {
  const context = await connect({ warehouse: createTempDirectory(), storage })
  const opened = await Promise.all(paths.map((location) => openParquet(context.storage, { location })))
  const schema = assignFieldIds(reshape(removeIds(opened[0].schema)))
  const fieldId = schema.fields.find(({ name }) => name === geometry)?.id
  const files = opened.map(({ location, size, rowCount }) => ({
    location,
    size,
    rows: rowCount,
    constants: new Map(),
    deletes: [],
    sequenceNumber: 0,
  }))
  const plan = await planRewrite(context, {
    table: 'db.t',
    target: {
      schema,
      nameMapping: buildNameMapping(schema),
      byName: true,
      geometry: fieldId ? [{ fieldId, name: geometry, encoding, native: false, crs: null, edges: 'planar' }] : [],
      tableUuid: TABLE_UUID,
      dataDirectory: `${context.warehouse}/data`,
      ...target,
    },
    groups: [{ specId: 0, partition: [], files }],
    options: { workers: 1, ...rewriteOptions },
    operation: 'test',
  })
  return { context, plan }
}

export async function rewriteFiles(paths, options) {
  const { context, plan } = await planFileRewrite(paths, options)
  await runRewrite(context, plan)
  const [{ outputFiles }] = await collectRewrite(context, plan)
  return { context, plan, outputFiles, paths: outputFiles.map(({ location }) => location) }
}
