// The emulator accepts requests that AWS would reject, so they are validated against botocore's copy of the API models.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { installMiniStack } from '../support/emulator.js'

const SERVICES_BY_TARGET = { AWSGlue: 'glue', AmazonSQS: 'sqs', AWSStepFunctions: 'stepfunctions' }

/** Constraints that the API references state in prose only, by service and member. */
const DOCUMENTED_CONSTRAINTS = {
  // Logging to CloudWatch needs an execution name of these characters.
  stepfunctions: { name: { pattern: '[\\w-]+' } },
  sqs: { Entries: { min: 1, max: 10 }, DelaySeconds: { min: 0, max: 900 }, MessageGroupId: { max: 128 } },
  s3: { Key: { max: 1024 }, Objects: { min: 1, max: 1000 }, PartNumber: { min: 1, max: 10_000 } },
}
const JSON_TYPES = {
  structure: 'object',
  map: 'object',
  list: 'object',
  string: 'string',
  blob: 'string',
  boolean: 'boolean',
}

const models = new Map()

function loadModel(service) {
  if (!models.has(service)) {
    const lib = join(installMiniStack(), '../lib')
    const directory = join(lib, readdirSync(lib)[0], 'site-packages/botocore/data', service)
    const file = join(directory, readdirSync(directory).sort().at(-1), 'service-2.json.gz')
    models.set(service, JSON.parse(gunzipSync(readFileSync(file))))
  }
  return models.get(service)
}

/** Returns the members of `operation` that an S3 request has in its query string and headers. */
function readS3Members({ shapes }, operation, url, headers) {
  const input = {}
  for (const [name, { location, locationName, shape }] of Object.entries(shapes[operation.input.shape].members)) {
    const text =
      location === 'querystring'
        ? url.searchParams.get(locationName)
        : location === 'header' && headers[locationName.toLowerCase()]
    if (typeof text !== 'string') continue
    const { type } = shapes[shape]
    input[name] = type === 'string' ? text : type === 'list' ? text.split(',') : JSON.parse(text)
  }
  return input
}

function parseS3Request({ method, url: path, headers }, body) {
  const model = loadModel('s3')
  const url = new URL(path, 'http://stub.invalid')
  const [Bucket, ...segments] = decodeURIComponent(path.split('?')[0]).slice(1).split('/')
  const Key = segments.join('/')
  const parameters = [...url.searchParams.keys()].filter((name) => name !== 'x-id')
  const operation = Object.values(model.operations).find(({ name, http, input, deprecated }) => {
    const [template, query] = http.requestUri.split('?')
    if (deprecated || http.method !== method || template !== (Key ? '/{Bucket}/{Key+}' : '/{Bucket}')) return false
    if (url.searchParams.has('x-id') && url.searchParams.get('x-id') !== name) return false
    const { members, required = [] } = model.shapes[input.shape]
    const listParameters = (names) =>
      names.filter((member) => members[member].location === 'querystring').map((member) => members[member].locationName)
    const fixed = [...new URLSearchParams(query).keys()]
    const known = [...fixed, ...listParameters(Object.keys(members))]
    return (
      [...fixed, ...listParameters(required)].every((parameter) => parameters.includes(parameter)) &&
      parameters.every((parameter) => known.includes(parameter))
    )
  })
  if (!operation) return { service: 's3', operation: `${method} ${path}`, input: { Bucket, Key } }
  const input = { Bucket, ...(Key && { Key }), ...readS3Members(model, operation, url, headers) }
  if (operation.name === 'DeleteObjects')
    input.Delete = { Objects: Array.from(String(body).matchAll(/<Key>(.*?)<\/Key>/g), ([, Key]) => ({ Key })) }
  return { service: 's3', operation: operation.name, input }
}

/** Returns the `{ service, operation, input }` of an HTTP request. Object contents and lists of parts are left out. */
export function parseApiCall(request, body) {
  const [target, operation] = request.headers['x-amz-target']?.split('.') ?? []
  if (!target) return parseS3Request(request, body)
  return { service: SERVICES_BY_TARGET[target] ?? target, operation, input: JSON.parse(body) }
}

function* findValueViolations(service, shapeName, value, path) {
  const shape = { ...loadModel(service).shapes[shapeName], ...DOCUMENTED_CONSTRAINTS[service]?.[path.at(-1)] }
  const subject = path.join('.')
  const findInChild = (member, child, key) => findValueViolations(service, member.shape, child, [...path, key])
  if (
    value === null ||
    typeof value !== (JSON_TYPES[shape.type] ?? 'number') ||
    Array.isArray(value) !== (shape.type === 'list')
  )
    return yield `${subject} is ${JSON.stringify(value)}, expected a ${shape.type}`
  const size = typeof value === 'number' ? value : typeof value === 'string' ? value.length : Object.keys(value).length
  if (size < shape.min) yield `${subject} has the size ${size}, expected at least ${shape.min}`
  if (size > shape.max) yield `${subject} has the size ${size}, expected at most ${shape.max}`
  if (shape.enum && !shape.enum.includes(value)) yield `${subject} is ${value}, expected one of ${shape.enum}`
  if (shape.pattern && !new RegExp(`^(?:${shape.pattern})$`, 'u').test(value))
    yield `${subject} is ${JSON.stringify(value)}, expected ${shape.pattern}`
  for (const name of shape.required ?? []) if (!(name in value)) yield `${subject}.${name} is missing`
  if (typeof value !== 'object') return
  for (const [key, child] of Object.entries(value)) {
    if (shape.type === 'map') yield* findInChild(shape.key, key, '<key>')
    const member = shape.member ?? shape.value ?? shape.members[key]
    if (member) yield* findInChild(member, child, key)
    else yield `${subject}.${key} is unknown`
  }
}

/** Lists the ways in which a call breaks its API model: types, unknown and missing members, sizes, enums and patterns. */
export function listModelViolations({ service, operation, input }) {
  const shapeName = loadModel(service).operations[operation]?.input.shape
  if (!shapeName) return [`${operation} is no operation of ${service}`]
  return [...findValueViolations(service, shapeName, input, [operation])]
}
