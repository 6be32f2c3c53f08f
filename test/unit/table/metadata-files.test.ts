import { statSync } from 'node:fs'
import { expect, test } from 'vitest'
import { setProperties } from '../../../lib/iceberg/metadata.js'
import { updateTable } from '../../../lib/table/commit.js'
import { createTargetTable } from '../../support/target-table.js'
import { listFiles } from '../../support/user-managed-table.js'

/** Commits up to version 30 with `properties`, and returns the versions whose files still have content. */
async function commitVersions({ context, table, directory }, properties = {}) {
  for (let version = 2; version <= 30; version++)
    await updateTable(context, table, ({ metadata }) => setProperties(metadata, { ...properties, n: `${version}` }))
  return listFiles(directory)
    .filter((name) => name.endsWith('.metadata.json') && statSync(`${directory}/${name}`).size > 0)
    .map((name) => Number(/\d+/.exec(name)[0]))
    .sort((a, b) => a - b)
}

test.each([
  [20, {}],
  [27, { 'write.metadata.previous-versions-max': '3' }],
  [1, { 'write.metadata.delete-after-commit.enabled': 'false' }],
  [1, { 'geoberg.source': undefined, 'geoberg.following': undefined }],
])('keeps the metadata files from version %i with the properties %j', async (oldest, properties) => {
  const fixture = await createTargetTable()
  const expected = Array.from({ length: 31 - oldest }, (_, index) => oldest + index)
  expect(await commitVersions(fixture, properties)).toEqual(expected)
  expect(await fixture.readIds()).toEqual([1, 2])
})

test('a writer that is delayed until its version has been discarded cannot commit it', async () => {
  const fixture = await createTargetTable()
  await commitVersions(fixture)
  const location = `${fixture.directory}/metadata/v2.metadata.json`
  await expect(fixture.context.storage.write(location, Buffer.from('{}'), { ifAbsent: true })).rejects.toThrow()
})
