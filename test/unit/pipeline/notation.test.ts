import { expect, it } from 'vitest'
import { referToJob, referToOption } from '../../../lib/common/message.js'
import { renderPipelineText } from '../../../lib/pipeline/notation.js'

const pipeline = { warehouse: 's3://bucket/geo', deployment: { settings: { databases: ['db'] } } }

it.each([
  ['`tables["db.t"].convert: true`', referToOption('convert', true)],
  ['tables["db.t"].crs', referToOption('crs')],
  ['`acceptUnversioned: ["lake"]`', referToOption('acceptUnversioned', ['lake'])],
  ['`lakeFormationTables: ["db.t"]`', referToOption('allowLakeFormation', true)],
  ['`clustering.memory: "2.0 GiB"`', referToOption('memoryBytes', 2 ** 31)],
  ['--rebuild', referToOption('rebuild', true)],
  ['`geoberg retry db.t --catalog glue --warehouse s3://bucket/geo`', referToJob('retry', { table: 'db.t' })],
  ['a file named --convert', 'a file named --convert'],
])('renders %s', (expected, text) => {
  expect(renderPipelineText(pipeline, 'db_geo.t', text)).toBe(expected)
})
