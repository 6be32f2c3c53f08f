import { expect, it } from 'vitest'

const encodeText = (content) => new TextEncoder().encode(content)
const decodeText = (data) => new TextDecoder().decode(data)

/** Defines the tests that every storage must pass. `createFixture` returns `{ storage, root }` with an empty `root`. */
export function defineStorageContract(createFixture) {
  it('reads back whole objects and ranges, also past the end', async () => {
    const { storage, root } = await createFixture()
    const location = `${root}/a b/k=1%2F+é.bin`
    const version = await storage.write(location, encodeText('0123456789'))
    expect(decodeText(await storage.read(location))).toBe('0123456789')
    expect(decodeText(await storage.read(location, { range: { start: 2, end: 5 }, version }))).toBe('234')
    expect(decodeText(await storage.read(location, { range: { start: 8, end: 50 } }))).toBe('89')
    expect(await storage.stat(location)).toMatchObject({ location, size: 10, version })
  })

  it('distinguishes a missing object from a changed one', async () => {
    const { storage, root } = await createFixture()
    expect(await storage.stat(`${root}/none`)).toBeUndefined()
    await expect(storage.read(`${root}/none`)).rejects.toMatchObject({
      code: 'FILE_NOT_FOUND',
      context: { file: `${root}/none` },
    })
    const version = await storage.write(`${root}/a`, encodeText('old'))
    await storage.write(`${root}/a`, encodeText('new'))
    await expect(storage.read(`${root}/a`, { version })).rejects.toMatchObject({
      code: 'FILE_CHANGED',
      context: { file: `${root}/a` },
    })
  })

  it('lets one of many conditional writers win', async () => {
    const { storage, root } = await createFixture()
    const writeConcurrently = async (round, condition) => {
      const writes = [0, 1, 2, 3].map((writerIndex) =>
        storage.write(`${root}/a`, encodeText(`${round}${writerIndex}`), condition),
      )
      const outcomes = await Promise.allSettled(writes)
      expect(outcomes.filter((outcome) => outcome.reason?.code === 'COMMIT_CONFLICT')).toHaveLength(3)
      const winner = outcomes.findIndex((outcome) => outcome.status === 'fulfilled')
      expect(decodeText(await storage.read(`${root}/a`))).toBe(`${round}${winner}`)
      return outcomes[winner].value
    }
    const version = await writeConcurrently('first', { ifAbsent: true })
    await writeConcurrently('second', { ifVersion: version })
    await expect(storage.write(`${root}/none`, encodeText('x'), { ifVersion: version })).rejects.toMatchObject({
      code: 'COMMIT_CONFLICT',
    })
  })

  it('shows a streamed object only once it is closed', async () => {
    const { storage, root } = await createFixture()
    const writer = await storage.create(`${root}/kept`)
    const reused = encodeText('ab')
    await writer.write(reused)
    await writer.write(reused.fill(99))
    expect(await storage.stat(`${root}/kept`)).toBeUndefined()
    await writer.close()
    expect(decodeText(await storage.read(`${root}/kept`))).toBe('abcc')

    const aborted = await storage.create(`${root}/dropped`)
    await aborted.write(reused)
    await aborted.abort()
    expect(await listLocations(storage, root)).toEqual([`${root}/kept`])
  })

  it('lists a directory recursively, without siblings that have its name as a prefix', async () => {
    const { storage, root } = await createFixture()
    for (const name of ['t/a', 't/x/y/b', 't2/c']) await storage.write(`${root}/${name}`, encodeText(name))
    expect(await listLocations(storage, `${root}/t`)).toEqual([`${root}/t/a`, `${root}/t/x/y/b`])
    expect(await listLocations(storage, `${root}/none`)).toEqual([])
    await storage.remove([`${root}/t/a`, `${root}/t/none`])
    expect(await listLocations(storage, `${root}/t`)).toEqual([`${root}/t/x/y/b`])
  })
}

async function listLocations(storage, directory) {
  const locations = []
  for await (const object of storage.list(directory)) locations.push(object.location)
  return locations.sort()
}
