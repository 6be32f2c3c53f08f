import { expect, test } from 'vitest'
import { setProperties } from '../../../lib/iceberg/metadata.js'
import { buildNameMapping, getNameMapping, setNameMapping } from '../../../lib/iceberg/name-mapping.js'
import { getCurrentSchema, setCurrentSchema } from '../../../lib/iceberg/schema.js'
import { addMissingBboxColumns } from '../../../lib/table/bbox-columns.js'
import { getGeometryColumns, reconcileGeometryTags, setGeometryTag } from '../../../lib/table/geometry-tags.js'
import { getTableSettings, setTableSettings } from '../../../lib/table/properties.js'
import { createMetadata, parseSchema } from '../../support/iceberg.js'

const createTaggedMetadata = (columns) =>
  setGeometryTag(createMetadata('/t', columns), 1, { encoding: 'wkb', crs: 'EPSG:3857' })
const listColumnNames = (metadata) => getCurrentSchema(metadata).fields.map((field) => field.name)

test('settings are stored, cleared by null, and change nothing when equal', () => {
  const set = setTableSettings(createMetadata('/t'), { havasuBounds: false, paused: 'why' })
  expect(setTableSettings(set, { havasuBounds: false, bboxColumns: undefined })).toBe(set)
  expect(getTableSettings(setTableSettings(set, { paused: null }))).toEqual({ havasuBounds: false })
})

test.each([
  [{ 'geoberg.format-version': '3' }, 'UNSUPPORTED_VERSION', /version=3/],
  [{ 'geoberg.following': 'yes' }, 'INVALID_PROPERTY', /following is "yes"/],
  [{ 'geoberg.following': '' }, 'INVALID_PROPERTY', /following is ""/],
  [{ 'geoberg.geometry.2': '{' }, 'INVALID_PROPERTY', /geoberg.geometry.2 is not JSON/],
  [{ 'geoberg.geometry.2': '{"encoding":"twkb"}' }, 'INVALID_PROPERTY', /geoberg.geometry.2 .* twkb/],
])('the properties %j are rejected with %s', (properties, code, pattern) => {
  const metadata = setProperties(createMetadata('/t'), properties)
  expect(() => [getTableSettings(metadata), reconcileGeometryTags(metadata)]).toThrow(
    expect.objectContaining({ code, message: expect.stringMatching(pattern) }),
  )
})

test("bbox columns leave a user's column of the same name alone, and get bounds and a name mapping", () => {
  const base = createTaggedMetadata({ geometry: 'binary', Geometry_XMIN: 'string' })
  const withBbox = addMissingBboxColumns(setNameMapping(base, buildNameMapping(getCurrentSchema(base))))
  expect(listColumnNames(withBbox).slice(1)).toEqual([
    'Geometry_XMIN',
    'geometry_2_xmin',
    'geometry_2_ymin',
    'geometry_2_xmax',
    'geometry_2_ymax',
  ])
  expect(getGeometryColumns(withBbox)).toMatchObject([
    { encoding: 'wkb', crs: 'EPSG:3857', bbox: { xmin: 3, ymin: 4, xmax: 5, ymax: 6 } },
  ])
  expect(withBbox.properties['write.metadata.metrics.column.geometry_2_ymax']).toBe('full')
  expect(getNameMapping(withBbox).at(-1)).toEqual({ 'field-id': 6, names: ['geometry_2_ymax'] })
  expect(addMissingBboxColumns(withBbox)).toBe(withBbox)
})

test('bbox columns do not count once another engine has dropped one', () => {
  const withBbox = addMissingBboxColumns(createTaggedMetadata({ geom: 'binary' }))
  const dropped = setCurrentSchema(withBbox, { kind: 'struct', fields: getCurrentSchema(withBbox).fields.slice(0, -1) })
  expect(getGeometryColumns(dropped)[0].bbox).toBeUndefined()
})

test('a schema change keeps the tag, although the new tree has none', () => {
  const evolved = reconcileGeometryTags(
    setCurrentSchema(createTaggedMetadata({ geom: 'binary' }), parseSchema({ geom: 'binary', added: 'int' })),
  )
  expect(getCurrentSchema(evolved).fields[0].geometry).toBe('wkb')
})

test('native columns are geometry without a tag, with their own CRS and edges', () => {
  const columns = { a: 'geometry', b: 'geography(EPSG:4269, vincenty)', c: 'geometry(projjson:custom)' }
  const metadata = createMetadata('/t', columns, { formatVersion: 3, properties: { custom: '{"name":"mine"}' } })
  expect(getGeometryColumns(metadata)).toMatchObject([
    { native: true, encoding: 'wkb', crs: 'OGC:CRS84', edges: 'planar' },
    { crs: 'EPSG:4269', edges: 'vincenty' },
    { crs: { name: 'mine' } },
  ])
  expect(JSON.stringify(reconcileGeometryTags(addMissingBboxColumns(metadata)))).not.toContain('havasu')
})
