import { splitTableName } from '../catalog/catalog.js'
import { ConflictError, CorruptError, NotFoundError, RejectedError } from '../common/errors.js'
import type { Context } from './context.js'

const VERSION = 1
const MAX_ATTEMPTS = 100

/** Returns the directory for the status, lease, checkpoints, plans and spill of the table `name`. */
export function getStateDirectory({ warehouse }: Pick<Context, 'warehouse'>, name: string): string {
  const { namespace, table } = splitTableName(name)
  return `${warehouse}/_geoberg/${namespace.join('.')}/${table}`
}

export interface State<T> {
  value: T
  /** For a conditional write. */
  version: string
}

/** Reads the JSON document that `updateState` stored at a location. */
export async function readState<T>(
  { storage }: Pick<Context, 'storage'>,
  location: string,
): Promise<State<T> | undefined> {
  for (let attempt = 1; ; attempt++) {
    const version = (await storage.stat(location))?.version
    if (version === undefined) return undefined
    try {
      return { value: parseState(await storage.read(location, { version }), location), version }
    } catch (error) {
      const wasReplaced = error instanceof ConflictError || error instanceof NotFoundError
      if (!wasReplaced || attempt === MAX_ATTEMPTS) throw error
    }
  }
}

/** Returns the value that `readState` would, with one request and without its version. */
export async function readStateValue<T>(
  { storage }: Pick<Context, 'storage'>,
  location: string,
): Promise<T | undefined> {
  try {
    return parseState(await storage.read(location), location)
  } catch (error) {
    if (error instanceof NotFoundError && error.code === 'FILE_NOT_FOUND') return undefined
    throw error
  }
}

/** Writes `value` unconditionally, for a document that has only one writer. */
export async function overwriteState(
  { storage }: Pick<Context, 'storage'>,
  location: string,
  value: unknown,
): Promise<void> {
  await storage.write(location, serializeState(value))
}

function serializeState(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify({ version: VERSION, value }))
}

function parseState<T>(bytes: Uint8Array, location: string): T {
  let stored: { version: unknown; value: T }
  try {
    stored = { ...JSON.parse(new TextDecoder().decode(bytes)) }
  } catch {
    throw new CorruptError('CORRUPT_STATE', `The state file ${location} is not JSON.`, {
      file: location,
      fix: 'Remove it; no table needs it.',
    })
  }
  if (stored.version === VERSION) return stored.value
  throw new RejectedError('UNSUPPORTED_VERSION', `${location} has version ${stored.version}, expected ${VERSION}.`, {
    file: location,
    fix: 'Upgrade geoberg.',
  })
}

/** Writes `value`. Throws `ConflictError` unless the document is still at `previous`, or still absent. */
async function writeState<T>(
  { storage }: Pick<Context, 'storage'>,
  location: string,
  value: T,
  previous: State<unknown> | undefined,
): Promise<State<T>> {
  const bytes = serializeState(value)
  return {
    value,
    version: await storage.write(location, bytes, previous ? { ifVersion: previous.version } : { ifAbsent: true }),
  }
}

/**
 * Stores the result of `change`, retrying after a conflict. Writes nothing if that is undefined or equal to the stored
 * value. Returns the value that is then stored.
 */
export async function updateState<T>(
  context: Pick<Context, 'storage'>,
  location: string,
  change: (value: T | undefined) => T | undefined,
): Promise<T | undefined> {
  for (let attempt = 1; ; attempt++) {
    const previous = await readState<T>(context, location)
    const previousJson = JSON.stringify(previous?.value)
    const value = change(previous?.value)
    if (value === undefined || JSON.stringify(value) === previousJson) return previous?.value
    try {
      return (await writeState(context, location, value, previous)).value
    } catch (error) {
      if (!(error instanceof ConflictError) || attempt === MAX_ATTEMPTS) throw error
    }
  }
}
