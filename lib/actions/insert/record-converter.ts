import { RejectedError } from '../../common/errors.js'
import { getLegacyGeoJsonCrs } from '../../data/text/json/legacy-crs.js'
import { getPathKey } from '../../detect/declarations.js'
import type { GeometryDeclarations, InputRecord, RecordPosition } from '../../formats/input/input-format.js'
import { type Crs, DEFAULT_CRS, isJsonObject } from '../../geometry/crs.js'
import { TYPE_NAMES } from '../../geometry/type-code.js'
import type { Row } from '../../parquet/assemble.js'
import { selectGeometryColumn } from '../../scan/geometry-selection.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { walkFields } from '../../types/type.js'
import { assertSameCrs } from './coerce-geometry.js'
import { type CoercionTarget, createRowCoercer } from './coerce-row.js'
import { formatValue } from './coerce-scalar.js'
import { runAtPosition } from './rejection.js'

type Json = Record<string, unknown>

/** The members of RFC 7946, and the `crs` that preceded it. */
const FEATURE_MEMBERS = new Set(['type', 'id', 'geometry', 'properties', 'bbox', 'crs'])

/** Converts input records, either rows or GeoJSON, to rows of the table. */
export class RecordConverter {
  private readonly coerceRow: (row: unknown) => Row
  private readonly columnNames: Set<string>
  private readonly pathsByFieldId: Map<number | undefined, string[]>
  private checkedDeclarations: GeometryDeclarations | undefined
  /** The first Feature without a `crs` in the current collection, whose own `crs` may follow its features. */
  firstFeatureWithoutCrs: RecordPosition | undefined

  /** `geometryName` is the column that takes the geometry of Features. */
  constructor(
    private readonly target: CoercionTarget,
    private readonly geometryName: string | undefined,
  ) {
    this.coerceRow = createRowCoercer(target)
    this.columnNames = new Set(target.schema.fields.map(({ name }) => name.toLowerCase()))
    this.pathsByFieldId = new Map(
      Array.from(walkFields(target.schema), ({ field, fieldPath }) => [field.id, fieldPath.map(({ name }) => name)]),
    )
  }

  convertRecord({ value, position }: InputRecord): Row[] {
    return runAtPosition(
      () => position,
      () => (isJsonObject(value) ? this.convertJson(value, position) : [this.coerceRow(value)]),
    )
  }

  /** Records that the Feature at `position` has a geometry that names no CRS. */
  addFeatureWithoutCrs(position: RecordPosition): void {
    this.firstFeatureWithoutCrs ??= position
  }

  /** Checks the Features that declared no CRS against the GeoJSON default, longitude and latitude. */
  finish(): void {
    const position = this.firstFeatureWithoutCrs
    if (position)
      runAtPosition(
        () => position,
        () => this.checkGeoJsonCrs(DEFAULT_CRS),
      )
  }

  /** Throws if a file's `declarations` give a geometry column another CRS than the table does. */
  checkDeclaredCrs(declarations: GeometryDeclarations): void {
    if (declarations === this.checkedDeclarations || this.target.assumeTableCrs) return
    this.checkedDeclarations = declarations
    for (const column of this.target.geometry) {
      const declaration = declarations.get(getPathKey(this.pathsByFieldId.get(column.fieldId) as string[]))
      if (declaration) assertSameCrs(declaration.crs, column)
    }
  }

  private get column(): GeometryColumn {
    return selectGeometryColumn(this.target.geometry, this.geometryName)
  }

  private convertJson(json: Json, position: RecordPosition): Row[] {
    const { type, features } = json
    if (type === 'FeatureCollection' && Array.isArray(features)) {
      assertMemberCase(json)
      const rows = features.flatMap((feature) => this.convertJson(Object(feature), position))
      if (this.firstFeatureWithoutCrs) this.checkGeoJsonCrs(getLegacyGeoJsonCrs(json) ?? DEFAULT_CRS)
      this.firstFeatureWithoutCrs = undefined
      return rows
    }
    if (type === 'Feature' && this.hasFeatureMember(json)) return [this.convertFeature(json, position)]
    if ('geometry' in json && isJsonObject(json.properties) && !this.columnNames.has('properties')) {
      throw new RejectedError(
        'INVALID_RECORD',
        `this looks like a GeoJSON Feature, but its "type" is ${formatValue(type)}, not "Feature".`,
      )
    }
    const content = type === 'GeometryCollection' ? 'geometries' : 'coordinates'
    const isGeometry = TYPE_NAMES.some((name) => name === type) && content in json && !this.columnNames.has(content)
    return [isGeometry ? this.convertFeature({ geometry: json }, position) : this.coerceRow(json)]
  }

