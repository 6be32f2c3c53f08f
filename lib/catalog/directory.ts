import { randomUUID } from 'node:crypto'
import { NotFoundError } from '../common/errors.js'
import { linkToBaseMetadata, type TableMetadata } from '../iceberg/metadata.js'
import { readMetadata, serializeMetadata } from '../iceberg/metadata-file.js'
import type { Storage, StoredObject } from '../storage/storage.js'
import {
  type Catalog,
  createCommitConflictError,
  createUnknownOutcomeError,
  isSameVersion,
  parseTableName,
  type Table,
} from './catalog.js'
import { assertNotMoved } from './moved.js'

const VERSION_FILE = /\/v(\d+)(?:\.gz)?\.metadata\.json$/

/** Returns the N of `vN.metadata.json`. */
function parseMetadataVersion(location: string): number | undefined {
  const match = VERSION_FILE.exec(location)
  return match ? Number(match[1]) : undefined
}

/**
 * Tables as `<warehouse>/<db>/<table>/metadata/vN.metadata.json`, the layout of Iceberg's Hadoop catalog.
 * Creating version N + 1 is the commit. `version-hint.text` only says where to start looking.
 */
export class DirectoryCatalog implements Catalog {
  constructor(
    private readonly storage: Storage,
    private readonly warehouse: string,
  ) {}

  getTableLocation(name: string): string {
    const { database, table } = parseTableName(name)
    return `${this.warehouse}/${database}/${table}`
  }

  getEntryId(name: string): string {
    return this.getTableLocation(name)
  }

  async load(name: string, previous?: Table): Promise<Table | undefined> {
    const latest = await this.findLatestVersion(name, await this.readHint(name))
    if (!latest) return undefined
    const version = { metadataLocation: latest.location, token: latest.version }
    const metadata = isSameVersion(previous, version)
      ? previous.metadata
      : await readMetadata(this.storage, latest.location)
    const table = { name, metadata, ...version }
    await assertNotMoved(this.storage, table)
    return table
  }

  async commit(name: string, base: Table | undefined, metadata: TableMetadata): Promise<Table> {
    // Old versions get removed, so a free N + 1 proves nothing unless N is still there.
    const isBaseCurrent = base
      ? (await this.storage.stat(base.metadataLocation))?.version === base.token
      : !(await this.findLatestVersion(name, await this.readHint(name)))
    const version = (base ? (parseMetadataVersion(base.metadataLocation) as number) : 0) + 1
    if (!isBaseCurrent || (await this.storage.stat(this.getVersionLocation(name, version, '.gz'))))
      throw createCommitConflictError(name)
    const metadataLocation = this.getVersionLocation(name, version)
    const token = await this.createVersionFile(name, metadataLocation, serializeMetadata(metadata))
    // The commit has succeeded, so this failure must not be reported. `finishCommit` repairs the hint later.
    await this.writeHint(name, version).catch(() => {})
    return { name, metadata, metadataLocation, token }
  }

  async register(name: string, metadataLocation: string): Promise<Table> {
    const metadata = await readMetadata(this.storage, metadataLocation)
    return this.commit(name, undefined, linkToBaseMetadata(metadata, metadata, metadataLocation))
  }

  /** The `vN` files are the entry, so the current one is kept under a name that `load` ignores. */
  async drop({ name, metadata, metadataLocation, token }: Table): Promise<string> {
    const latest = await this.findLatestVersion(name, await this.readHint(name))
    if (latest?.location !== metadataLocation || latest.version !== token) throw createCommitConflictError(name)
    const directory = `${this.getTableLocation(name)}/metadata`
    const keptLocation = `${directory}/dropped-${randomUUID()}.metadata.json`
    await this.storage.write(keptLocation, serializeMetadata(metadata))
    const currentVersion = parseMetadataVersion(metadataLocation) as number
    const olderLocations: string[] = []
    for await (const { location } of this.storage.list(directory))
      if ((parseMetadataVersion(location) ?? currentVersion) < currentVersion) olderLocations.push(location)
    // The current version is removed last, so that a crash cannot make an older one current.
    await this.storage.remove([this.getHintLocation(name), ...olderLocations])
    await this.storage.remove([metadataLocation])
    if (await this.statVersion(name, currentVersion + 1)) throw createCommitConflictError(name)
    return keptLocation
  }

