import fs, { mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs'
import { afterEach, describe, expect, it, vi } from 'vitest'
import { createPoints, createRange, createSourceFixture } from '../../support/source-fixture.js'

afterEach(() => vi.restoreAllMocks())

/** Returns a source with the ids 0 to 9 in `2024/a.parquet`, and a directory outside it with the ids 10 to 19. */
async function createSource() {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('2024/a.parquet', createPoints(0))
  await fixture.writeParquet('../disk/data/b.parquet', createPoints(10))
  return {
    ...fixture,
    disk: `${fixture.root}/disk`,
    link: (name, target) => symlinkSync(target, fixture.createPath(name)),
  }
}

/** File modes do not apply to the superuser, so the error is injected. */
function denyListing(name) {
  const readdirSync = fs.readdirSync
  vi.spyOn(fs, 'readdirSync').mockImplementation((path, options) => {
    if (String(path).endsWith(`/${name}`)) throw Object.assign(new Error('permission denied'), { code: 'EACCES' })
    return readdirSync(path, options)
  })
}

describe('a file that links make reachable twice is ingested once', () => {
  it.each([
    ['latest', '2024', 'latest/a.parquet is the same file as'],
    ['0.parquet', '2024/a.parquet', '0.parquet is the same file as'],
    ['2024/self', '.', 'self is a link to its ancestor'],
    ['up', '..', 'up is a link to its ancestor'],
  ])('%s -> %s', async (name, target, warning) => {
    const fixture = await createSource()
    fixture.link(name, target)
    await fixture.migrate()
    expect((await fixture.listDataFiles()).map(({ location }) => location)).toEqual([
      `${fixture.source}/2024/a.parquet`,
    ])
    expect(fixture.messages.join()).toContain(warning)
  })

  it('with two links to one outside directory', async () => {
    const fixture = await createSource()
    fixture.link('2025', `${fixture.disk}/data`)
    fixture.link('latest', '2025')
    await fixture.migrate()
    expect(await fixture.readIds()).toEqual(createRange(0, 20))
  })

  it('with a source that is a link itself', async () => {
    const fixture = await createSource()
    fixture.link('latest', '2024')
    symlinkSync(fixture.source, `${fixture.root}/alias`)
    await fixture.migrate({ source: `${fixture.root}/alias` })
    expect(await fixture.readIds()).toEqual(createRange(0))
  })

  it('with a directory link that is named like a partition', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('year=2024/a.parquet', createPoints(0))
    symlinkSync('year=2024', fixture.createPath('year=latest'))
    expect((await fixture.migrate()).rows).toBe(10)
  })
})

describe('a link that duplicates no rows is followed', () => {
  it('if its target is hidden or outside the glob', async () => {
    const fixture = await createSource()
    await fixture.writeParquet('.versions/3/c.parquet', createPoints(20))
    fixture.link('linked', '.versions/3')
    fixture.link('latest', '2024')
    await fixture.migrate({ source: `${fixture.source}/l*/*.parquet` })
    expect(await fixture.readIds()).toEqual([...createRange(0), ...createRange(20)])
  })

  it('if it puts a file in a second partition', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('day=1/a.parquet', createPoints(0, 1))
    symlinkSync('../day=1/a.parquet', fixture.createPath('day=2/a.parquet'))
    await fixture.migrate()
    expect((await fixture.readRows('id')).map(({ day }) => String(day)).sort()).toEqual(['1', '2'])
  })
})

describe('an incomplete listing is rejected, and the table keeps its rows', () => {
  const createLatin1File = (fixture) =>
    fs.copyFileSync(`${fixture.disk}/data/b.parquet`, Buffer.from(`${fixture.source}/caf\xe9.parquet`, 'latin1'))
  it.each([
    [
      'an unmounted disk',
      (fixture) => renameSync(fixture.disk, `${fixture.disk}-unmounted`),
      /2025 is a link to .*ENOENT/,
    ],
    [
      'an empty mount point',
      (fixture) => rmSync(`${fixture.disk}/data/b.parquet`),
      /2025 is a link to the empty directory/,
    ],
    ['a dangling file link', (fixture) => fixture.link('c.parquet', 'missing'), /c\.parquet is a link to missing/],
    ['a link to itself', (fixture) => fixture.link('loop', 'loop'), /loop is a link to loop.*ELOOP/],
    ['an unreadable directory', () => denyListing('2024'), /2024 cannot be read \(EACCES\)/],
    ...(process.platform === 'linux' ? [['a Latin-1 name', createLatin1File, /caf\\xe9\.parquet .* not UTF-8/]] : []),
  ])('%s', async (_name, breakSource, expected) => {
    const fixture = await createSource()
    fixture.link('2025', `${fixture.disk}/data`)
    await fixture.migrate()
    breakSource(fixture)
    await expect(fixture.sync()).rejects.toMatchObject({
      code: 'SOURCE_UNREADABLE',
      message: expect.stringMatching(expected),
    })
    expect(await fixture.listDataFiles()).toHaveLength(2)
  })
})

it('ignores entries that cannot be listed if they are hidden or outside the glob', async () => {
  const fixture = await createSource()
  fixture.link('.#lock', 'missing')
  fixture.link('_temporary/part.parquet', 'missing')
  mkdirSync(fixture.createPath('lost+found'))
  denyListing('lost+found')
  expect((await fixture.migrate()).rows).toBe(10)
  fixture.link('notes', 'missing')
  expect((await fixture.migrate({ source: `${fixture.source}/20*/*.parquet`, table: 'geo.glob' })).rows).toBe(10)
})
