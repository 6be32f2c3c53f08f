import fc from 'fast-check'

/** Builds WKB by hand, so that the readers are not tested against our own writer. */
export function wkb(type, body, { big = false, srid = undefined } = {}) {
  const encodeInt = (value) => {
    const bytes = Buffer.alloc(4)
    bytes.writeUInt32BE(value >>> 0)
    return big ? bytes : bytes.reverse()
  }
  const encodeDouble = (value) => {
    const bytes = Buffer.alloc(8)
    bytes.writeDoubleBE(value)
    return big ? bytes : bytes.reverse()
  }
  const write = (item) => {
    if (Buffer.isBuffer(item)) return item
    if (typeof item[0] === 'number') return Buffer.concat(item.map(encodeDouble))
    return Buffer.concat([encodeInt(item.length), ...item.map(write)])
  }
  const header = srid === undefined ? [encodeInt(type)] : [encodeInt(type | 0x20000000), encodeInt(srid)]
  return Buffer.concat([Buffer.from([big ? 0 : 1]), ...header, write(body)])
}

/** Returns an arbitrary of valid geometries of every type, empty ones too, whose positions have `size` numbers. */
export function geometries(size) {
  const number = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.integer({ min: -1.8e9, max: 1.8e9 }).map((value) => value / 1e7),
    fc.integer().map((value) => value / 11_930_464.7),
  )
  const position = fc.array(number, { minLength: size, maxLength: size })
  const createShortArray = (item) => fc.array(item, { maxLength: 3 })
  const point = fc.oneof({ weight: 5, arbitrary: position }, fc.constant([]))
  const line = fc.oneof({ weight: 5, arbitrary: fc.array(position, { minLength: 2, maxLength: 5 }) }, fc.constant([]))
  const polygon = createShortArray(fc.array(position, { minLength: 3, maxLength: 5 }).map((ring) => [...ring, ring[0]]))
  const shapes = Object.entries({ Point: point, LineString: line, Polygon: polygon }).flatMap(([type, coordinates]) => [
    coordinates.map((coordinates) => ({ type, coordinates })),
    createShortArray(coordinates).map((parts) => ({ type: `Multi${type}`, coordinates: parts })),
  ])
  const createCollection = (members) =>
    createShortArray(fc.oneof(...members)).map((geometries) => ({ type: 'GeometryCollection', geometries }))
  return fc.oneof(...shapes, createCollection([...shapes, createCollection(shapes)]))
}

/** Returns every position of a geometry. */
export function listPositions(geometry) {
  const flatten = (nested) => (typeof nested[0] === 'number' ? [nested] : nested.flatMap(flatten))
  return geometry.geometries?.flatMap(listPositions) ?? flatten(geometry.coordinates)
}
