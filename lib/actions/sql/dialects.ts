import { RejectedError } from '../../common/errors.js'
import { type Crs, getCrsCode, getSrid, isDefaultCrs, isJsonObject } from '../../geometry/crs.js'

export const SQL_ENGINES = ['athena', 'trino', 'spark', 'duckdb', 'wherobots'] as const
export type SqlEngine = (typeof SQL_ENGINES)[number]

/** Returns whether `engine` has the syntax of Spark SQL. */
export function isSpark(engine: SqlEngine): boolean {
  return engine === 'spark' || engine === 'wherobots'
}

/** The function that a user registers in Spark, since Sedona replaces the only one that reads a native geometry. */
export const SPARK_WKB_FUNCTION = 'geometry_to_wkb'

/** Wraps an SQL expression. */
type SqlWrapper = (expression: string) => string

/** The functions with which an engine parses a binary or text column. */
export interface ParsingFunctions {
  /** Takes WKB or EWKB. */
  fromWkb: SqlWrapper
  fromGeoJson: SqlWrapper
  fromHex: SqlWrapper
  /** Returns the first five bytes in hex: the byte order and type code of WKB. */
  getWkbHeader: SqlWrapper
  matchRegex(expression: string, pattern: string): string
  raiseError: SqlWrapper
  /** Evaluates to null where the expression would throw. */
  catchErrors?: SqlWrapper
  /** For an engine without `catchErrors`: conditions under which its parsers would throw. */
  isMalformed?: { wkt: SqlWrapper; geojson: SqlWrapper }
}

export interface Dialect {
  quoteIdentifier(name: string): string
  quoteString(text: string): string
  fromText: SqlWrapper
  /** Returns the value of `map` for `key`, or null if there is none. */
  lookUpKey(map: string, key: string): string
  /** Present where every comparison with NaN is false, as IEEE 754 has it. */
  isNan?: SqlWrapper
  /** Converts a value of Iceberg v3's geometry type, where the engine's spatial functions do not take it. */
  fromNative?: SqlWrapper
  /** Labels `geometry` with `crs`, if the engine can. */
  setCrs?(geometry: string, crs: Crs): string
  /** Absent where the engine reads the geometry tag, and so parses the column itself. */
  parsing?: ParsingFunctions
}

/**
 * Returns `value` with an exponent. Without one it is a decimal, which not every engine rounds to the nearest double.
 */
export function formatDouble(value: number): string {
  return String(value).includes('e') ? String(value) : `${value}e0`
}

function createFunctionCall(name: string): SqlWrapper {
  return (expression) => `${name}(${expression})`
}

/** Returns `text` as a standard SQL string literal. */
export function quoteString(text: string): string {
  return `'${text.replaceAll("'", "''")}'`
}

/** Returns `text` as a string literal of Spark, which has backslash escapes and expands `${...}` even in quotes. */
function quoteSparkString(text: string): string {
  return `'${text.replace(/['\\]/g, '\\$&').replaceAll('${', '\\u0024{')}'`
}

function quoteWithDoubleQuotes(name: string): string {
  return `"${name.replaceAll('"', '""')}"`
}

function quoteWithBackticks(name: string): string {
  if (name.includes('${')) {
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `Spark would expand part of the name ${name} as a variable, even in quotes.`,
      { fix: 'Rename it.' },
    )
  }
  return `\`${name.replaceAll('`', '``')}\``
}

/** Returns SQL that removes the SRID and its flag from the 2D EWKB `value`, since older Trino releases reject EWKB. */
function removeSrid(value: string): string {
  const sliceBytes = (...range: number[]): string => `substr(${value}, ${range.join(', ')})`
  const littleEndianCase = `WHEN ${sliceBytes(1, 1)} = X'01' AND ${sliceBytes(5, 1)} = X'20' THEN ${sliceBytes(1, 4)} || X'00' || ${sliceBytes(10)}`
  const bigEndianCase = `WHEN ${sliceBytes(1, 2)} = X'0020' THEN X'0000' || ${sliceBytes(3, 3)} || ${sliceBytes(10)}`
  return `CASE ${littleEndianCase} ${bigEndianCase} ELSE ${value} END`
}

