import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { createScanner } from '../../geometry/scan.js'
import { M, MULTI, MULTI_POINT, POINT, TYPE_NAMES, Z } from '../../geometry/type-code.js'
import { ByteArrayCursor } from '../../parquet/byte-array-cursor.js'
import type { Column } from '../../parquet/column.js'
import { decodeNumbers } from '../../parquet/numbers.js'
import { getLeafField, isRepeating, type Leaf } from '../../parquet/schema.js'
import { formatFieldPath } from '../../types/type.js'
import type { ConvertedColumn, SourceColumn } from './converted-column.js'

/** The number of list levels above a vertex in each GeoArrow layout. */
const LIST_DEPTHS = { point: 0, linestring: 1, polygon: 2, multipoint: 1, multilinestring: 2, multipolygon: 3 }
const AXES = 'xyzm'
const DECIMAL_NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i

export interface GeoArrowLayout {
  layout: keyof typeof LIST_DEPTHS
  /** The axes, such as `xyz`, if a vertex is a list of numbers and not a struct. */
  interleaved?: string
}

export function isGeoArrowLayout(name: string | undefined): name is GeoArrowLayout['layout'] {
  return name !== undefined && Object.hasOwn(LIST_DEPTHS, name)
}

export function isNumeric({ type, maxRep }: Leaf): boolean {
  return maxRep === 0 && ['float', 'int', 'decimal'].includes(type.kind)
}

/** Returns whether `leaf` has one number or one string per row. */
export function canHoldCoordinate(leaf: Leaf): boolean {
  return isNumeric(leaf) || (leaf.maxRep === 0 && leaf.type.kind === 'string')
}

/** Returns the axes, such as `xyz`, if `leaves` are those of a GeoArrow column whose field path has `depth` fields. */
export function getGeoArrowAxes(
  { layout, interleaved }: GeoArrowLayout,
  leaves: Leaf[],
  depth: number,
): string | undefined {
  const listDepth = LIST_DEPTHS[layout] + (interleaved ? 1 : 0)
  const isCoordinateLeaf = ({ type, maxRep, fieldPath }: Leaf): boolean =>
    type.kind === 'float' && maxRep === listDepth && fieldPath.length === depth + LIST_DEPTHS[layout] + 1
  const axes = interleaved ?? leaves.map((leaf) => getLeafField(leaf).name.toLowerCase()).join('')
  return leaves.every(isCoordinateLeaf) && leaves.length === (interleaved ? 1 : axes.length) && /^xyz?m?$/.test(axes)
    ? axes
    : undefined
}

function getDefinitionLevel({ def }: Column, entry: number): number {
  return typeof def === 'number' ? def : def[entry]
}

/** Returns the number in `bytes[start..end]`, null for text without a digit such as `NA`, and otherwise undefined. */
export function parseCoordinateText(bytes: Uint8Array, start: number, end: number): number | null | undefined {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset + start, end - start)
    .toString()
    .trim()
  return DECIMAL_NUMBER.test(text) ? Number(text) : /\d/.test(text) ? undefined : null
}

/** Returns a function that returns the coordinate of each row of `source` in turn, as `parseCoordinateText` does. */
function createCoordinateReader(source: SourceColumn): () => number | null | undefined {
  const { leaf, column } = source
  if (!isNumeric(leaf)) {
    const cursor = new ByteArrayCursor(column, leaf.maxDef)
    return () => (cursor.next() && !cursor.isNull ? parseCoordinateText(cursor.bytes, cursor.start, cursor.end) : null)
  }
  const numbers = decodeNumbers(source.column.values, source.leaf)
  let [row, index] = [0, 0]
  return () => (getDefinitionLevel(column, row++) === leaf.maxDef ? numbers[index++] : null)
}

