import type { Column } from '../parquet/column.js'
import { getDefinitionLevels } from '../parquet/nesting.js'

/** The definition level at which a map is not null, and the repetition level of its items. */
export interface MapLevels {
  def: number
  rep: number
}

/** Returns, for each map in `keys`, the entry of the last key whose value index satisfies `isMatch`, or -1. */
export function findMapKey(
  keys: Column,
  keyDef: number,
  map: MapLevels,
  isMatch: (valueIndex: number) => boolean,
): number[] {
  const defs = getDefinitionLevels(keys)
  const keyEntries: number[] = []
  let valueIndex = 0
  for (let entry = 0; entry < keys.entryCount; entry++) {
    if ((keys.rep?.[entry] ?? 0) < map.rep) keyEntries.push(-1)
    if (defs[entry] === keyDef && isMatch(valueIndex++)) keyEntries[keyEntries.length - 1] = entry
  }
  return keyEntries
}

/**
 * Returns `column`, a leaf of a map's value, with only the item at `keyEntries` of each map. Definition levels are
 * unchanged, and the repetition level of the map is removed.
 */
export function takeMapItems(column: Column, maxDef: number, map: MapLevels, keyEntries: number[]): Column {
  const defs = getDefinitionLevels(column)
  const { values } = column
  const keptReps = new Uint8Array(column.entryCount)
  const keptDefs = new Uint8Array(column.entryCount)
  const ids = new Int32Array(values.count)
  let entryCount = 0
  let count = 0
  let mapIndex = -1
  let mapRep = 0
  let itemIndex = -1
  let valueIndex = 0
  for (let entry = 0; entry < column.entryCount; entry++) {
    const rep = column.rep?.[entry] ?? 0
    const def = defs[entry]
    if (rep <= map.rep) itemIndex++
    if (rep < map.rep) {
      mapRep = rep
      if (keyEntries[++mapIndex] < 0) {
        keptReps[entryCount] = rep
        keptDefs[entryCount++] = Math.min(def, map.def)
      }
    }
    if (itemIndex === keyEntries[mapIndex]) {
      keptReps[entryCount] = rep <= map.rep ? mapRep : rep - 1
      keptDefs[entryCount++] = def
      if (def === maxDef) ids[count++] = values.kind === 'dictionary' ? values.ids[valueIndex] : valueIndex
    }
    if (def === maxDef) valueIndex++
  }
  const dictionary = values.kind === 'dictionary' ? values.dictionary : values
  return {
    rowCount: column.rowCount,
    entryCount,
    rep: entryCount === column.rowCount ? undefined : keptReps.subarray(0, entryCount),
    def: keptDefs.subarray(0, entryCount),
    values: { kind: 'dictionary', count, ids: ids.subarray(0, count), dictionary },
  }
}
