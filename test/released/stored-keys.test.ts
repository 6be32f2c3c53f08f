// Runs the jobs that wrote the fixtures on the current code. Every key that a release stored must still be stored:
// a key may be added, but one that is renamed or dropped makes existing tables, records and messages unreadable.
import { afterAll, describe, expect, it } from 'vitest'
import { startAwsStub } from './aws-stub.js'
import { currentBuild } from './current-build.js'
import { RELEASES, readFixture } from './fixture-files.js'
import { PipelineDriver } from './pipeline-driver.js'
import { runPipelineScenario } from './pipeline-scenario.js'
import { RecordingStorage } from './recording-storage.js'
import { listStoredKeys, walkKeys } from './stored-keys.js'
import { MONTH_MS, restoreWarehouse, setClock } from './table-checks.js'
import { runJobsAfterExternalEdits, runTableScenarios, S3_ROOT } from './table-scenarios.js'

const aws = await startAwsStub()
afterAll(() => aws.close())

/** `sampleKeys` end keys that `releasedKeys` must have, which shows that every kind of object was decoded. */
function expectKeysKept(releasedKeys, currentKeys, sampleKeys) {
  const released = [...new Set(releasedKeys)]
  const current = new Set(currentKeys)
  expect(sampleKeys.filter((sample) => !released.some((key) => key.endsWith(sample)))).toEqual([])
  expect(
    released.filter((key) => !current.has(key)),
    'keys that are no longer stored',
  ).toEqual([])
}

const listPipelineKeys = (writes, payloads, { messages, tables }) => [
  ...listStoredKeys(writes),
  ...walkKeys('state machine payloads', payloads),
  ...messages.flatMap(({ queueUrl, body }) => [...walkKeys(`${queueUrl}: `, body)]),
  ...tables.flatMap(([, { Parameters }]) => [...walkKeys('Glue parameters', Parameters)]),
]

describe.each(RELEASES)('the keys that %s stored', (release) => {
  it('are still stored in tables', async () => {
    const context = await restoreWarehouse([])
    await runTableScenarios(currentBuild, context, S3_ROOT)
    expectKeysKept(
      listStoredKeys(readFixture(release, 's3-warehouse').writes),
      listStoredKeys(context.storage.writes),
      [
        '.geoberg.intake.conversions[].fieldId',
        '.summary.geoberg.ledger',
        '.sources[].sha256',
        '[].context',
        '.geoberg.boxes',
        '.geom_lower_bounds',
        '.value.process.machine',
      ],
    )
  })

  it("are still stored after another engine's commits", async () => {
    const { createdMs, objectsAfterEdits, writes } = readFixture(release, 'external-edits')
    setClock(createdMs + MONTH_MS)
    const context = await restoreWarehouse(objectsAfterEdits)
    await runJobsAfterExternalEdits(currentBuild, context)
    // A new v3 column in EPSG:4326 has the default CRS, which its type omits. The table v3_projected covers the key.
    const releasedKeys = listStoredKeys(writes).filter((key) => !key.endsWith('.type.crs'))
    expectKeysKept(releasedKeys, listStoredKeys(context.storage.writes), [
      '[].edited',
      '.geoberg.intake.sourceUuid',
      '.geoberg.cleaned-before',
    ])
  })

  it("are still stored in the pipeline's records, messages and payloads", async () => {
    const { writes, payloads, checkpoints } = readFixture(release, 'pipeline')
    aws.restoreState()
    const driver = new PipelineDriver(currentBuild, new RecordingStorage(currentBuild), aws)
    await runPipelineScenario(driver)
    expectKeysKept(
      listPipelineKeys(writes, payloads, checkpoints.at(-1).aws),
      listPipelineKeys(driver.storage.writes, driver.payloads, aws.dumpState()),
      ['.settings.lullMs', '.revisitAtMs', '.failures.inARow', '.cellMap', '.value.spill', '.onlyEntry', '[].items'],
    )
  })
})