  async list(): Promise<string[]> {
    const names = new Set<string>()
    for await (const { location } of this.storage.list(this.warehouse)) {
      const parts = location.slice(this.warehouse.length + 1).split('/')
      const isVersion = parts.length === 4 && parts[2] === 'metadata' && VERSION_FILE.test(location)
      if (isVersion) names.add(`${parts[0]}.${parts[1]}`)
    }
    return [...names].sort()
  }

  /** Updates a stale version hint, which would hide a commit from DuckDB. */
  async finishCommit({ name, metadataLocation }: Table): Promise<void> {
    const version = parseMetadataVersion(metadataLocation) as number
    if (((await this.readHint(name)) ?? 0) < version) await this.writeHint(name, version)
  }

  private async createVersionFile(name: string, location: string, bytes: Uint8Array): Promise<string> {
    try {
      return await this.storage.write(location, bytes, { ifAbsent: true })
    } catch (error) {
      // The conflict may be with an earlier attempt of this request, whose response was lost.
      const found = await this.compareStoredFile(location, bytes).catch(() => undefined)
      if (found?.hasSameBytes) return found.version
      // An empty file is a truncated old version, which may have been this commit.
      if (found?.size) throw createCommitConflictError(name)
      throw createUnknownOutcomeError(name, error)
    }
  }

  private async compareStoredFile(
    location: string,
    expectedBytes: Uint8Array,
  ): Promise<{ version: string; size: number; hasSameBytes: boolean } | undefined> {
    const stored = await this.storage.stat(location)
    return (
      stored && {
        version: stored.version,
        size: stored.size,
        hasSameBytes: Buffer.compare(await this.storage.read(location), expectedBytes) === 0,
      }
    )
  }

  private getVersionLocation(name: string, version: number, codec = ''): string {
    return `${this.getTableLocation(name)}/metadata/v${version}${codec}.metadata.json`
  }

  private getHintLocation(name: string): string {
    return `${this.getTableLocation(name)}/metadata/version-hint.text`
  }

  private async statVersion(name: string, version: number): Promise<StoredObject | undefined> {
    const [plain, gzipped] = await Promise.all(
      ['', '.gz'].map((codec) => this.storage.stat(this.getVersionLocation(name, version, codec))),
    )
    return plain ?? gzipped
  }

  private async findLatestVersion(name: string, hint: number | undefined): Promise<StoredObject | undefined> {
    let latest = (hint && (await this.statVersion(name, hint))) || (await this.findHighestListedVersion(name))
    while (latest) {
      const next = await this.statVersion(name, (parseMetadataVersion(latest.location) as number) + 1)
      if (!next) break
      latest = next
    }
    return latest
  }

  private async findHighestListedVersion(name: string): Promise<StoredObject | undefined> {
    let highest = 0
    for await (const { location } of this.storage.list(`${this.getTableLocation(name)}/metadata`)) {
      highest = Math.max(highest, parseMetadataVersion(location) ?? 0)
    }
    return highest > 0 ? this.statVersion(name, highest) : undefined
  }

  private async readHint(name: string): Promise<number | undefined> {
    try {
      return Number(new TextDecoder().decode(await this.storage.read(this.getHintLocation(name)))) || undefined
    } catch (error) {
      if (error instanceof NotFoundError) return undefined
      throw error
    }
  }

  /** Writes the hint until no later version exists, since a slower writer may overwrite a newer hint. */
  private async writeHint(name: string, firstVersion: number): Promise<void> {
    let version = firstVersion
    do await this.storage.write(this.getHintLocation(name), Buffer.from(String(version)))
    while (await this.statVersion(name, ++version))
  }
}
