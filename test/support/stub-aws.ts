import { Readable } from 'node:stream'

/**
 * Returns settings for a real SDK client whose requests go to `respond` and not to a socket, so that signing, parsing, paging
 * and retries all run. `respond` returns `{ status, headers, body }`, or throws to lose the connection.
 */
export function stubClient(respond) {
  const requests = []
  const requestHandler = {
    async handle(request) {
      const operation = request.headers['x-amz-target']?.split('.')[1]
      const input = operation && JSON.parse(new TextDecoder().decode(request.body))
      requests.push({ ...request, operation, input })
      const { status = 200, headers = {}, body = '' } = (await respond(requests.at(-1))) ?? {}
      const stream =
        body instanceof Readable ? body : Readable.from([Buffer.from(operation ? JSON.stringify(body || {}) : body)])
      return { response: { statusCode: status, headers, body: stream } }
    },
  }
  return { requests, settings: { endpoint: 'http://stub.invalid', forcePathStyle: true, requestHandler } }
}

export const createConnectionError = () => Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' })

const failure = (type, status = 400) => ({ status, body: { __type: type, message: type } })

const TABLE_INPUT_KEYS = [
  ...['Name', 'Description', 'Owner', 'LastAccessTime', 'LastAnalyzedTime', 'Retention', 'StorageDescriptor'],
  ...['PartitionKeys', 'ViewOriginalText', 'ViewExpandedText', 'TableType', 'Parameters', 'TargetTable'],
]

/** Returns a Glue stub that is strict where the emulator is lenient: it pages by two, and UpdateTable replaces the whole definition. */
export function createStrictGlue() {
  const databases = new Set()
  const tables = new Map()
  const partitions = new Map()
  const buildPage = (key, items, { NextToken = 0 }) => {
    const next = Number(NextToken) + 2
    return { body: { [key]: items.slice(next - 2, next), NextToken: next < items.length ? String(next) : undefined } }
  }
  const storeTable = ({ DatabaseName, TableInput }, version) => {
    if (Object.keys(TableInput).some((key) => !TABLE_INPUT_KEYS.includes(key))) return failure('InvalidInputException')
    tables.set(`${DatabaseName}.${TableInput.Name}`, {
      ...TableInput,
      DatabaseName,
      CreatedBy: 'someone',
      VersionId: String(version),
    })
  }
  const operations = {
    GetDatabases: (input) =>
      buildPage(
        'DatabaseList',
        Array.from(databases, (Name) => ({ Name })),
        input,
      ),
    CreateDatabase: ({ DatabaseInput }) => void databases.add(DatabaseInput.Name),
    GetTables: (input) =>
      buildPage(
        'TableList',
        [...tables.values()].filter((table) => table.DatabaseName === input.DatabaseName),
        input,
      ),
    GetPartitions: (input) =>
      buildPage('Partitions', partitions.get(`${input.DatabaseName}.${input.TableName}`) ?? [], input),
    GetTable({ DatabaseName, Name }) {
      const Table = tables.get(`${DatabaseName}.${Name}`)
      return Table ? { body: { Table } } : failure('EntityNotFoundException')
    },
    CreateTable(input) {
      if (!databases.has(input.DatabaseName)) return failure('EntityNotFoundException')
      return tables.has(`${input.DatabaseName}.${input.TableInput.Name}`)
        ? failure('AlreadyExistsException')
        : storeTable(input, 0)
    },
    DeleteTable: ({ DatabaseName, Name }) =>
      tables.delete(`${DatabaseName}.${Name}`) ? undefined : failure('EntityNotFoundException'),
    GetDatabase: ({ Name }) =>
      databases.has(Name) ? { body: { Database: { Name } } } : failure('EntityNotFoundException'),
    UpdateTable(input) {
      const { VersionId } = tables.get(`${input.DatabaseName}.${input.TableInput.Name}`)
      const isStale = input.VersionId !== undefined && input.VersionId !== VersionId
      return isStale ? failure('ConcurrentModificationException') : storeTable(input, Number(VersionId) + 1)
    },
  }
  const glue = { databases, tables, partitions, operations, failure }
  return { ...glue, ...stubClient(({ operation, input }) => operations[operation](input)) }
}
