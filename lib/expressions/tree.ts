/** A column, a nested field or a partition field. */
export interface ColumnReference {
  /** The path as the `columns` option writes it, such as `names.primary`, `"a.b"` or `tags['a,b']`. */
  path: string
  /** The names in `path`, without their quotes. */
  segments: string[]
}

/** A constant. Its value depends on the type of the column that it is compared with. */
export interface Literal {
  /**
   * How it is written: `'text'`; `-1.5` or `1e3`; `true`; `null`; `X'00ff'`; after a type, as in `DATE '2024-05-31'`;
   * or as a `word`, which is any other text without single quotes, such as `US`, `"US"`, `2024-05` or `other.column`.
   */
  form: 'string' | 'number' | 'boolean' | 'null' | 'binary' | 'date' | 'time' | 'timestamp' | 'uuid' | 'word'
  /** The constant without its quotes and type. Bytes are hex. */
  text: string
  /** The column that a `word` would name. Absent if the word is not a path. */
  column?: ColumnReference
  /** Set if the word must name `column`, and is never a value. */
  isName?: true
}

/** The result of a constructor such as `ST_Point(1, 2)`. */
export interface GeometryLiteral {
  /** WKT, with a prefix `SRID=n;` if an SRID is stated, or GeoJSON. */
  text: string
}

export type ComparisonOperator = '=' | '!=' | '<' | '<=' | '>' | '>='

/** Compares `column` with `value`. `1 < a` is parsed as `a > 1`, and BETWEEN as two comparisons. */
export interface Comparison {
  kind: 'comparison'
  column: ColumnReference
  operator: ComparisonOperator
  value: Literal
}

export interface InList {
  kind: 'in'
  column: ColumnReference
  values: Literal[]
}

/** Matches `column` with `pattern`, in which `%` is any text and `_` any character, unless they follow `escape`. */
export interface Like {
  kind: 'like'
  column: ColumnReference
  pattern: string
  escape?: string
  /** True for ILIKE. */
  ignoresCase: boolean
}

export interface NullTest {
  kind: 'isNull'
  column: ColumnReference
}

/** Relates `column` to `shape`, in that order: `ST_Contains(shape, geom)` is parsed as `within`. */
export interface SpatialRelation {
  kind: 'spatial'
  relation: 'intersects' | 'contains' | 'within'
  column: ColumnReference
  shape: GeometryLiteral
}

export interface DistanceTest {
  kind: 'dwithin'
  column: ColumnReference
  shape: GeometryLiteral
  distance: number
  /** True if the call asks for meters, by a `geography` argument or by `true` as its fourth argument. */
  isGeodesic: boolean
}

/** A test of one column. A boolean column `a` on its own is parsed as `a = true`. */
export type Predicate = Comparison | InList | Like | NullTest | SpatialRelation | DistanceTest

/**
 * A filter as it is written, before its names are resolved. `NOT IN`, `NOT LIKE`, `NOT BETWEEN` and `IS NOT NULL` are
 * a `not` around the test. A chain of `and` or `or` is one node, so the depth of a tree is bounded by the parser.
 */
export type Expression =
  | Predicate
  | { kind: 'and' | 'or'; operands: Expression[] }
  | { kind: 'not'; operand: Expression }
  | { kind: 'constant'; value: boolean | null }
