import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseExpression } from '../../../lib/expressions/grammar.js'

const formatLiteral = ({ form, text }) => `${form}:${text}`

function formatTree(node) {
  const name = node.column?.segments.join('/')
  switch (node.kind) {
    case 'and':
    case 'or':
      return `${node.kind}(${node.operands.map(formatTree).join(', ')})`
    case 'not':
      return `not(${formatTree(node.operand)})`
    case 'constant':
      return String(node.value)
    case 'comparison':
      return `${name} ${node.operator} ${formatLiteral(node.value)}`
    case 'in':
      return `${name} in ${node.values.map(formatLiteral).join('|')}`
    case 'like':
      return `${name} ${node.ignoresCase ? 'ilike' : 'like'} ${node.pattern}${node.escape ? ` ${node.escape}` : ''}`
    case 'isNull':
      return `${name} null`
    case 'spatial':
      return `${name} ${node.relation} ${node.shape.text}`
    default:
      return `${name} ${node.distance}${node.isGeodesic ? ' m' : ''} from ${node.shape.text}`
  }
}

test.each([
  ["kind = 'it''s'", "kind = string:it's"],
  ['a or b and not c', 'or(a = boolean:true, and(b = boolean:true, not(c = boolean:true)))'],
  ['(a=1 OR b<>-2.5e3)AND c>=.5', 'and(or(a = number:1, b != number:-2.5e3), c >= number:.5)'],
  ['a not between 1 and 2 and b', 'and(not(and(a >= number:1, a <= number:2)), b = boolean:true)'],
  ['5 between low and high', 'and(low <= number:5, high >= number:5)'],
  ["a not in (1, 'x', null)", 'not(a in number:1|string:x|null:null)'],
  ["a like '5!%' escape '!' or a not ilike \"b_\"", 'or(a like 5!% !, not(a ilike b_))'],
  ['a is not null', 'not(a null)'],
  ['a is not true', 'not(and(a = boolean:true, not(a null)))'],
  ['a is distinct from 1', 'not(and(a = number:1, not(a null)))'],
  ['a <=> null', 'a null'],
  ['1=1 and 2 < 1 and null', 'and(true, false, null)'],
  ['names.primary = "x y"', 'names/primary = word:x y'],
  ["tags['a,''b'].`c d`.\"e.f\" = x", "tags/a,'b/c d/e.f = word:x"],
  ['tags.addr:street is null', 'tags/addr:street null'],
  ["date = DATE '2024-05-31'", 'date = date:2024-05-31'],
  ["at < timestamp with time zone '2024-05-31 12:00Z'", 'at < timestamp:2024-05-31 12:00Z'],
  ["a in ('12:00'::time, cast('2024-05-31' as date), X'00ff')", 'a in time:12:00|date:2024-05-31|binary:00ff'],
  ['a = 1-- one\r\n/* or\n b */ and c/**/=/**/2 -- end', 'and(a = number:1, c = number:2)'],
  ["a = '-- /* */'", 'a = string:-- /* */'],
  [
    "country in (US, 'New Zealand') and opened >= 2020-01-01",
    'and(country in word:US|string:New Zealand, opened >= word:2020-01-01)',
  ],
  ['state = OR or country in (IN, IS)', 'or(state = word:OR, country in word:IN|word:IS)'],
  ['a = x--y, at > 2024-05-31T12:00:00+01:00', 'and(a = word:x--y, at > word:2024-05-31T12:00:00+01:00)'],
  ['a in (09, 1.2.3, 8e12f, Côte, d’Or)', 'a in number:09|word:1.2.3|word:8e12f|word:Côte|word:d’Or'],
  ["ST_Intersects(geom, ST_GeomFromWKT('point(1 2)'))", 'geom intersects POINT (1 2)'],
  ['st_contains(ST_MakeEnvelope(0, 1, 2, 3, 4326), g)', 'g within SRID=4326;POLYGON ((0 1, 0 3, 2 3, 2 1, 0 1))'],
  ['ST_Within(ST_SetSRID(ST_MakePoint(1, 2, 3), 27700), ST_GeomFromWKB(g))', 'g contains SRID=27700;POINT Z (1 2 3)'],
  ["ST_Within(g, 'SRID=3857;POINT(1 2)'::geometry) = false", 'not(g within SRID=3857;POINT (1 2))'],
  ['ST_Contains("g", ST_GeomFromText("POINT (1 2)"))', 'g contains POINT (1 2)'],
  ["ST_Contains(g, ST_GeomFromWKB(X'0101000000000000000000f03f0000000000000040'))", 'g contains POINT (1 2)'],
  [
    `ST_Within(g, ST_GeomFromGeoJSON('{"type":"Point","coordinates":[1,2]}'))`,
    'g within {"type":"Point","coordinates":[1,2]}',
  ],
  ['ST_DWithin(g, ST_Point(-1, 2), 5)', 'g 5 from POINT (-1 2)'],
  ['ST_DWithin(g, ST_Point(1, 2), 5, true)', 'g 5 m from POINT (1 2)'],
  ['ST_DWithin(ST_Point(1, 2)::geography, g::geography, 5)', 'g 5 m from SRID=4326;POINT (1 2)'],
])('%s is parsed', (text, expected) => {
  expect(formatTree(parseExpression(text))).toBe(expected)
})

