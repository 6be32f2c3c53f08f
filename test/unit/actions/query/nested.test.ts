import fc from 'fast-check'
import { expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { insert, query } from '../../../../lib/index.js'
import { splitColumnList } from '../../../../lib/scan/column-path.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { generateRandomRows } from '../../../support/random-rows.js'
import { collectItems, createTable } from '../../../support/tables.js'

async function createPopulatedTable(schema, rows) {
  const context = await connect({ storage: new MemoryStorage() })
  await createTable(context, 'db.t', schema)
  await insert(context, { table: 'db.t', rows })
  return context
}

const selectRows = async (context, columns, table = 'db.t') =>
  collectItems((await query(context, { table, columns })).rows())

test('random nested values are read back unchanged, also after a round trip through NDJSON', async () => {
  const property = fc.asyncProperty(generateRandomRows, async ({ schema, rows }) => {
    const context = await createPopulatedTable(schema, rows)
    expect(await selectRows(context)).toEqual(rows)

    await createTable(context, 'db.copy', schema)
    await insert(context, { table: 'db.copy', stream: (await query(context, { table: 'db.t' })).encode('ndjson') })
    expect(await selectRows(context, undefined, 'db.copy')).toEqual(rows)
  })
  await fc.assert(property, { seed: 1, numRuns: 120 })
})

/** Returns every path into `type`, each with a function that gets the value at that path. */
function listPaths(type) {
  const listChildPaths = (segment, inner, getChild) =>
    [{ path: [], getValue: (value) => value }, ...listPaths(inner)].map(({ path, getValue }) => ({
      path: [segment, ...path],
      getValue: (value) => (value === null ? null : getValue(getChild(value) ?? null)),
    }))
  if (type.kind === 'struct')
    return type.fields.flatMap(({ name, type }) => listChildPaths(name, type, (value) => value[name]))
  if (type.kind === 'map') {
    const key = type.key.type.kind === 'string' ? 'k' : 2
    return listChildPaths(key, type.value.type, (value) => value.get(key))
  }
  if (type.kind !== 'list') return []
  return listPaths(type.element.type).map(({ path, getValue }) => ({
    path,
    getValue: (value) => value?.map(getValue) ?? null,
  }))
}

test('every path through structs, lists and maps selects what it would in the whole value', async () => {
  const property = fc.asyncProperty(generateRandomRows, async ({ schema, rows }) => {
    const paths = listPaths(schema).map(({ path, getValue }) => [path.join('.'), getValue])
    const selected = await selectRows(
      await createPopulatedTable(schema, rows),
      paths.map(([name]) => name),
    )
    expect(selected).toEqual(
      rows.map((row) => Object.fromEntries(paths.map(([name, getValue]) => [name, getValue(row)]))),
    )
  })
  await fc.assert(property, { seed: 2, numRuns: 120 })
})

test('names and keys may hold dots, colons and commas', async () => {
  const context = await createPopulatedTable('`a.b`:int,a:struct<`x,y`:int,Mixed:int>,tags:map<string,string>', [
    { 'a.b': 1, a: { 'x,y': 2, Mixed: 3 }, tags: { 'addr:street': 'High St', 'v1.2': 'dotted', "it's": 'quoted' } },
  ])
  const columns = splitColumnList(`a.b, a."x,y",A.mixed,tags.addr:street,tags.v1.2,tags['it''s'],tags.none`)

  const [row] = await selectRows(context, columns)

  expect(Object.values(row)).toEqual([1, 2, 3, 'High St', 'dotted', 'quoted', null])
})

test('an unknown path is rejected with the available field names', async () => {
  const context = await createPopulatedTable('id:int,brand:struct<names:struct<primary:string>>', [])
  await expect(selectRows(context, ['brand.name'])).rejects.toMatchObject({
    code: 'COLUMN_NOT_FOUND',
    context: { column: 'brand.name' },
    message: expect.stringContaining('brand has names'),
  })
  await expect(selectRows(context, ['id.x'])).rejects.toThrow('id has no fields')
  await expect(selectRows(context, [''])).rejects.toThrow('the table has id, brand')
})
