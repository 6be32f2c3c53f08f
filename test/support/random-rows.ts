import fc from 'fast-check'

const DAY_MS = 86_400_000
const formatIso = (ms) => new Date(ms).toISOString()
const micros = fc.integer({ min: 1, max: 999_999 }).map((value) => `.${String(value).padStart(6, '0')}`)
const instant = fc
  .tuple(fc.integer({ min: -6e10, max: 2e11 }), micros)
  .map(([s, us]) => formatIso(s * 1000).slice(0, 19) + us)
const createDecimalType = (precision, scale) => [
  { kind: 'decimal', precision, scale },
  fc.bigInt({ min: 1n - 10n ** BigInt(precision), max: 10n ** BigInt(precision) - 1n }).map((unscaled) => {
    const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0')
    return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`
  }),
]

/** Each type, with its values as the library accepts and returns them. */
const PRIMITIVES = [
  [{ kind: 'boolean' }, fc.boolean()],
  [{ kind: 'int', bits: 32, signed: true }, fc.integer()],
  [
    { kind: 'int', bits: 64, signed: true },
    fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.maxSafeInteger().map(BigInt)),
  ],
  [{ kind: 'float', bits: 32 }, fc.float()],
  [
    { kind: 'float', bits: 64 },
    fc.oneof(
      fc.double(),
      fc.integer().map((value) => value / 1e7),
    ),
  ],
  [{ kind: 'string' }, fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', '"', 'a,b', '\\\n'))],
  [{ kind: 'binary' }, fc.uint8Array()],
  [{ kind: 'fixed', length: 3 }, fc.uint8Array({ minLength: 3, maxLength: 3 })],
  [{ kind: 'uuid' }, fc.uuid()],
  [
    { kind: 'date' },
    fc.integer({ min: -700_000, max: 2_900_000 }).map((days) => formatIso(days * DAY_MS).slice(0, 10)),
  ],
  [{ kind: 'time', unit: 'us' }, instant.map((text) => text.slice(11))],
  [{ kind: 'timestamp', unit: 'us', utc: false }, instant],
  [{ kind: 'timestamp', unit: 'us', utc: true }, instant.map((text) => `${text}+00:00`)],
  createDecimalType(9, 2),
  createDecimalType(18, 5),
  createDecimalType(38, 10),
].map(([type, values]) => ({ type, values }))

const KEYS = [
  { type: { kind: 'string' }, values: fc.constantFrom('k', 'l', 'm') },
  { type: { kind: 'int', bits: 32, signed: true }, values: fc.integer({ min: 1, max: 3 }) },
]

const createField = (name, required, { type, values }) => ({
  field: { name, required, type },
  values: required ? values : fc.option(values, { freq: 4 }),
})

function createStructArbitrary(depth) {
  return fc.array(fc.tuple(fc.boolean(), createTypeArbitrary(depth)), { minLength: 1, maxLength: 4 }).map((members) => {
    const fields = members.map(([required, type], index) => createField('abcd'[index], required, type))
    const values = Object.fromEntries(fields.map(({ field, values }) => [field.name, values]))
    return {
      type: { kind: 'struct', fields: fields.map(({ field }) => field) },
      values: fc.record(values, { noNullPrototype: true }),
    }
  })
}

function createTypeArbitrary(depth) {
  if (depth === 0) return fc.constantFrom(...PRIMITIVES)
  const inner = createTypeArbitrary(depth - 1)
  const list = fc.tuple(fc.boolean(), inner).map(([required, type]) => {
    const { field, values } = createField('element', required, type)
    return { type: { kind: 'list', element: field }, values: fc.array(values, { maxLength: 3 }) }
  })
  const map = fc.tuple(fc.constantFrom(...KEYS), fc.boolean(), inner).map(([keyType, required, type]) => {
    const [key, value] = [createField('key', true, keyType), createField('value', required, type)]
    const entries = fc.array(fc.tuple(key.values, value.values), { maxLength: 3 })
    return { type: { kind: 'map', key: key.field, value: value.field }, values: entries.map((pairs) => new Map(pairs)) }
  })
  return fc.oneof(fc.constantFrom(...PRIMITIVES), list, map, createStructArbitrary(depth - 1))
}

/** A nested schema and rows that conform to it. */
export const generateRandomRows = createStructArbitrary(3).chain(({ type, values }) =>
  fc.array(values, { minLength: 1, maxLength: 12 }).map((rows) => ({ schema: type, rows })),
)
