import type { Field, StoredGroup, StructType, Type } from '../types/type.js'
import { getAnnotationName, parsePrimitiveType } from './annotation.js'
import { getPhysicalWidth, type Leaf, PHYSICAL_TYPES } from './schema.js'
import { decodeText, type RawStruct } from './thrift.js'
import { OPTIONAL, REPEATED, type SchemaElement, setElementIdentity } from './thrift-structs.js'

/** Keeps every level within a byte and the recursion shallow. */
const MAX_DEPTH = 200

/** A layout that the Parquet spec allows for old files only, or not at all. */
export interface LegacyLayout {
  column: string
  kind: 'bare-repeated' | 'two-level-list' | 'optional-map-key' | 'map-without-values' | 'legacy-map' | 'variant'
}

export interface FileSchema {
  /** Fields have ids where the file gives them. */
  schema: StructType
  leaves: Leaf[]
  legacyLayouts: LegacyLayout[]
}

interface Node {
  element: SchemaElement
  name: string
  repetition: number
  children: Node[] | undefined
}

type Position = Pick<Leaf, 'fieldPath' | 'path' | 'defined' | 'maxDef' | 'maxRep'>

const structNodes = new WeakMap<Type, Node>()

function listElements({ element, children = [] }: Node): RawStruct[] {
  return [element.raw, ...children.flatMap(listElements)]
}

/** Returns the exact layout of `field`, a struct of `file`, so that it can be written again unchanged. */
export function getStoredGroup(file: FileSchema, field: Field): StoredGroup {
  const [group, ...descendants] = listElements(structNodes.get(field.type) as Node)
  const leaves = file.leaves.filter(({ fieldPath }) => fieldPath.includes(field))
  const getDepth = ({ children = [] }: Node): number => (children.length > 0 ? 1 + getDepth(children[0]) : 0)
  const pathStart = leaves[0].path.length - getDepth(structNodes.get(field.type) as Node)
  return {
    elements: JSON.stringify([setElementIdentity(group, {}), ...descendants], function (key, value) {
      return this[key] instanceof Uint8Array ? decodeText(this[key]) : value
    }),
    leaves: leaves.map(({ path, physical, width }) => ({ path: path.slice(pathStart), physical, width })),
  }
}

function buildTree(elements: SchemaElement[]): Node {
  let nextIndex = 0
  const readNode = (depth: number): Node => {
    if (depth > MAX_DEPTH) throw new Error(`its schema is nested deeper than the limit of ${MAX_DEPTH} levels`)
    const element = elements[nextIndex++]
    if (!element || element.childCount > elements.length) throw new Error('its schema is incomplete')
    const isGroup = depth === 0 || element.childCount > 0 || element.type === undefined
    const children = isGroup ? Array.from({ length: element.childCount }, () => readNode(depth + 1)) : undefined
    return { element, name: element.name, repetition: element.repetition, children }
  }
  return readNode(0)
}

function enterRepeatedGroup(position: Position, wrapper?: Node): Position {
  const path = wrapper ? [...position.path, wrapper.name] : position.path
  return {
    fieldPath: position.fieldPath,
    path,
    defined: position.defined,
    maxDef: position.maxDef + 1,
    maxRep: position.maxRep + 1,
  }
}

/** Converts a footer's schema `elements` to a type tree, following the spec's backward-compatibility rules. */
export function readSchema(elements: SchemaElement[]): FileSchema {
  const leaves: Leaf[] = []
  const legacyLayouts: LegacyLayout[] = []
  const addLegacyLayout = (kind: LegacyLayout['kind'], position: Position): void => {
    legacyLayouts.push({ kind, column: position.fieldPath.map((field) => field.name).join('.') })
  }

  /** Reads the field of `node`. `isRepetitionCounted` is true if an enclosing list accounts for its repetition. */
  function readField(node: Node, parent: Position, name = node.name, isRepetitionCounted = false): Field {
    const isBareRepeated = node.repetition === REPEATED && !isRepetitionCounted
    const field: Field = { name, required: node.repetition !== OPTIONAL, type: { kind: 'null' } }
    if (node.element.fieldId !== undefined) field.id = node.element.fieldId
    const maxDef = parent.maxDef + (field.required ? 0 : 1)
    const position: Position = {
      fieldPath: [...parent.fieldPath, field],
      path: isBareRepeated ? parent.path : [...parent.path, node.name],
      defined: [...parent.defined, maxDef],
      maxDef,
      maxRep: parent.maxRep,
    }
    if (isBareRepeated) {
      addLegacyLayout('bare-repeated', position)
      const element = readField(node, enterRepeatedGroup(position), 'element', true)
      delete element.id
      field.type = { kind: 'list', element }
    } else field.type = node.children ? readGroup(node, node.children, position) : readLeaf(node, position)
    return field
  }

  function readLeaf({ element }: Node, position: Position): Type {
    const physical = PHYSICAL_TYPES[element.type as number]
    if (!physical || (physical === 'FIXED_LEN_BYTE_ARRAY' && !(element.typeLength > 0))) {
      throw new Error(`column ${position.path.join('.')} has no valid physical type`)
    }
    const type = parsePrimitiveType(element, physical)
    const width = getPhysicalWidth(physical, element.typeLength)
    const { fieldPath, path, defined, maxDef, maxRep } = position
    leaves.push({
      fieldPath,
      path,
      defined,
      maxDef,
      maxRep,
      index: leaves.length,
      type,
      physical,
      width,
      annotation: getAnnotationName(element),
    })
    return type
  }

  function readGroup(node: Node, children: Node[], position: Position): Type {
    const annotation = getAnnotationName(node.element)
    const repeated = children.length === 1 && children[0].repetition === REPEATED ? children[0] : undefined
    const inner = repeated?.children ?? []
    if (repeated && annotation === 'LIST') {
      const isWrapper =
        inner.length === 1 &&
        inner[0].repetition !== REPEATED &&
        !['array', `${node.name}_tuple`].includes(repeated.name)
      if (isWrapper)
        return { kind: 'list', element: readField(inner[0], enterRepeatedGroup(position, repeated), 'element') }
      addLegacyLayout('two-level-list', position)
      return { kind: 'list', element: readField(repeated, enterRepeatedGroup(position), 'element', true) }
    }
    if (repeated && (annotation === 'MAP' || annotation === 'MAP_KEY_VALUE') && [1, 2].includes(inner.length)) {
      const entry = enterRepeatedGroup(position, repeated)
      if (annotation !== 'MAP') addLegacyLayout('legacy-map', position)
      if (inner.length === 1) {
        addLegacyLayout('map-without-values', position)
        return { kind: 'list', element: readField(inner[0], entry, 'element') }
      }
      if (inner[0].repetition === OPTIONAL) addLegacyLayout('optional-map-key', position)
      return { kind: 'map', key: readField(inner[0], entry, 'key'), value: readField(inner[1], entry, 'value') }
    }
    if (annotation === 'VARIANT') addLegacyLayout('variant', position)
    const type: Type = { kind: 'struct', fields: children.map((child) => readField(child, position)) }
    if (annotation === 'VARIANT') type.variant = true
    structNodes.set(type, node)
    return type
  }

  const rootPosition: Position = { fieldPath: [], path: [], defined: [], maxDef: 0, maxRep: 0 }
  const fields = (buildTree(elements).children ?? []).map((node) => readField(node, rootPosition))
  return { schema: { kind: 'struct', fields }, leaves, legacyLayouts }
}
