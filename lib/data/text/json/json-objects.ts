import { CLOSE_OBJECT, OPEN_OBJECT, QUOTE } from '../../../geometry/json-scanner.js'
import { FAILED } from '../../../geometry/scanner.js'
import { COMMA } from '../../../geometry/text-scanner.js'
import { ABSENT, type ByteText, type Cells, createAbsentCells, mapCells } from '../cells.js'
import { fromByteString, toByteString } from '../text-format.js'
import { skipColon, skipSpace, skipString, skipValue } from './json-syntax.js'

const LOWER_N = 0x6e

/** A member of an object. Its value stays text, because `JSON.parse` rounds long numbers. */
export interface Member {
  /** A byte string. */
  name: string
  /** The range of the name, with its quotes. */
  nameStart: number
  nameEnd: number
  /** The range of the value. */
  start: number
  end: number
}

/** Returns the content of the JSON string `literal`. Both are byte strings. */
export function unquoteString(literal: string): string {
  return literal.includes('\\') ? toByteString(JSON.parse(fromByteString(literal))) : literal.slice(1, -1)
}

/** Returns whether the JSON string `literal` has half of a surrogate pair, which UTF-8 cannot store. */
export function hasLoneSurrogate(literal: string): boolean {
  return /\\ud/i.test(literal) && /\p{Surrogate}/u.test(JSON.parse(literal))
}

/** Returns whether the valid JSON value at `start` is null. */
export const isNullAt = ({ bytes }: ByteText, start: number): boolean => bytes[start] === LOWER_N

/** Returns whether the valid JSON value at `start` is an object. */
export const isObjectAt = ({ bytes }: ByteText, start: number): boolean => bytes[start] === OPEN_OBJECT

/** Lists the members of objects in `text`. It is fastest if consecutive objects have the same names. */
export class ObjectReader {
  /** The offset after the last object that was read. */
  end = 0
  private previous: Member[] = []

  constructor(private readonly text: ByteText) {}

  /** Returns the members of the object at `start`, inside `depth` brackets, or undefined if it is invalid or truncated. */
  readMembers(start: number, depth = 0): Member[] | undefined {
    const { text, previous } = this
    const { bytes } = text
    const members: Member[] = []
    let offset = skipSpace(bytes, start + 1)
    for (let hasMore = bytes[offset] !== CLOSE_OBJECT; hasMore; ) {
      const expected = members.length < previous.length ? previous[members.length] : undefined
      const isExpected = expected !== undefined && this.isNameAt(offset, expected)
      const nameEnd = isExpected ? offset + expected.nameEnd - expected.nameStart : skipString(bytes, offset)
      const valueStart = skipColon(bytes, nameEnd)
      const end = valueStart === FAILED ? FAILED : skipValue(bytes, valueStart, depth + 1)
      if (end === FAILED) return undefined
      const name = isExpected ? expected.name : unquoteString(text.slice(offset, nameEnd))
      members.push({ name, nameStart: offset, nameEnd, start: valueStart, end })
      offset = skipSpace(bytes, end)
      hasMore = bytes[offset] === COMMA
      if (hasMore) offset = skipSpace(bytes, offset + 1)
      else if (bytes[offset] !== CLOSE_OBJECT) return undefined
    }
    this.end = offset + 1
    this.previous = members
    return members
  }

  private isNameAt(start: number, { nameStart, nameEnd }: Member): boolean {
    const { view, length } = this.text
    const shift = start - nameStart
    if (nameEnd + shift > length) return false
    let offset = nameStart
    for (; offset + 4 <= nameEnd; offset += 4)
      if (view.getInt32(offset, true) !== view.getInt32(offset + shift, true)) return false
    for (; offset < nameEnd; offset++) if (view.getUint8(offset) !== view.getUint8(offset + shift)) return false
    return true
  }
}

/** The members of consecutive objects that have the same name. */
export class MemberColumn {
  readonly rows: number[] = []
  readonly members: Member[] = []
  /** Whether an object has the name twice. */
  isRepeated = false

  constructor(readonly name: string) {}

  /** Returns the JSON text of the member in each of `rowCount` objects. A missing or null member is absent. */
  getCells(text: ByteText, rowCount: number): Cells {
    const { rows, members } = this
    const cells = createAbsentCells(text, rowCount)
    for (let index = 0; index < rows.length; index++) {
      if (isNullAt(text, members[index].start)) continue
      cells.starts[rows[index]] = members[index].start
      cells.ends[rows[index]] = members[index].end
    }
    return cells
  }
}

/** Groups the members of `objects` by name, in the order in which the names first appear. */
export function groupMembers(objects: Member[][]): Map<string, MemberColumn> {
  const columns = new Map<string, MemberColumn>()
  const columnsByIndex: MemberColumn[] = []
  for (let row = 0; row < objects.length; row++) {
    const members = objects[row]
    for (let index = 0; index < members.length; index++) {
      const { name } = members[index]
      if (index === columnsByIndex.length || columnsByIndex[index].name !== name) {
        columnsByIndex[index] = columns.get(name) ?? new MemberColumn(name)
        columns.set(name, columnsByIndex[index])
      }
      const column = columnsByIndex[index]
      if (column.rows.length > 0 && column.rows[column.rows.length - 1] === row) column.isRepeated = true
      column.rows.push(row)
      column.members.push(members[index])
    }
  }
  return columns
}

/** Returns `cells` of JSON text with each string replaced by the result of `unquote`, which removes its escapes. */
export function unquoteCells(cells: Cells, unquote = unquoteString): Cells {
  const { text } = cells
  const [starts, ends] = [cells.starts.slice(), cells.ends.slice()]
  for (let index = 0, backslash = -1; index < starts.length; index++) {
    if (starts[index] === ABSENT || text.bytes[starts[index]] !== QUOTE) continue
    // The cells are in the order of the text, so each search continues the last.
    if (backslash < starts[index]) backslash = (text.bytes.indexOf('\\', starts[index]) + 1 || text.bytes.length) - 1
    if (backslash < ends[index]) return mapCells(cells, (json) => (json[0] === '"' ? unquote(json) : json))
    starts[index]++
    ends[index]--
  }
  return { text, starts, ends }
}
