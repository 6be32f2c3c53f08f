import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const getKeyArn = (digit) => `arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-${digit.repeat(12)}`

/** Props by name. `all_options` sets every prop that adds a resource or is stored in `deployment.json`. */
export const PIPELINE_PROPS = {
  defaults: { databases: ['fleet'], buckets: ['fixture'] },
  report_only: { databases: ['fleet'], buckets: ['fixture'], reportOnly: true },
  all_options: {
    databases: ['fleet', { name: 'health', key: getKeyArn('1') }],
    buckets: ['fixture/sources'],
    include: ['*'],
    exclude: ['fleet.excluded'],
    tables: {
      'fleet.converted': { points: ['lon', 'lat'], acceptLoss: ['sub-microsecond'], cluster: false },
      'fleet.unused': { geometry: { shape: 'wkt' }, convert: true, formatVersion: 3, crs: 'EPSG:4326' },
    },
    icebergTables: { 'fleet.user_managed': { location: 's3://fixture/iceberg/user_managed', cluster: 'bbox-columns' } },
    lakeFormationTables: ['fleet.unused'],
    acceptUnversioned: ['fixture'],
    convert: true,
    havasuBounds: false,
    clustering: {
      threshold: '1KB',
      settleMinutes: 0,
      concurrency: 1,
      memory: '1MB',
      rowGroupRows: 4,
      targetFileSize: '16MB',
      compressionLevel: 2,
    },
    warehouseKey: getKeyArn('2'),
    sourceKeys: [getKeyArn('3')],
    catalogKey: getKeyArn('4'),
    alarmTopic: 'arn:aws:sns:us-east-1:111122223333:alarms',
  },
}

/** Returns the templates, by stack name, of an app with one pipeline. `cdk` has `App`, `Stack` and `GeobergPipeline`. */
export function synthesizeTemplates(cdk, props) {
  const outdir = mkdtempSync(join(tmpdir(), 'geoberg-cdk-'))
  try {
    const app = new cdk.App({ outdir, context: { '@aws-cdk/aws-iam:minimizePolicies': true } })
    new cdk.GeobergPipeline(new cdk.Stack(app, 'Geoberg'), 'Pipeline', props)
    return Object.fromEntries(app.synth().stacks.map(({ stackName, template }) => [stackName, template]))
  } finally {
    rmSync(outdir, { recursive: true })
  }
}

/** Returns one sorted line per resource and output of `templates`: stack, logical id and type. */
export function listLogicalIds(templates) {
  return Object.entries(templates)
    .flatMap(([stackName, { Resources, Outputs = {} }]) =>
      Object.entries({ ...Resources, ...Outputs }).map(([id, { Type = 'Output' }]) => `${stackName} ${id} ${Type}`),
    )
    .sort()
}
