import type { Arena } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import type { Nesting } from '../../parquet/nesting.js'

/** A field has a slot, as in an Arrow array, for each level entry with at least `def` and at most `rep`. */
export interface Slots {
  def: number
  rep: number
}

export const ROW_SLOTS: Slots = { def: 0, rep: 0 }

/** Returns the slots of the items of the list or map `nesting`. */
export const getItemSlots = ({ def, rep }: Nesting): Slots => ({ def: def + 1, rep })

export interface SlotLayout {
  /** 1 for each slot that is not null. */
  present: Uint8Array
  /** For a list or map, where each slot's items start. */
  offsets: Int32Array
}

// These loops are branchless, since levels are unpredictable. `(a - b) >>> 31` is 1 if `a < b`.

/** Fills `present` from the levels of a leaf whose every entry has a repetition level within that of the slots. */
function fillPresence(defs: Uint8Array, def: number, slotDef: number, present: Uint8Array): number {
  let length = 0
  for (let entry = 0; entry < defs.length; entry++) {
    present[length] = (def - 1 - defs[entry]) >>> 31
    length += (slotDef - 1 - defs[entry]) >>> 31
  }
  return length
}

/** Fills `present` and `offsets`, and returns the number of slots. */
function fillSlots(
  defs: Uint8Array,
  reps: Uint8Array,
  { def, rep }: Nesting,
  { def: slotDef, rep: slotRep }: Slots,
  present: Uint8Array,
  offsets: Int32Array,
): number {
  let length = 0
  for (let entry = 0, itemCount = 0; entry < defs.length; entry++) {
    const level = defs[entry]
    present[length] = (def - 1 - level) >>> 31
    length += ((slotDef - 1 - level) & (reps[entry] - 1 - slotRep)) >>> 31
    itemCount += ((def - level) & (reps[entry] - 1 - rep)) >>> 31
    offsets[length] = itemCount
  }
  return length
}

/** Returns the layout of `nesting` in `slots`, from the levels of `column`, which is one of its leaves. */
export function computeSlotLayout(
  { def, rep, entryCount }: Column,
  nesting: Nesting,
  slots: Slots,
  arena: Arena,
): SlotLayout {
  const hasRepetition = nesting.rep > slots.rep || (rep !== undefined && nesting.children.length > 0)
  const present = arena.allocateBytes(entryCount)
  const offsets = arena.allocateInts(hasRepetition ? entryCount + 1 : 1)
  offsets[0] = 0
  if (typeof def === 'number' && def >= slots.def && !hasRepetition)
    return { present: present.fill(+(def >= nesting.def)), offsets }
  const defs = typeof def === 'number' ? arena.allocateBytes(entryCount).fill(def) : def
  const length = hasRepetition
    ? fillSlots(defs, rep ?? arena.allocateBytes(entryCount).fill(0), nesting, slots, present, offsets)
    : fillPresence(defs, nesting.def, slots.def, present)
  return { present: present.subarray(0, length), offsets: offsets.subarray(0, length + 1) }
}
