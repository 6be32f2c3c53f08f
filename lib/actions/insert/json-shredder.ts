import { parse } from 'lossless-json'
import { RejectedError } from '../../common/errors.js'
import { indexLeavesById } from '../../data/read/read-target.js'
import { ABSENT, type ByteText, type Cells } from '../../data/text/cells.js'
import { decodeValues } from '../../data/text/decode-cells.js'
import {
  groupMembers,
  hasLoneSurrogate,
  isNullAt,
  isObjectAt,
  type Member,
  MemberColumn,
  ObjectReader,
  unquoteCells,
  unquoteString,
} from '../../data/text/json/json-objects.js'
import { skipSpace, skipValue } from '../../data/text/json/json-syntax.js'
import { fromByteString } from '../../data/text/text-format.js'
import type { TableRows } from '../../data/write/partitioned-writer.js'
import { decodeTextColumn } from '../../formats/input/input-format.js'
import { parseExactNumber } from '../../formats/input/json.js'
import { CLOSE_ARRAY, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../geometry/json-scanner.js'
import { COMMA } from '../../geometry/text-scanner.js'
import { buildNesting, type Nesting } from '../../parquet/nesting.js'
import type { Leaf } from '../../parquet/schema.js'
import { listBboxFieldIds } from '../../table/geometry-column.js'
import type { Field, Scalar } from '../../types/type.js'
import { type CoercionTarget, createFieldFinder, findTargetColumn } from './coerce-row.js'
import { coerceScalar } from './coerce-scalar.js'
import { decodeGeometryColumn } from './geometry-column.js'

const NINE = 0x39
const NO_MEMBERS: Member[] = []

/** The level entries of a field. Each has the definition level of its innermost ancestor that is not null. */
interface Levels {
  rep: Uint8Array | undefined
  def: Uint8Array
}

/** Throws `RejectedError` unless `condition` holds, so that the values are converted one by one instead. */
export function assertRegular(condition: unknown): asserts condition {
  if (!condition) throw new RejectedError('INVALID_VALUE', 'The JSON cannot be converted by column.')
}

/** Returns the members of each of `cells`, which must be objects. */
export function readObjects({ text, starts }: Cells): Member[][] {
  const reader = new ObjectReader(text)
  const objects: Member[][] = []
  for (const start of starts) {
    assertRegular(start === ABSENT || isObjectAt(text, start))
    objects.push(start === ABSENT ? NO_MEMBERS : (reader.readMembers(start) as Member[]))
  }
  return objects
}

/** Returns whether `isMatch` holds for the first byte of each of `cells` that is not absent. */
export function checkFirstBytes({ text, starts }: Cells, isMatch: (byte: number) => boolean): boolean {
  for (let index = 0; index < starts.length; index++)
    if (starts[index] !== ABSENT && !isMatch(text.bytes[starts[index]])) return false
  return true
}

function unquoteExactly(literal: string): string {
  assertRegular(!hasLoneSurrogate(literal))
  return unquoteString(literal)
}

/** A string that is not of the string type is ASCII without escapes, or else is rejected here. */
function parsePrimitive(json: string, { type }: Leaf): Scalar {
  if (json[0] === '"') return coerceScalar(json.slice(1, -1), type)
  if (json === 'true' || json === 'false') return coerceScalar(json === 'true', type)
  assertRegular(json.charCodeAt(0) <= NINE)
  return coerceScalar(parseExactNumber(json), type)
}

/** The items of lists or maps, with an absent cell for each that is null or empty. */
class Items {
  readonly reps: number[] = []
  readonly defs: number[] = []
  readonly starts: number[] = []
  readonly ends: number[] = []

  constructor(private readonly text: ByteText) {}

  add(rep: number, def: number, start: number, end: number): void {
    this.reps.push(rep)
    this.defs.push(def)
    this.starts.push(start === ABSENT || isNullAt(this.text, start) ? ABSENT : start)
    this.ends.push(end)
  }

  getCells(): Cells {
    return { text: this.text, starts: new Int32Array(this.starts), ends: new Int32Array(this.ends) }
  }

  getLevels(): Levels {
    return { rep: new Uint8Array(this.reps), def: new Uint8Array(this.defs) }
  }
}

/**
 * Converts valid JSON text to leaf columns, a field at a time, with the results of `createRowCoercer` and `shredRows`.
 * Throws `RejectedError` for what those reject, and for the rare input that only they convert.
 */
export class JsonShredder {
  private readonly rows: Required<TableRows> = { columns: new Map(), rowBounds: new Map() }
  private readonly ignoredCounts: [path: string, count: number][] = []
  private readonly root: Nesting
  private readonly leaves: Map<number, Leaf>

  constructor(
    private readonly target: CoercionTarget,
    private readonly rowCount: number,
  ) {
    this.root = buildNesting(target.schema)
    this.leaves = indexLeavesById(target.schema)
  }

  /** Adds every field of the table, from the `columns` of the records in `text`. */
  addRecords(text: ByteText, columns: Map<string, MemberColumn>): void {
    this.addMembers(this.root, text, columns, this.createRootLevels(), '')
  }

  /** Adds the top-level `field`. */
  addColumn(field: Field, cells: Cells): void {
    const nesting = this.root.children.find((child) => child.field === field) as Nesting
    this.addField(nesting, cells, this.createRootLevels(), field.name)
  }

  /** Drops the values of `column`, and counts them under `path` if there is one. */
  dropValues(column: MemberColumn, text: ByteText, path?: string): void {
    const members = column.members.filter(({ start }) => !isNullAt(text, start))
    try {
      // A name that an object repeats is an error even here.
      for (const { start, end } of members)
        if (text.bytes[start] > NINE && text.slice(start, end).includes('{')) parse(text.slice(start, end))
    } catch {
      assertRegular(false)
    }
    if (path === undefined || members.length === 0) return
    // The paths are reported in the order of their first values.
    assertRegular(this.target.ignored.has(path))
    this.ignoredCounts.push([path, members.length])
  }

  /** Counts the dropped values, and returns the rows. */
  finish(): Required<TableRows> {
    for (const [path, count] of this.ignoredCounts) this.target.ignored.add(path, count)
    return this.rows
  }

  private createRootLevels(): Levels {
    return { rep: undefined, def: new Uint8Array(this.rowCount) }
  }

  private addMembers(
    { children, def }: Nesting,
    text: ByteText,
    columns: Map<string, MemberColumn>,
    levels: Levels,
    prefix: string,
  ): void {
    const { target } = this
    const findFieldIndex = createFieldFinder(children.map(({ field }) => field))
    const columnsByField: (MemberColumn | undefined)[] = []
    for (const [key, column] of columns) {
      const name = fromByteString(key)
      const index = findFieldIndex(name)
      assertRegular(!column.isRepeated && name !== '__proto__' && !columnsByField[index ?? -1])
      if (index !== undefined) columnsByField[index] = column
      else if (target.ignoreUnknown) this.dropValues(column, text, prefix + name)
      else assertRegular(column.members.every(({ start }) => isNullAt(text, start)))
    }
    const bboxFieldIds = listBboxFieldIds(target.geometry)
    for (const [index, child] of children.entries()) {
      const { id, name } = child.field
      const column = columnsByField[index] ?? new MemberColumn(name)
      if (target.defaults.has(id as number))
        assertRegular(column.rows.length === levels.def.filter((level) => level === def).length)
      if (bboxFieldIds.has(id)) this.dropValues(column, text)
      else this.addField(child, column.getCells(text, levels.def.length), levels, prefix + name)
    }
  }

  private addField(nesting: Nesting, cells: Cells, parent: Levels, path: string): void {
    const { field } = nesting
    const { starts } = cells
    const def = parent.def.slice()
    for (let index = 0; index < def.length; index++) {
      if (starts[index] !== ABSENT) def[index] = nesting.def
      else assertRegular(def[index] < nesting.def)
    }
    const levels = { rep: parent.rep, def }
    const { kind } = field.type
    if (kind === 'struct') this.addMembers(nesting, cells.text, groupMembers(readObjects(cells)), levels, `${path}.`)
    else if (kind === 'list') this.addLists(nesting, cells, levels, path)
    else if (kind === 'map') this.addMaps(nesting, cells, levels, path)
    else if (findTargetColumn(field, '', this.target.geometry) && def.includes(nesting.def))
      this.addGeometry(field, cells)
    else this.addLeaf(field, cells, levels)
  }

  private addLists(nesting: Nesting, { text, starts }: Cells, { rep, def }: Levels, path: string): void {
    const { bytes } = text
    const items = new Items(text)
    for (let index = 0; index < starts.length; index++) {
      let itemRep = rep ? rep[index] : 0
      assertRegular(starts[index] === ABSENT || bytes[starts[index]] === OPEN_ARRAY)
      let offset = starts[index] === ABSENT ? ABSENT : skipSpace(bytes, starts[index] + 1)
      if (offset === ABSENT || bytes[offset] === CLOSE_ARRAY) items.add(itemRep, def[index], ABSENT, 0)
      for (; offset !== ABSENT && bytes[offset] !== CLOSE_ARRAY; itemRep = nesting.rep) {
        const end = skipValue(bytes, offset, 0)
        items.add(itemRep, nesting.def + 1, offset, end)
        offset = skipSpace(bytes, end)
        if (bytes[offset] === COMMA) offset = skipSpace(bytes, offset + 1)
      }
    }
    this.addField(nesting.children[0], items.getCells(), items.getLevels(), path)
  }

  private addMaps(nesting: Nesting, cells: Cells, { rep, def }: Levels, path: string): void {
    const [keys, values] = [new Items(cells.text), new Items(cells.text)]
    const objects = readObjects(cells)
    // Only equal text makes equal string keys. JavaScript moves the keys that are integers to the front.
    for (const [name, { isRepeated }] of groupMembers(objects))
      assertRegular(!isRepeated && !/^(\d+|__proto__)$/.test(name) && nesting.children[0].field.type.kind === 'string')
    for (let index = 0; index < objects.length; index++) {
      let itemRep = rep ? rep[index] : 0
      if (objects[index].length === 0) for (const items of [keys, values]) items.add(itemRep, def[index], ABSENT, 0)
      for (const { nameStart, nameEnd, start, end } of objects[index]) {
        keys.add(itemRep, nesting.def + 1, nameStart, nameEnd)
        values.add(itemRep, nesting.def + 1, start, end)
        itemRep = nesting.rep
      }
    }
    const levels = keys.getLevels()
    this.addField(nesting.children[0], keys.getCells(), levels, path)
    this.addField(nesting.children[1], values.getCells(), levels, path)
  }

  private addGeometry(field: Field, cells: Cells): void {
    const leaf = this.leaves.get(field.id as number) as Leaf
    const geometry = this.target.geometry.find(({ fieldId }) => fieldId === field.id)
    assertRegular(geometry && leaf.fieldPath.length === 1)
    // A WKT column would get a string as it is, and not in its normal form.
    const acceptsStrings = geometry.encoding !== 'wkt'
    assertRegular(checkFirstBytes(cells, (byte) => byte === OPEN_OBJECT || (byte === QUOTE && acceptsStrings)))
    const decoded = decodeGeometryColumn(() => decodeTextColumn(unquoteCells(cells)), leaf, geometry)
    assertRegular(decoded)
    this.rows.columns.set(geometry.fieldId, decoded.column)
    this.rows.rowBounds.set(geometry.fieldId, decoded.bounds)
  }

  private addLeaf({ id }: Field, cells: Cells, { rep, def }: Levels): void {
    const leaf = this.leaves.get(id as number) as Leaf
    const { type } = leaf
    const isTemporal = type.kind === 'date' || type.kind === 'timestamp'
    // Besides a quote, only the first character of a number is `9` or less.
    if (type.kind === 'string') assertRegular(checkFirstBytes(cells, (byte) => byte <= NINE))
    if (isTemporal) assertRegular(checkFirstBytes(cells, (byte) => byte === QUOTE))
    const values =
      isTemporal || type.kind === 'string'
        ? decodeValues(unquoteCells(cells, unquoteExactly), leaf, (text) => coerceScalar(text, type))
        : decodeValues(cells, leaf, (json) => parsePrimitive(json, leaf))
    const { rowCount } = this
    const entryCount = def.length
    this.rows.columns.set(id as number, {
      rowCount,
      entryCount,
      rep,
      def: values.count === entryCount ? leaf.maxDef : def,
      values,
    })
  }
}
