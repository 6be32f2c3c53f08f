import { execFileSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { buildLake } from '../../examples/lake.js'
import { formatSize } from '../../lib/common/units.js'
import { connect, query } from '../../lib/index.js'
import { runGeoberg } from '../support/cli.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { createTempDirectory } from '../support/temp-directory.js'
import {
  containsBox,
  DESKTOP,
  dragElement,
  isWindowVisible,
  launchBrowser,
  openPage,
  PHONE,
  pressButton,
  readFigures,
  readWindow,
  typeWindow,
} from './report-page.js'

const directory = createTempDirectory()
let browser
let placesReport

function runCommand(...args) {
  const { status, stdout, stderr } = runGeoberg([...args, '--json'], { cwd: directory })
  expect(status, stderr).toBe(0)
  return JSON.parse(stdout)
}

/** Writes the rows of `select` to `<name>/<partition>/a.parquet`, and migrates `<name>` to `lake.<name>`. */
async function createTable(name, select, { partition = '.', flags = [] } = {}) {
  mkdirSync(join(directory, name, partition), { recursive: true })
  await duckdb(`COPY (${select}) TO ${quoteSqlString(join(directory, name, partition, 'a.parquet'))}`)
  runCommand('migrate', name, `lake.${name}`, ...flags)
}

const openPlaces = (device = DESKTOP) => openPage(browser, placesReport.location, device)
const readClipboard = (page) => page.evaluate(() => navigator.clipboard.readText())

/** Returns what DuckDB finds in the footers of the clustered files. */
async function countIntersectingRowGroups([west, south, east, north]) {
  const selectBound = (name, end) =>
    `any_value(stats_${end}_value) FILTER (path_in_schema = 'location_${name}')::DOUBLE`
  const [counts] = await duckdb(`
    SELECT count(*)::INT AS rowGroupsRead FROM (
      SELECT 1 FROM parquet_metadata(${quoteSqlString(join(directory, 'warehouse/lake/places/data/**/*.parquet'))})
      GROUP BY file_name, row_group_id
      HAVING ${selectBound('xmin', 'min')} <= ${east} AND ${selectBound('xmax', 'max')} >= ${west}
         AND ${selectBound('ymin', 'min')} <= ${north} AND ${selectBound('ymax', 'max')} >= ${south})`)
  return counts
}

/** Returns the statistics of a query of every column, in a context that has cached nothing. */
async function runQuery(bbox) {
  const result = await query(await connect({ warehouse: join(directory, 'warehouse') }), { table: 'lake.places', bbox })
  for await (const _batch of result.readBatches());
  return result.stats
}

beforeAll(async () => {
  browser = await launchBrowser()
  const [places] = buildLake(join(directory, 'lake'))
  runCommand('migrate', places.directory, 'lake.places', '--cluster', '--row-group-rows', '1024')
  placesReport = runCommand('report', 'lake.places')
})

afterAll(() => browser?.close())

test('works offline, and shows the evidence, the advice and both layouts', async () => {
  const page = await openPlaces()
  const evidence = runCommand('inspect', 'lake.places').columns.find(({ geometry }) => geometry).geometry.evidence
  expect(await page.locator('td').allTextContents()).toEqual(
    expect.arrayContaining(['location', 'wkb', 'Point', evidence]),
  )
  expect(await page.textContent('.recommendation')).toContain('is clustered')
  expect(await page.locator('#command, .filter').count()).toBe(0)
  expect(await page.locator('.layouts h2').allTextContents()).toEqual(['Before clustering', 'After clustering'])
  const countPaintedPixels = (canvases) =>
    canvases.flatMap(
      (c) =>
        c
          .getContext('2d')
          .getImageData(0, 0, c.width, c.height)
          .data.filter((v, i) => v && i % 4 === 3).length,
    )
  for (const pane of ['tile', 'overlay', 'land']) {
    for (const panel of [0, 1]) {
      const counts = await page.locator(`#layout-${panel} .leaflet-${pane}-pane canvas`).evaluateAll(countPaintedPixels)
      expect(Math.max(...counts), pane).toBeGreaterThan(1000)
    }
  }
})

test('the headline has the window and the figures that the page opens with', async () => {
  const page = await openPlaces()
  const [before, after] = await page.locator('.bytes').allTextContents()
  const headline = await page.textContent('.recommendation')
  const { queryBytes } = placesReport.advice
  expect(headline).toContain(`${formatSize(queryBytes.after)} instead of ${formatSize(queryBytes.before)}`)
  expect(before).toBe(formatSize(placesReport.advice.before.bytes))
  expect(headline).toContain(await page.inputValue('#bbox'))
  expect(after).toBe(formatSize(placesReport.advice.after.bytes))
})

test('wherever the window is put, the figures are those of the files and of a real query', async () => {
  const page = await openPlaces()
  const moves = [
    async () => {},
    () => dragElement(page, '#layout-0 .window-grip', 30, 12),
    () => dragElement(page, '#layout-1 .window-corner', 60, 40),
    () => page.locator('#layout-1 .window-grip').press('ArrowLeft'),
    () => page.locator('#layout-0 .map').click({ position: { x: 80, y: 70 } }),
    () => typeWindow(page, '-9.25,38.68,-9.05,38.8'),
  ]
  const seen = new Set()
  for (const move of moves) {
    await move()
    const window = await readWindow(page)
    seen.add(window.join())
    const [figures, stats] = [await readFigures(page, 1), await runQuery(window)]
    expect(figures).toMatchObject({ filesRead: stats.filesRead, ...(await countIntersectingRowGroups(window)) })
    expect(figures.bytesRead).toBeGreaterThanOrEqual(stats.bytesRead)
    expect(await readFigures(page, 0)).toMatchObject({ filesRead: 8, rowGroupsRead: 133 })
  }
  expect(seen.size).toBe(moves.length)
  for (const window of [
    [-9.25, 38.68, -9.05, 38.8],
    [-180, -90, 180, 90],
  ]) {
    await typeWindow(page, window.join())
    expect((await readFigures(page, 1)).bytesRead / (await runQuery(window)).bytesRead).toBeCloseTo(1.025, 1)
  }
})

describe.each([
  ['by mouse', DESKTOP],
  ['by touch at 390 px', PHONE],
])('%s', (_name, device) => {
  test('dragging the initial window moves it, and its handle resizes it and stops at the opposite corner', async () => {
    const page = await openPlaces(device)
    const initial = await readWindow(page)
    await dragElement(page, '#layout-0 .window-grip', -40, 20)
    const moved = await readWindow(page)
    expect(moved[0]).toBeLessThan(initial[0] - 10)
    expect(moved[1]).toBeLessThan(initial[1] - 5)
    expect(moved[2] - moved[0]).toBeCloseTo(initial[2] - initial[0], 1)

    await dragElement(page, '#layout-0 .window-corner', 30, 20)
    const grown = await readWindow(page)
    expect([grown[0], grown[3]]).toEqual([moved[0], moved[3]])
    expect(grown[2] - moved[2]).toBeCloseTo((30 / 40) * (initial[0] - moved[0]), 0)

    await dragElement(page, '#layout-0 .window-corner', -90, -70)
    const [west, south, east, north] = await readWindow(page)
    expect([west, north]).toEqual([moved[0], moved[3]])
    for (const side of [east - west, north - south]) {
      expect(side).toBeGreaterThan(0)
      expect(side).toBeLessThan(1.5)
    }
  })

  test('the window stays in the world', async () => {
    const page = await openPlaces(device)
    for (const _level of [1, 2]) await pressButton(page, '#layout-0 .zoom-out')
    await typeWindow(page, '150,60,170,80')
    await dragElement(page, '#layout-0 .window-grip', 40, -40)
    expect(await readWindow(page)).toEqual([160, 70, 180, 90])
    await dragElement(page, '#layout-0 .window-corner', 40, 140)
    expect(await readWindow(page)).toEqual([160, -90, 180, 90])
  })

  test('the zoom buttons keep the window on both maps, and Reset restores the window and the view', async () => {
    const page = await openPlaces(device)
    const readOutlines = () =>
      page.locator('.window-grip').evaluateAll((grips) => grips.map((grip) => grip.getBoundingClientRect().width - 28))
    const [initialWindow, initialWidths] = [await readWindow(page), await readOutlines()]
    await typeWindow(page, '140,-38,146,-32')
    const [width] = await readOutlines()
    await pressButton(page, '#layout-0 .zoom-in')
    expect(Math.min(...(await readOutlines()))).toBeGreaterThan(1.7 * width)
    for (let level = 0; level < 6; level++) {
      await pressButton(page, '#layout-0 .zoom-in')
      expect(await isWindowVisible(page)).toBe(true)
    }
    await typeWindow(page, '-80,-20,-40,10')
    expect(await isWindowVisible(page)).toBe(true)

    await pressButton(page, '#reset')
    expect(await readWindow(page)).toEqual(initialWindow)
    expect(await readOutlines()).toEqual(initialWidths.map((initialWidth) => expect.closeTo(initialWidth, 1)))
    expect(await isWindowVisible(page)).toBe(true)
  })

  test('a bbox can be typed and copied, and an invalid one leaves the figures as they are', async () => {
    const page = await openPlaces(device)
    await typeWindow(page, '[2.2241, 48.8156, 2.4699, 48.9022]')
    await pressButton(page, '[data-copy="#bbox"]')
    await expect.poll(() => readClipboard(page)).toBe('2.2241,48.8156,2.4699,48.9022')
    const figures = await readFigures(page, 1)
    for (const [text, error] of [
      ['1,2,3', 'four numbers'],
      ['<b>,2,3,4', 'four numbers'],
      ['0,5,1,4', 'South (5)'],
      ['0,0,10,91', '-180,-90,180,90'],
    ]) {
      await typeWindow(page, text)
      expect(await page.textContent('#bbox-error')).toContain(error)
      expect(await readFigures(page, 1)).toEqual(figures)
    }
  })
})

test('at 390 px, the figures are always on screen, and no label or cell overlaps or is cut off', async () => {
  const page = await openPlaces(PHONE)
  await typeWindow(page, '-180,-90,180,90')
  const readBoxes = (selector) =>
    page.locator(selector).evaluateAll((elements) =>
      elements.map((element) => {
        const range = document.createRange()
        range.selectNodeContents(element)
        return range.getBoundingClientRect().toJSON()
      }),
    )
  const screen = { x: 0, y: 0, ...PHONE.viewport }
  for (const scrollTop of [0, 10_000]) {
    await page.evaluate((top) => scrollTo(0, top), scrollTop)
    const figures = await readBoxes('dt, dd')
    expect(figures.map((box) => containsBox(screen, box))).toEqual(Array(12).fill(true))
  }
  for (const selector of ['#layout-0 dt', '#layout-1 dd']) {
    const [first, second, third] = await readBoxes(selector)
    expect(Math.min(second.left - first.right, third.left - second.right)).toBeGreaterThanOrEqual(8)
  }
  const card = await page.locator('.card:has(table)').boundingBox()
  expect((await readBoxes('td')).map((box) => containsBox(card, box))).toEqual(Array(6).fill(true))
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390)
})