  /** Returns whether `json` is a Feature, and not a row with a `type` of "Feature" and a column named `Geometry`. */
  private hasFeatureMember(json: Json): boolean {
    if ('geometry' in json || 'properties' in json) return true
    return !this.columnNames.has('type') && Object.keys(json).some((name) => /^(geometry|properties)$/i.test(name))
  }

  /** Throws if a foreign member of `feature` may hold its geometry or properties, and otherwise counts it as ignored. */
  private checkForeignMembers(feature: Json): void {
    const foreignMembers = Object.keys(feature).filter((name) => !FEATURE_MEMBERS.has(name) && feature[name] !== null)
    if (foreignMembers.length === 0) return
    assertMemberCase(feature)
    const missing = ['geometry', 'properties'].find((name) => !(name in feature))
    if (missing && (missing === 'geometry' || !this.target.ignoreUnknown)) {
      throw new RejectedError(
        'INVALID_RECORD',
        `the Feature has the member ${JSON.stringify(foreignMembers[0])}, but no "${missing}".`,
        { fix: `Rename it, or add "${missing}": null.` },
      )
    }
    for (const name of foreignMembers) this.target.ignored.add(`Feature.${name}`)
  }

  private convertFeature(feature: Json, position: RecordPosition): Row {
    const { id, geometry = null, properties } = feature
    this.checkForeignMembers(feature)
    const crs = getLegacyGeoJsonCrs(feature)
    if (crs) this.checkGeoJsonCrs(crs)
    else if (isJsonObject(geometry) && !getLegacyGeoJsonCrs(geometry) && !geometry.srid)
      this.addFeatureWithoutCrs(position)
    if (properties !== null && properties !== undefined && !isJsonObject(properties)) {
      throw new RejectedError('INVALID_RECORD', 'the properties of a Feature must be an object.')
    }
    const hasId = Object.keys(properties ?? {}).some((name) => name.toLowerCase() === 'id')
    const row = id !== undefined && this.columnNames.has('id') && !hasId ? { id, ...properties } : { ...properties }
    const { column } = this
    if (id !== undefined && id !== null && !hasId && !this.columnNames.has('id')) this.target.ignored.add('Feature.id')
    return this.coerceRow(
      geometry !== null ? setValueAtPath(row, this.pathsByFieldId.get(column.fieldId) as string[], geometry) : row,
    )
  }

  private checkGeoJsonCrs(crs: Crs): void {
    if (!this.target.assumeTableCrs) assertSameCrs(crs, this.column)
  }
}

/** Throws if `json` has a GeoJSON member in another case, which would be skipped as a foreign member. */
function assertMemberCase(json: Json): void {
  const name = Object.keys(json).find((key) => !(key.toLowerCase() in json) && /^(geometry|properties|crs)$/i.test(key))
  if (!name) return
  throw new RejectedError('INVALID_RECORD', 'GeoJSON member names are case-sensitive.', {
    fix: `Rename "${name}" to "${name.toLowerCase()}".`,
  })
}

function setValueAtPath(object: unknown, [name, ...rest]: string[], value: unknown): Json {
  const members = isJsonObject(object) ? object : {}
  if (rest.length > 0) return { ...members, [name]: setValueAtPath(members[name], rest, value) }
  if (members[name] !== undefined && members[name] !== null) {
    throw new RejectedError('INVALID_RECORD', `the Feature has both a geometry and a property called ${name}.`, {
      column: name,
      fix: 'Remove one of them.',
    })
  }
  return { ...members, [name]: value }
}
