import { expect, it } from 'vitest'
import { getTableSettings, setTableSettings } from '../../../lib/table/properties.js'

const metadata = { 'format-version': 2, properties: { 'geoberg.format-version': '1', 'geoberg.following': 'true' } }

it('reads version 1 properties, and raises the version only when it changes one', () => {
  expect(getTableSettings(metadata).syncEnabled).toBe(true)
  expect(setTableSettings(metadata, { syncEnabled: true })).toBe(metadata)
  expect(setTableSettings(metadata, { syncEnabled: false }).properties).toEqual({
    'geoberg.format-version': '2',
    'geoberg.following': 'false',
  })
})
