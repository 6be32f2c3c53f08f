import { describe, expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { query, register, validate } from '../../../../lib/index.js'
import { corpus } from '../../../support/corpus.js'
import { ICEBERG_TABLES, readCorpusMetadata } from '../../../support/iceberg-corpus.js'
import { collectItems } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const table = 'db.t'

async function registerCorpusTable(name) {
  const context = await connect({ warehouse: createTempDirectory() })
  await register(context, { table, metadataLocation: readCorpusMetadata(name) })
  return context
}

describe.skipIf(!corpus)('tables of external writers', () => {
  test.each(Object.entries(ICEBERG_TABLES))('%s has its stated rows', async (name, rowCount) => {
    const context = await registerCorpusTable(name)
    const result = await query(context, { table })

    const lines = String(Buffer.concat(await collectItems(result.encode('ndjson'))))
      .trimEnd()
      .split('\n')

    expect(lines.map((line) => JSON.parse(line))).toHaveLength(rowCount)
    expect(await result.count()).toBe(rowCount)
    const validation = await validate(context, { table })
    expect(validation.faults).toEqual([])
    expect(validation.rows).toBe(rowCount)
  })

  test('a partition filter applies to the rows of files from before the partition field existed', async () => {
    const context = await registerCorpusTable('partition-evolution')
    const allRows = await collectItems((await query(context, { table })).rows())
    for (const type of new Set(allRows.map((row) => row.event_type))) {
      const result = await query(context, { table, where: `event_type = '${type}'` })
      const expected = allRows.filter((row) => row.event_type === type)
      expect(await collectItems(result.rows())).toEqual(expected)
      expect(await result.count()).toBe(expected.length)
    }
    expect(allRows).toHaveLength(6)
  })

  test('row lineage can be selected in v3', async () => {
    const result = await query(await registerCorpusTable('v3-row-lineage'), { table, columns: ['_row_id'] })
    expect((await collectItems(result.rows())).map((row) => row._row_id).sort()).toEqual([0n, 1n, 2n])
  })
})
