import type { Dialect, ParsingFunctions } from './dialects.js'
import type { SqlColumn } from './sql-column.js'
import type { SqlWindow } from './sql-window.js'

/**
 * The hex header of WKB with one of the seven linear types: the ISO codes 1 to 7 plus 0, 1000, 2000 or 3000, with any
 * EWKB flags. A parser must get nothing else: `TRY` does not catch Trino's error for another type code, nor DuckDB's
 * for an empty value.
 */
const LINEAR_WKB = '(01(0[1-7]00|E[9A-F]03|D[1-7]07|B[9A-F]0B)00.0|00.000(000[1-7]|03E[9A-F]|07D[1-7]|0BB[9A-F]))'
/** The same for the types 7 to 17: curves, surfaces, and collections, which may hold them. */
const CURVED_WKB = '(01(0[7-9A-F]00|1[01]00|[EF].03|[DE].07|[BC].0B)00.0|00.000(000[7-9A-F]|001[01]|03F.|07[DE].|0BC.))'
const WKT_PREFIX = '(?i)^\\s*(SRID=\\d+\\s*;)?\\s*'
const LINEAR_WKT = `${WKT_PREFIX}((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)[ZM\\s]*([(]|EMPTY)`
/** Valid text that some engine rejects: curves and surfaces, a third coordinate without `Z`, a `crs`, a Feature. */
const UNSUPPORTED_TEXT = [
  '(CIRCULARSTRING|CURVE|CURVEPOLYGON|SURFACE|TRIANGLE|TIN)[ZM\\s]*[(]',
  '(POINT|STRING|GON)\\s*[(][(\\s]*([^\\s,()]+\\s+){2}[^\\s,()]',
  '"crs"|"Feature"',
  `^${CURVED_WKB}`,
  '^\\\\x0',
].join('|')
/** How geometry in another encoding than WKB starts in a binary column. `GP` is the GeoPackage header. */
const OTHER_ENCODING_PREFIXES = ['{', '00', '01', '\\x', 'GP', 'SRID=', 'POINT', 'LINES', 'POLYG', 'MULTI', 'GEOME']
const UNSUPPORTED_BINARY = `(?i)^(${[CURVED_WKB, ...OTHER_ENCODING_PREFIXES.map((text) => Buffer.from(text).toString('hex'))].join('|')})`
const UNSUPPORTED_IN_WINDOW =
  'This engine cannot parse a geometry that may intersect the window, such as a curve. ' +
  'Use geoberg query, or run geoberg cluster and print the SQL again.'
const UNSUPPORTED_IN_VIEW = 'This engine cannot parse a geometry of this table, such as a curve. Use geoberg query.'

function buildCase(branches: string[]): string {
  return `CASE${branches.map((branch) => `\n      WHEN ${branch}`).join('')}\n    END`
}

/** Returns an expression that parses each value by its own encoding, and is null for a value in none of them. */
function buildParser(dialect: Dialect, parsing: ParsingFunctions, { name, encoding }: SqlColumn): string {
  const { matchRegex, fromWkb, isMalformed } = parsing
  if (encoding.endsWith('wkb')) {
    return buildCase([`${matchRegex(parsing.getWkbHeader(name), LINEAR_WKB)}\n        THEN ${fromWkb(name)}`])
  }
  const buildBranch = (pattern: string, geometry: string, malformed?: string): string =>
    `${matchRegex(name, pattern)}${malformed ? `\n        AND NOT ${malformed}` : ''}\n        THEN ${geometry}`
  return buildCase([
    buildBranch(LINEAR_WKT, dialect.fromText(`substr(${name}, position(';' IN ${name}) + 1)`), isMalformed?.wkt(name)),
    buildBranch('(?s)^\\s*[{].*"type"', parsing.fromGeoJson(name), isMalformed?.geojson(name)),
    buildBranch(`(?i)^${LINEAR_WKB}`, fromWkb(parsing.fromHex(name))),
  ])
}