/** Writes a point for each row, or null if either coordinate is missing. */
export function convertPoints([lon, lat]: SourceColumn[], output: ConvertedColumn): void {
  if (!canHoldCoordinate(lon.leaf) || !canHoldCoordinate(lat.leaf))
    throw output.createRowError('SCHEMA_MISMATCH', 'does not hold two numbers to make a point of')
  const [readX, readY] = [lon, lat].map(createCoordinateReader)
  const flat = new FlatGeometry()
  flat.appendShapeValue(POINT)
  flat.addEmptyVertex()
  for (let row = 0; row < lon.column.rowCount; row++) {
    const x = readX()
    const y = readY()
    if (x === null || y === null || output.isRowDeleted) output.addNull(0)
    else if (x === undefined || y === undefined) {
      const name = formatFieldPath((x === undefined ? lon : lat).leaf.fieldPath)
      throw output.createRowError('INVALID_VALUE', `has text in ${name} that is not a number such as -12.5`)
    } else {
      flat.ordinates[0] = x
      flat.ordinates[1] = y
      output.addGeometry(flat, false)
    }
  }
}

/** Assembles a geometry from the levels of each row. A repetition level continues one list and starts all below it. */
export function convertGeoArrow(
  rule: GeoArrowLayout & { sources: string[][] },
  sources: SourceColumn[],
  output: ConvertedColumn,
  addGeometry = (flat: FlatGeometry): void => output.addGeometry(flat, false),
): void {
  const [{ leaf, column }] = sources
  const depth = rule.sources[0].length
  const leaves = sources.map((source) => source.leaf)
  const axes = getGeoArrowAxes(rule, leaves, depth)
  if (!axes) throw output.createRowError('SCHEMA_MISMATCH', `is not laid out as a GeoArrow ${rule.layout}`)
  const type = TYPE_NAMES.findIndex((name) => name.toLowerCase() === rule.layout) + POINT
  const listDepth = LIST_DEPTHS[rule.layout]
  const itemLevels = leaf.fieldPath.flatMap((field, index) => (isRepeating(field) ? [leaf.defined[index] + 1] : []))
  const ordinateIndexes = [...axes].map((axis) => AXES.indexOf(axis))
  const numbers = sources.map(({ column, leaf }) => decodeNumbers(column.values, leaf))
  const nextIndexes = sources.map(() => 0)
  const countOffsets = [0, 0, 0]
  const flat = new FlatGeometry()
  const scanner = createScanner('wkb')
  const isValid = (bytes: Uint8Array, start: number, end: number): boolean =>
    scanner.scan(bytes, start, end) && !output.findRangeProblem(scanner)
  const { rep, entryCount } = column
  let axis = 0

  for (let entry = 0; entry < entryCount; entry++) {
    const repetitionLevel = rep === undefined ? 0 : rep[entry]
    const level = getDefinitionLevel(column, entry)
    if (repetitionLevel === 0) {
      flat.clear()
      flat.dimensions = (axes.includes('z') ? Z : 0) | (axes.includes('m') ? M : 0)
      flat.appendShapeValue(type)
      if (listDepth === 0) flat.addEmptyVertex()
      else countOffsets[0] = flat.appendShapeValue(0)
    }
    for (let list = Math.max(repetitionLevel - 1, 0); list < listDepth && level >= itemLevels[list]; list++) {
      flat.shape[countOffsets[list]]++
      if (list === 0 && type >= MULTI_POINT) flat.appendShapeValue(type - MULTI)
      if (list + 1 < listDepth) countOffsets[list + 1] = flat.appendShapeValue(0)
      else flat.addEmptyVertex()
    }
    axis = repetitionLevel > listDepth ? axis + 1 : 0
    if (axis >= ordinateIndexes.length)
      throw output.createRowError('INVALID_GEOMETRY', `has a vertex of more than ${ordinateIndexes.length} numbers`)
    for (let index = 0; index < sources.length; index++) {
      if (getDefinitionLevel(sources[index].column, entry) !== leaves[index].maxDef) continue
      flat.ordinates[4 * (flat.vertexCount - 1) + ordinateIndexes[axis + index]] = numbers[index][nextIndexes[index]++]
    }

    if (rep !== undefined && entry + 1 < entryCount && rep[entry + 1] !== 0) continue
    if (level < leaf.defined[depth - 1] || output.isRowDeleted) output.addNull(level)
    else {
      addGeometry(flat)
      if (!output.native || output.validateLastValue(isValid)) continue
      output.assertInRange(scanner)
      throw output.createInvalidValueError(scanner.problem)
    }
  }
}
