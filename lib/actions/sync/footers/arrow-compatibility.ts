import type { Field } from 'apache-arrow'
import { parseMetadataJson } from '../../../geometry/geoparquet.js'
import { decodeArrowSchema } from '../../../parquet/arrow-schema.js'

/** By the values of Arrow's `TimeUnit` and `DateUnit`. */
const TIME_UNITS = ['s', 'ms', 'us', 'ns']
const DATE_UNITS = ['day', 'ms']
const VIEW_TYPES = new Map([
  ['Utf8View', 'string_view'],
  ['BinaryView', 'binary_view'],
])
const UTC_NAMES = ['UTC', 'Etc/UTC', '+00:00', 'Z']

/** Extensions that pyarrow does not know fall back to their storage type. */
const isKnownExtension = (name: string): boolean => /^(arrow|pandas)\./.test(name) && name !== 'arrow.uuid'

function describeUnsupportedType({ type, metadata }: Field): string | undefined {
  const extension = metadata.get('ARROW:extension:name')
  if (extension && isKnownExtension(extension)) return extension
  if (type.timezone && !UTC_NAMES.includes(type.timezone)) return `timestamp in the zone ${type.timezone}`
  if ('scale' in type && type.bitWidth !== 128) return `decimal${type.bitWidth}`
  const name = String(type.dictionary ?? type)
  return name.startsWith('Duration') ? 'duration' : VIEW_TYPES.get(name)
}

function findArrowIncompatibility(fields: Field[], parents: string[]): string | undefined {
  for (const field of fields) {
    const path = [...parents, field.name]
    const type = describeUnsupportedType(field)
    const incompatibility = type
      ? `column ${path.join('.')} is marked as an Arrow ${type}`
      : findArrowIncompatibility(field.type.children ?? [], path)
    if (incompatibility) return incompatibility
  }
  return undefined
}

/** Returns the Arrow type of a leaf whose meaning depends on a unit, such as `duration[ns]`. */
function getUnit({ type, metadata }: Field): string | undefined {
  if (metadata.get('ARROW:extension:name') === 'pandas.period')
    return `period[${parseMetadataJson(metadata.get('ARROW:extension:metadata'))?.freq}]`
  const kind = /^(Duration|Timestamp|Time|Date)/.exec(String(type))?.[1].toLowerCase()
  return kind && `${kind}[${(kind === 'date' ? DATE_UNITS : TIME_UNITS)[type.unit]}]`
}

function listLeafUnits(field: Field): (string | undefined)[] {
  const type = field.type.dictionary ?? field.type
  return type.children?.length ? type.children.flatMap(listLeafUnits) : [getUnit({ ...field, type } as Field)]
}

function findDictionaryColumn({ name, type }: Field): string | undefined {
  if (type.dictionary) return name
  const path = (type.children as Field[] | null)?.map(findDictionaryColumn).find((childPath) => childPath !== undefined)
  return path === undefined ? undefined : `${name}.${path}`
}

/** What the Arrow schema in a footer adds to the Parquet schema. */
export interface ArrowHints {
  /** pyarrow restores the recorded types, and PyIceberg then fails on some of them. This names the first. */
  incompatibility?: string
  /** The path of the first column that was written from a dictionary array, such as a categorical of pandas. */
  dictionaryColumn?: string
  /** The unit of each leaf, in Parquet's order of leaves. */
  units: (string | undefined)[]
}

const hintsBySchema = new WeakMap<Field[], ArrowHints>()

/** Decodes `encoded`, the base64 Arrow schema of a footer. */
export async function readArrowHints(encoded: string | undefined): Promise<ArrowHints> {
  if (encoded === undefined) return { units: [] }
  const fields = await decodeArrowSchema(encoded)
  if (!fields)
    return { incompatibility: 'the Arrow schema in its footer is corrupt or has an unsupported type', units: [] }
  const hints = hintsBySchema.get(fields) ?? {
    incompatibility: findArrowIncompatibility(fields, []),
    dictionaryColumn: fields.map(findDictionaryColumn).find((path) => path !== undefined),
    units: fields.flatMap(listLeafUnits),
  }
  hintsBySchema.set(fields, hints)
  return hints
}
