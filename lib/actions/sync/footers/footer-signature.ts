import { readArrowDeclarations } from '../../../detect/arrow-extensions.js'
import { type Declaration, getGeometryDeclarations } from '../../../detect/declarations.js'
import { isDegreeCoordinate } from '../../../detect/sample-counters.js'
import { GEO_KEY, readGeoMetadata } from '../../../geometry/geoparquet.js'
import { ARROW_SCHEMA_KEY } from '../../../parquet/arrow-schema.js'
import type { ParquetFile } from '../../../parquet/file.js'
import { getWrapperName, isRepeating, type Leaf } from '../../../parquet/schema.js'
import { hasWrongDictionaryBounds } from '../../../parquet/statistics.js'
import { type Field, formatFieldPath, type StructType } from '../../../types/type.js'
import { readArrowHints } from './arrow-compatibility.js'
import { findRangeIncompatibility } from './geography-range.js'
import { findStorageIncompatibility, needsRowReader } from './storage-compatibility.js'

/** The parts of a footer that decide how its file is ingested. A source has many files and few signatures. */
export interface FooterSignature {
  /** Equal for equal signatures. */
  key: string
  schema: StructType
  /** `unit` is the Arrow type, such as `duration[ns]`, of a leaf that Parquet knows only as an integer. */
  leaves: (Pick<Leaf, 'fieldPath' | 'type'> & { unit?: string })[]
  declarations: Declaration[]
  /** For each column that has a bounding box in GeoParquet's metadata, whether that can be in degrees. */
  boundsInDegrees: [column: string, isInDegrees: boolean][]
  /** Why no table can import the file in place. */
  incompatibility?: string
  /** Each list's element with the name of the repeated group around it, where that is not `list`. */
  aliases: [element: Field, name: string][]
  /** Spark's vectorized reader fails on the file. */
  needsRowReader: boolean
}

/** Lists the lists and maps whose repeated group has a nonstandard name, such as Hive's `bag` and `map`. */
function listNonstandardWrappers({ leaves, legacyLayouts }: ParquetFile): { fieldPath: Field[]; name: string }[] {
  const wrappers = []
  for (const { fieldPath, path, maxRep } of legacyLayouts.length > 0 ? [] : leaves) {
    for (let depth = 0, pathIndex = 1; maxRep > 0 && depth < fieldPath.length; depth++, pathIndex++) {
      if (!isRepeating(fieldPath[depth])) continue
      const name = path[pathIndex++]
      if (name !== getWrapperName(fieldPath[depth])) wrappers.push({ fieldPath: fieldPath.slice(0, depth + 1), name })
    }
  }
  return wrappers
}

export async function computeFooterSignature(file: ParquetFile): Promise<FooterSignature> {
  const { schema } = file
  const arrowSchema = file.keyValues.get(ARROW_SCHEMA_KEY)
  const declared = [...getGeometryDeclarations(file).values()]
  const declarations = declared.length > 0 || !arrowSchema ? declared : await readArrowDeclarations(arrowSchema)
  const aliases: FooterSignature['aliases'] = []
  let incompatibility = findStorageIncompatibility(file)
  for (const { fieldPath, name } of listNonstandardWrappers(file)) {
    const { type } = fieldPath[fieldPath.length - 1]
    // DuckDB looks a list's element up by the group's name, which a name mapping can give. It cannot for a map.
    if (type.kind === 'list') aliases.push([type.element, name])
    else incompatibility ??= `column ${formatFieldPath(fieldPath)} is a map in Hive's legacy layout`
  }
  const oriented = declarations.find(({ native, orientation }) => native && orientation)
  if (oriented) incompatibility ??= `the statistics of column ${oriented.path.join('.')} may ignore its orientation`
  incompatibility ??= findRangeIncompatibility(file)
  const hints = await readArrowHints(arrowSchema)
  incompatibility ??= hints.incompatibility
  // Other engines skip row groups by those statistics.
  if (hints.dictionaryColumn !== undefined && hasWrongDictionaryBounds(file.createdBy))
    incompatibility ??= `column ${hints.dictionaryColumn} is categorical, with statistics from an old writer`
  // An Arrow schema that was copied from a file with other columns says nothing about these.
  const hasUnits = hints.units.length === file.leaves.length
  const units = file.leaves.map(({ type }, index) => (hasUnits && type.kind === 'int' ? hints.units[index] : undefined))
  const leaves = file.leaves.map(({ fieldPath, type }, index) => ({ fieldPath, type, unit: units[index] }))
  const boundsInDegrees = [...readGeoMetadata(file.keyValues.get(GEO_KEY))].flatMap(
    ([name, { bbox }]): FooterSignature['boundsInDegrees'] =>
      bbox ? [[name, isDegreeCoordinate(bbox.xmin, bbox.ymin) && isDegreeCoordinate(bbox.xmax, bbox.ymax)]] : [],
  )
  const traits = { declarations, boundsInDegrees, incompatibility, aliases, needsRowReader: needsRowReader(file) }
  return { key: JSON.stringify([schema, units, traits]), schema, leaves, ...traits }
}