test('a shape and a window across the antimeridian are drawn there', async () => {
  const buildSquare = (west, east) => `((${west} -20, ${east} -20, ${east} -10, ${west} -10, ${west} -20))`
  const split = `MULTIPOLYGON (${buildSquare(172, 180)}, ${buildSquare(-180, -178)})`
  await createTable('pacific', `SELECT unnest(['${split}', 'LINESTRING (179 10, -171 20)']) AS shape`)
  const page = await openPage(browser, runCommand('report', 'lake.pacific').location)
  /** Returns the number of painted pixels of the sample under the window. */
  const countSamplePixels = () =>
    page.locator('#layout-0').evaluate((panel) => {
      const { x, y, width, height } = panel.querySelector('.window-grip').getBoundingClientRect()
      return [...panel.querySelectorAll('.leaflet-tile-pane canvas')].reduce((count, tile) => {
        const box = tile.getBoundingClientRect()
        const area = [x - box.x, y - box.y, width, height].map((length) => (length * tile.width) / box.width)
        return (
          count +
          tile
            .getContext('2d')
            .getImageData(...area)
            .data.filter(Boolean).length
        )
      }, 0)
    })
  for (const [window, hasShape] of [
    ['176,-16,178,-14', true],
    ['-177,14,-175,16', true],
    ['-90,-40,90,40', false],
  ]) {
    await typeWindow(page, window)
    expect((await countSamplePixels()) > 0, window).toBe(hasShape)
  }

  const places = await openPlaces()
  await typeWindow(places, '170,-50,-170,-10')
  const { filesRead, rowGroupsRead } = await runQuery([170, -50, -170, -10])
  expect(await readFigures(places, 1)).toMatchObject({ filesRead, rowGroupsRead })
  const outline = await places.getAttribute('#layout-1 path.window', 'd')
  expect(outline.match(/M/g)).toHaveLength(2)
})

