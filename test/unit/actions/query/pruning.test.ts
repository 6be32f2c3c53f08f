import fc from 'fast-check'
import { expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { cluster, insert, query } from '../../../../lib/index.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { collectItems, createTable } from '../../../support/tables.js'

const table = 'db.t'

// A coarse grid, so that shapes often touch windows and each other's bounding boxes exactly. Tenths are not floats.
const position = fc
  .tuple(fc.integer({ min: -40, max: 40 }), fc.integer({ min: -20, max: 20 }))
  .map(([x, y]) => [x * 4.5, y / 10])
const offset = fc.tuple(fc.integer({ min: -2, max: 2 }), fc.integer({ min: -2, max: 2 }))
const movePosition = ([x, y], [dx, dy]) => [Math.max(-180, Math.min(180, x + dx * 4.5)), y + dy / 10]
const point = position.map((coordinates) => ({ type: 'Point', coordinates }))
const line = fc
  .tuple(position, offset)
  .map(([from, delta]) => ({ type: 'LineString', coordinates: [from, movePosition(from, delta)] }))
const triangle = fc.tuple(position, offset, offset).map(([first, a, b]) => ({
  type: 'Polygon',
  coordinates: [[first, movePosition(first, a), movePosition(first, b), first]],
}))
const multiPoint = fc.array(position, { maxLength: 2 }).map((coordinates) => ({ type: 'MultiPoint', coordinates }))
const geometry = fc.option(fc.oneof(point, point, line, triangle, multiPoint), { freq: 12 })

const bbox = fc
  .tuple(position, position, fc.boolean())
  .map(([[w, s], [e, n], small]) =>
    small ? [w, s, Math.min(180, w + 4.5), s + 0.1] : [w, Math.min(s, n), e, Math.max(s, n)],
  )
const window = fc.oneof(fc.record({ bbox }), fc.record({ intersects: fc.oneof(triangle, line, multiPoint) }))
const request = fc
  .tuple(window, fc.constantFrom(undefined, 'part = 1', 'part >= 1'))
  .map(([windowOptions, where]) => ({ ...windowOptions, where }))

const readSortedIds = async (result) => (await collectItems(result.rows())).map(({ id }) => id).sort((a, b) => a - b)

test('a pruned query equals an unpruned one, in a table that is partly clustered', async () => {
  let skippedCount = 0
  let matchCount = 0
  const property = fc.asyncProperty(
    fc.array(geometry, { minLength: 60, maxLength: 150 }),
    fc.constantFrom('wkb', 'ewkb', 'wkt', 'geojson'),
    fc.constantFrom('planar', 'planar', 'spherical'),
    fc.constantFrom('identity', 'bucket[2]', 'truncate[2]'),
    fc.boolean(),
    // On S3, several files and row groups are read at once.
    fc.constantFrom('/warehouse', 's3://bucket/warehouse'),
    fc.array(request, { minLength: 8, maxLength: 8 }),
    async (geometries, encoding, edges, transform, havasuBounds, warehouse, requests) => {
      const context = await connect({ warehouse, storage: new MemoryStorage() })
      await createTable(context, table, `id:int,part:int,g:${encoding.endsWith('wkb') ? 'binary' : 'string'}`, {
        geometry: { g: { encoding, edges } },
        partitionBy: { part: transform },
      })
      const rows = geometries.map((g, id) => ({ id, part: id % 3, g }))
      await insert(context, { table, rows: rows.slice(0, -15) })
      await cluster(context, { table, rowGroupRows: 4, havasuBounds, bboxColumns: true })
      await insert(context, { table, rows: rows.slice(-15) })

      for (const options of requests) {
        const expected = await readSortedIds(await query(context, { table, ...options, prune: false }))
        const pruned = await query(context, { table, ...options })
        expect(await readSortedIds(pruned)).toEqual(expected)
        expect(await pruned.count()).toBe(expected.length)
        const limited = await readSortedIds(await query(context, { table, ...options, limit: 3 }))
        expect(limited.filter((id) => expected.includes(id))).toHaveLength(Math.min(3, expected.length))
        skippedCount += pruned.stats.rowGroupsSkipped
        matchCount += expected.length
      }
    },
  )
  await fc.assert(property, { seed: 3, numRuns: 25 })
  expect(skippedCount).toBeGreaterThan(1000)
  expect(matchCount).toBeGreaterThan(300)
})

const GRID_SIZE = 200

/** Creates a table with a point at each integer coordinate of a square, in one row group of many pages. */
async function createGridTable() {
  const storage = new MemoryStorage()
  const context = await connect({ storage })
  await createTable(context, table, 'id:int,name:string,tags:array<string>,g:binary', { geometry: { g: 'wkb' } })
  const rows = Array.from({ length: GRID_SIZE * GRID_SIZE }, (_, id) => ({
    id,
    name: (Math.sin(id) * 1e15).toString(36),
    tags: [String(id), 'x'].slice(0, id % 3),
    g: { type: 'Point', coordinates: [id % GRID_SIZE, Math.floor(id / GRID_SIZE)] },
  }))
  await insert(context, { table, rows })
  await cluster(context, { table, rowGroupRows: rows.length, bboxColumns: true })
  return { context, rows }
}
const gridTable = createGridTable()

test('pages give exactly the rows of a window, each with its own values', async () => {
  const { context, rows } = await gridTable
  const interval = fc.tuple(fc.integer({ min: 0, max: GRID_SIZE }), fc.oneof(fc.nat(3), fc.nat(120)))
  const property = fc.asyncProperty(interval, interval, async ([west, width], [south, height]) => {
    const result = await query(context, { table, bbox: [west, south, west + width, south + height] })
    const isInside = ({
      g: {
        coordinates: [x, y],
      },
    }) => x >= west && x <= west + width && y >= south && y <= south + height
    const expected = rows.filter(isInside)
    const actual = (await collectItems(result.rows())).sort((a, b) => a.id - b.id)
    expect(JSON.stringify(actual)).toBe(JSON.stringify(expected))
    expect(await result.count()).toBe(expected.length)
  })
  await fc.assert(property, { seed: 4, numRuns: 30 })
})

test('a query reads only the pages and columns that it needs', async () => {
  const { context } = await gridTable
  const measureBytesRead = async (options) => {
    const result = await query(context, { table, ...options })
    await collectItems(result.readBatches())
    return result.stats.bytesRead
  }
  const all = await measureBytesRead({})
  const window = await measureBytesRead({ bbox: [50, 50, 51, 51] })
  const narrow = await measureBytesRead({ bbox: [50, 50, 51, 51], columns: ['id'] })
  const between = await measureBytesRead({ bbox: [50.2, 50.2, 50.4, 50.4] })

  expect(window).toBeLessThan(all / 4)
  expect(narrow).toBeLessThan(window / 2)
  expect(between).toBeLessThan(narrow)
})

test('a count takes rows from statistics where they lie wholly inside the window', async () => {
  const { context } = await gridTable
  await (await query(context, { table, bbox: [0, 0, 1, 1] })).count()

  const covered = await query(context, { table, bbox: [-1, -1, GRID_SIZE, GRID_SIZE] })
  const everything = await query(context, { table })

  expect([await covered.count(), await everything.count()]).toEqual([GRID_SIZE * GRID_SIZE, GRID_SIZE * GRID_SIZE])
  expect([covered.stats.bytesRead, everything.stats.filesRead]).toEqual([0, 0])
})