/** Returns the condition for a valid value of `column` that the engine may be unable to parse. */
function buildIsUnsupported(parsing: ParsingFunctions, { name, encoding }: SqlColumn): string {
  return encoding.endsWith('wkb')
    ? parsing.matchRegex(parsing.getWkbHeader(name), UNSUPPORTED_BINARY)
    : parsing.matchRegex(name, `(?i)${UNSUPPORTED_TEXT}`)
}

function buildFailure(parsing: ParsingFunctions, condition: string, message: string): string {
  return `${condition}\n        THEN ${parsing.raiseError(`'${message}'`)}`
}

/**
 * Returns the condition for a value that the engine did not parse. An invalid value is in no window. A valid one is
 * decided by its bbox columns where they suffice, and otherwise fails the query, so that no row is silently missing.
 */
function buildFallback(parsing: ParsingFunctions, column: SqlColumn, window: SqlWindow, isNegated: boolean): string {
  const isUnsupported = buildIsUnsupported(parsing, column)
  if (!column.bbox) return buildCase([buildFailure(parsing, isUnsupported, UNSUPPORTED_IN_WINDOW)])
  const { xmin: west, ymin: south, xmax: east, ymax: north } = window.bounds
  const { xmin, ymin, xmax, ymax } = column.bbox
  const isInside = `${xmin} >= ${west} AND ${xmax} <= ${east} AND ${ymin} >= ${south} AND ${ymax} <= ${north}`
  return buildCase([
    `${xmin} > ${east} OR ${xmax} < ${west} OR ${ymin} > ${north} OR ${ymax} < ${south} THEN ${isNegated}`,
    ...(window.matchesAllInside ? [`${isInside} THEN ${!isNegated}`] : []),
    buildFailure(parsing, `${xmin} IS NOT NULL OR ${isUnsupported}`, UNSUPPORTED_IN_WINDOW),
  ])
}

/** Returns `column` as the spatial functions take it, where the engine needs no parser for it. */
function getTypedGeometry(dialect: Dialect, { name, native }: SqlColumn): string {
  return native && dialect.fromNative ? dialect.fromNative(name) : name
}

/**
 * Returns the condition that the value of `column` passes `testGeometry` or, with `isNegated`, is valid and fails it.
 * The default test is to intersect `window`, and any other must fail for a value outside the bounds of `window`.
 */
export function buildSpatialTest(
  dialect: Dialect,
  column: SqlColumn,
  window: SqlWindow,
  {
    testGeometry = (geometry: string): string => `ST_Intersects(${geometry}, ${window.geometry})`,
    isNegated = false,
  } = {},
): string {
  const { parsing } = dialect
  const buildTest = (geometry: string): string => (isNegated ? 'NOT ' : '') + testGeometry(geometry)
  if (column.native || !parsing) return buildTest(getTypedGeometry(dialect, column))
  const parsed = buildTest(buildParser(dialect, parsing, column))
  const fallback = buildFallback(parsing, column, window, isNegated)
  return `COALESCE(\n    ${parsing.catchErrors?.(parsed) ?? parsed},\n    ${fallback},\n    false)`
}

/**
 * Returns the value of `column` in the engine's geometry type. An invalid value is null, and a valid one that the
 * engine cannot parse fails the query.
 */
export function buildGeometryValue(dialect: Dialect, column: SqlColumn): string {
  const { parsing, setCrs = (geometry) => geometry } = dialect
  if (!parsing || (column.native && !dialect.fromNative)) return column.name
  if (column.native) return setCrs(getTypedGeometry(dialect, column), column.crs)
  const parsed = buildParser(dialect, parsing, column)
  const failure = buildCase([buildFailure(parsing, buildIsUnsupported(parsing, column), UNSUPPORTED_IN_VIEW)])
  return setCrs(`COALESCE(\n    ${parsing.catchErrors?.(parsed) ?? parsed},\n    ${failure})`, column.crs)
}