/** Tests in Spark for unbalanced parentheses, a line of one position, and a ring that is too short or not closed. */
function isMalformedWktInSpark(text: string): string {
  const getPosition = (count: number): string =>
    `transform(slice(regexp_extract_all(substring_index(path, ',', ${count}), r'\\S+', 0), 1, 2), n -> try_cast(n AS DOUBLE))`
  const isBadRing = `size(split(path, ',')) < 4 OR ${getPosition(1)} <> ${getPosition(-1)}`
  const isBadPath = `instr(path, ',') = 0 OR wkt NOT RLIKE 'LINESTRING' AND (${isBadRing})`
  const hasBadPath = `exists(regexp_extract_all(wkt, '[(]([^()]*)[)]'), path -> ${isBadPath})`
  const isUnbalanced = `length(replace(wkt, '(')) <> length(replace(wkt, ')'))`
  return `exists(array(upper(${text})), wkt -> ${isUnbalanced} OR wkt NOT RLIKE 'POINT' AND ${hasBadPath})`
}

/** Applies the WKT test to the coordinates, whose brackets and commas are translated to those of WKT. */
function isMalformedGeoJsonInSpark(text: string): string {
  const getMember = (name: string): string => `get_json_object(${text}, '$.${name}')`
  const paths = `translate(replace(${getMember('coordinates')}, '],[', ';'), '[],;', '() ,')`
  return `coalesce(${isMalformedWktInSpark(`${getMember('type')} || ${paths}`)}, ${getMember('geometries')} IS NULL)`
}

const trino: Dialect = {
  quoteIdentifier: quoteWithDoubleQuotes,
  quoteString,
  fromText: createFunctionCall('ST_GeometryFromText'),
  lookUpKey: (map, key) => `element_at(${map}, ${key})`,
  isNan: createFunctionCall('is_nan'),
  parsing: {
    catchErrors: createFunctionCall('TRY'),
    fromWkb: (value) => `ST_GeomFromBinary(${removeSrid(value)})`,
    fromGeoJson: (value) => `to_geometry(from_geojson_geometry(${value}))`,
    fromHex: createFunctionCall('from_hex'),
    getWkbHeader: (value) => `to_hex(substr(${value}, 1, 5))`,
    matchRegex: (value, pattern) => `regexp_like(${value}, '${pattern}')`,
    raiseError: createFunctionCall('fail'),
  },
}

const sedona: Dialect = {
  quoteIdentifier: quoteWithBackticks,
  quoteString: quoteSparkString,
  fromText: createFunctionCall('ST_GeomFromWKT'),
  lookUpKey: (map, key) => `try_element_at(${map}, ${key})`,
}

export const DIALECTS: Record<SqlEngine, Dialect> = {
  trino,
  athena: trino,
  spark: {
    ...sedona,
    fromNative: (value) => `ST_GeomFromWKB(${SPARK_WKB_FUNCTION}(${value}))`,
    setCrs: (geometry, crs) => (getSrid(crs) ? `ST_SetSRID(${geometry}, ${getSrid(crs)})` : geometry),
    parsing: {
      fromWkb: createFunctionCall('ST_GeomFromEWKB'),
      fromGeoJson: createFunctionCall('ST_GeomFromGeoJSON'),
      fromHex: createFunctionCall('unhex'),
      getWkbHeader: (value) => `hex(substr(${value}, 1, 5))`,
      matchRegex: (value, pattern) => `${value} RLIKE r'${pattern}'`,
      raiseError: createFunctionCall('raise_error'),
      isMalformed: { wkt: isMalformedWktInSpark, geojson: isMalformedGeoJsonInSpark },
    },
  },
  duckdb: {
    quoteIdentifier: quoteWithDoubleQuotes,
    quoteString,
    fromText: createFunctionCall('ST_GeomFromText'),
    lookUpKey: (map, key) => `${map}[${key}]`,
    // The default CRS stays unlabeled, as in a v3 table, since DuckDB rejects a mix of OGC:CRS84 and EPSG:4326.
    setCrs(geometry, crs) {
      const definition = getCrsCode(crs) ?? (isJsonObject(crs) ? JSON.stringify(crs) : crs)
      return definition && !isDefaultCrs(crs) ? `ST_SetCRS(${geometry}, ${quoteString(definition)})` : geometry
    },
    // In DuckDB 1.5, an error that TRY catches in a spatial function of a dictionary vector loses valid rows or crashes
    // the process. A slice whose bound is a second vector copies the values to a flat vector, as does `substr` for WKT.
    parsing: {
      catchErrors: createFunctionCall('TRY'),
      fromWkb: (value) => `ST_GeomFromWKB(${value}[1:octet_length(${value})])`,
      fromGeoJson: (value) => `ST_GeomFromGeoJSON(${value}[1:strlen(${value})])`,
      fromHex: createFunctionCall('unhex'),
      getWkbHeader: (value) => `hex(${value}[1:5])`,
      matchRegex: (value, pattern) => `regexp_matches(${value}, '${pattern}')`,
      raiseError: createFunctionCall('error'),
    },
  },
  wherobots: sedona,
}
