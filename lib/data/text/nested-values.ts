import { isLosslessNumber, stringify } from 'lossless-json'
import { isJsonObject } from '../../geometry/crs.js'
import type { Row, Value } from '../../parquet/assemble.js'
import { formatType } from '../../types/glue-printer.js'
import type { Type } from '../../types/type.js'
import { createCellParser } from './cell-values.js'

type Converter = (value: unknown) => Value

function listEntries(value: unknown): [string, unknown][] {
  if (!isJsonObject(value) || isLosslessNumber(value)) throw new TypeError(`${stringify(value)} is not an object`)
  return Object.entries(value)
}

function createNonNullConverter(type: Type): Converter {
  if (type.kind === 'list') {
    const convertElement = createNestedConverter(type.element.type)
    return (value) => {
      if (!Array.isArray(value)) throw new TypeError(`${stringify(value)} is not an array`)
      return value.map(convertElement)
    }
  }
  if (type.kind === 'map') {
    const [convertKey, convertItem] = [createNestedConverter(type.key.type), createNestedConverter(type.value.type)]
    return (value) => new Map(listEntries(value).map(([key, item]) => [convertKey(key), convertItem(item)]))
  }
  if (type.kind === 'struct') {
    const members = new Map(
      type.fields.map(({ name, type }) => [name.toLowerCase(), { name, convert: createNestedConverter(type) }]),
    )
    return (value) => {
      const struct: Row = Object.create(null)
      for (const [key, item] of listEntries(value)) {
        const member = members.get(key.toLowerCase())
        if (member && !(member.name in struct)) struct[member.name] = member.convert(item)
        else if (item !== null) throw new TypeError(`the type has no field for the member ${key}`)
      }
      return struct
    }
  }
  const parseCell = createCellParser(type)
  return (value) => {
    const text = typeof value === 'string' ? value : (stringify(value) as string)
    const scalar = parseCell(text)
    if (scalar === undefined) throw new TypeError(`${text} is not a valid ${formatType(type)}`)
    return scalar
  }
}

/** Returns a function that converts parsed JSON to a value of `type`, and throws `TypeError` rather than lose data. */
export function createNestedConverter(type: Type): Converter {
  const convert = createNonNullConverter(type)
  return (value) => (value === null ? null : convert(value))
}