test('shows the filter and a command that runs, keeps markup as text, and maps metres without a coastline', async () => {
  const name = "</script><b id=injected>&amp;'$(x)"
  const value = '<i id=injected>$(exit 1)`x`'
  const select = `SELECT md5(i::VARCHAR) AS id,
    format('POINT ({} {})', 500000 + i * 37 % 9000, 4000000 + i * 91 % 7000) AS "${name}" FROM range(20000) t(i)`
  await createTable('metres', select, { partition: `site=${encodeURIComponent(value)}` })
  const filter = `site = '${value}'`
  const flags = ['--where', filter, '--geometry', name, '--warehouse', 'warehouse']
  const page = await openPage(browser, runCommand('report', 'lake.metres', ...flags).location, PHONE)
  expect(await page.textContent('td code')).toBe(name)
  expect(await page.textContent('.filter code')).toBe(filter)
  expect(await page.locator('#injected, .leaflet-land-pane').count()).toBe(0)
  expect(await page.textContent('.recommendation')).toMatch(
    /worth running.*--row-group-rows 1024.*--target-file-size 128MiB/s,
  )
  expect((await readWindow(page))[1]).toBeGreaterThan(3_990_000)
  expect(await isWindowVisible(page)).toBe(true)
  expect((await readFigures(page, 1)).rowGroupsRead).toBeGreaterThan(0)
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390)

  await pressButton(page, '[data-copy="#command"]')
  await expect.poll(() => readClipboard(page)).toMatch(/^geoberg cluster/)
  const script = `geoberg() { printf '%s\\n' "$@"; }; ${await readClipboard(page)}`
  const args = execFileSync('sh', ['-c', script], { encoding: 'utf8' }).trimEnd().split('\n')
  expect(args).toEqual(['cluster', 'lake.metres', '--geometry', name, '--where', filter, '--warehouse', 'warehouse'])
  runCommand(...args)
  expect(runCommand('report', 'lake.metres', '--dry-run').advice.action).toBe('clustered')
})