test('a path is written as the columns option takes it, and a word may name a column', () => {
  expect(parseExpression("`a`.`b,\"c`['d'] < e.f")).toMatchObject({
    column: { path: `a."b,""c"['d']` },
    value: { column: { path: 'e.f' } },
  })
})

test.each([
  ['', 'expected a column at character 1, got the end'],
  ["a = 'US", "the quote ' at character 5 is not closed"],
  ['a = ‘US’', 'unexpected ‘ at character 5'],
  ['a /* b', 'the comment at character 3 is not closed'],
  ['a = 1 + 2', 'expected an operator, AND, OR or the end at character 7, got "+"'],
  ['a = 1\r\n  and b in (1, 2', 'expected ")" at line 2, column 17, got the end'],
  ['a in ()', 'expected a value at character 7'],
  ['a not 1', 'expected IN, BETWEEN or LIKE at character 7'],
  ["lower(a) = 'x'", 'expected a column or a spatial predicate at character 1, got "lower"'],
  ['a > now()', 'expected a constant at character 5'],
  ["a::date = '2024-05-31'", 'expected text in quotes to cast to DATE at character 1'],
  ["a like 'x' escape 'ab'", 'expected one character at character 19'],
  ['ST_Within(a, b)', 'expected a geometry constructor at character 14'],
  ['ST_Within(a, ST_Buffer(ST_Point(1, 2), 3))', 'expected a geometry constructor at character 14'],
  ["ST_Within(a, ST_GeomFromText('POINT (1)'))", 'expected WKT, GeoJSON or hex WKB at character 30'],
  ['ST_Within(a, ST_Point(1))', 'expected a call with 2 to 3 arguments at character 14'],
  ['ST_DWithin(a, ST_Point(1, 2), -1)', 'expected a distance of 0 or more at character 31'],
])('%j is rejected with its position', (text, message) => {
  expect(() => parseExpression(text)).toThrow(message)
  expect(() => parseExpression(text)).toThrow(
    expect.objectContaining({ code: 'INVALID_FILTER', context: { option: 'where' } }),
  )
})

test('nesting is limited to 100 levels', () => {
  expect(formatTree(parseExpression(`${'('.repeat(100)}a${')'.repeat(100)}`))).toBe('a = boolean:true')
  for (const prefix of ['(', 'not ', 'f(']) {
    expect(() => parseExpression(prefix.repeat(1_000_000))).toThrow('at most 100 levels of nesting')
  }
  expect(() => parseExpression(`a = b${'::geometry'.repeat(100_000)}`)).toThrow('at most 100 levels of nesting')
})

test('long lists, chains and strings are parsed without recursion', () => {
  const values = Array.from({ length: 100_000 }, (_, index) => (index % 2 ? index : `'${index}'`))
  expect(parseExpression(`a in (${values})`).values).toHaveLength(100_000)
  expect(parseExpression(values.map((value) => `a = ${value}`).join(' or ')).operands).toHaveLength(100_000)
  expect(parseExpression(`a = '${'x'.repeat(10_000_000)}'`).value.text).toHaveLength(10_000_000)
})

test('any sequence of tokens is parsed or rejected as an invalid filter', () => {
  const tokens = `a 1 'x' "b" ( ) , = < not and or in is null like between :: geometry date cast as ST_Point ST_Within ST_DWithin ' . [' constructor`
  const property = fc.property(fc.array(fc.constantFrom(...tokens.split(' ')), { maxLength: 8 }), (words) => {
    try {
      return parseExpression(words.join(' ')).kind !== undefined
    } catch (error) {
      return error.code === 'INVALID_FILTER' && /at character \d/.test(error.message)
    }
  })
  fc.assert(property, { seed: 1, numRuns: 5000 })
})
