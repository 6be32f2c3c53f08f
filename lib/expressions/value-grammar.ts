import { QUOTED_SEGMENT, removeQuotes, type Token, type TokenReader } from './tokenizer.js'
import type { ColumnReference, Literal } from './tree.js'

/** A call such as `ST_Point(1, 2)`. A cast to a geometry type is a call of `GEOMETRY` or `GEOGRAPHY`. */
export interface Call {
  form: 'call'
  /** In upper case. */
  name: string
  operands: Operand[]
}

/** A constant, a name or a call, with its first token for error messages. */
export type Operand = (Literal | Call) & { token: Token }

/** The form of a constant by the type that it is cast to, or that precedes it. */
const FORMS_BY_TYPE: Record<string, Literal['form'] | undefined> = {
  DATE: 'date',
  TIME: 'time',
  TIMESTAMP: 'timestamp',
  TIMESTAMPTZ: 'timestamp',
  TIMESTAMP_NTZ: 'timestamp',
  TIMESTAMP_LTZ: 'timestamp',
  UUID: 'uuid',
  STRING: 'string',
  TEXT: 'string',
  VARCHAR: 'string',
}
const GEOMETRY_TYPES = ['GEOMETRY', 'GEOGRAPHY']
const PATH_SEGMENT = new RegExp(`${QUOTED_SEGMENT}|(?:(?!\\[')[^."\`])+`, 'g')

/** Returns the column that the word `text` names. */
export function parseColumnReference(text: string): ColumnReference {
  const segments: string[] = []
  const path = text.replace(PATH_SEGMENT, (segment) => {
    const isKey = segment.startsWith("['")
    const isQuoted = /^["`]/.test(segment)
    const name = isKey ? removeQuotes(segment.slice(1, -1)) : isQuoted ? removeQuotes(segment) : segment
    segments.push(name)
    return isQuoted ? (/^\w+$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`) : segment
  })
  return { path, segments }
}

function parseWord(text: string): Literal {
  if (/^(true|false)$/i.test(text)) return { form: 'boolean', text }
  if (/^null$/i.test(text)) return { form: 'null', text }
  if (/^[\d+.-]/.test(text)) return { form: 'word', text }
  const column = parseColumnReference(text)
  return { form: 'word', text: /^["`]/.test(text) ? column.segments.join('.') : text, column }
}

function skipTimeZoneClause(reader: TokenReader, typeToken: Token): void {
  if (/^timestamp$/i.test(typeToken.text) && (reader.acceptToken('WITH') || reader.acceptToken('WITHOUT')))
    reader.expectTokens('TIME', 'ZONE')
}

/** Reads the name of a type, and returns `operand` as a value of that type. */
function readCast(reader: TokenReader, operand: Operand): Operand {
  const typeToken = reader.readToken()
  skipTimeZoneClause(reader, typeToken)
  return castOperand(reader, operand, typeToken)
}

function castOperand(reader: TokenReader, operand: Operand, typeToken: Token): Operand {
  const type = typeToken.text.toUpperCase()
  if (operand.form === 'null') return operand
  if (GEOMETRY_TYPES.includes(type)) return { form: 'call', name: type, operands: [operand], token: operand.token }
  const form = FORMS_BY_TYPE[type]
  if (!form) throw reader.createExpectedError('DATE, TIME, TIMESTAMP, UUID, STRING, GEOMETRY or GEOGRAPHY', typeToken)
  if (operand.form !== 'string') throw reader.createExpectedError(`text in quotes to cast to ${type}`, operand.token)
  return { ...operand, form }
}

function readCall(reader: TokenReader, token: Token): Operand {
  const name = token.text.toUpperCase()
  return reader.readParenthesized((): Operand => {
    const operands = reader.isAt(')') ? [] : reader.readList(() => readOperand(reader))
    if (name !== 'CAST' || operands.length !== 1) return { form: 'call', name, operands, token }
    reader.expectTokens('AS')
    return readCast(reader, operands[0])
  })
}

function readUncastOperand(reader: TokenReader, expected: string): Operand {
  if (reader.isAt('(')) return reader.readParenthesized(() => readOperand(reader, expected))
  const token = reader.current
  if (token.kind === 'symbol' || token.kind === 'end') throw reader.createExpectedError(expected)
  reader.readToken()
  if (token.kind === 'string') return { form: 'string', text: removeQuotes(token.text), token }
  if (token.kind === 'number') return { form: 'number', text: token.text, token }
  if (reader.isAt('(')) return readCall(reader, token)
  skipTimeZoneClause(reader, token)
  const type = token.text.toUpperCase()
  if (reader.current.kind === 'string' && (type === 'X' || FORMS_BY_TYPE[type] || GEOMETRY_TYPES.includes(type))) {
    const quoted = reader.readToken()
    const text = removeQuotes(quoted.text)
    if (type === 'X' && (text.length % 2 !== 0 || /[^\da-f]/i.test(text)))
      throw reader.createExpectedError('pairs of hex digits', quoted)
    return type === 'X' ? { form: 'binary', text, token } : castOperand(reader, { form: 'string', text, token }, token)
  }
  return { ...parseWord(token.text), token }
}

/** Reads a constant, a name or a call, with any casts. `expected` names it in the error if there is none. */
export function readOperand(reader: TokenReader, expected = 'a value'): Operand {
  const readCasts = (operand: Operand): Operand =>
    reader.acceptToken('::') ? reader.readNested(() => readCasts(readCast(reader, operand))) : operand
  return readCasts(readUncastOperand(reader, expected))
}

/** Returns `operand` as a literal. Throws if it is a call. */
export function toLiteral(reader: TokenReader, operand: Operand): Literal {
  if (operand.form === 'call') {
    throw reader.createExpectedError('a constant', operand.token, 'geoberg does not evaluate this function.')
  }
  const { token, ...literal } = operand
  // As in Spark, double quotes may enclose text.
  const isName = literal.column && !reader.allowsUnquotedText && !token.text.startsWith('"')
  return isName ? { ...literal, isName } : literal
}

/** Returns the value of `operand`. Throws if it is not a finite number. */
export function toNumber(reader: TokenReader, operand: Operand): number {
  const value = operand.form === 'number' ? Number(operand.text) : Number.NaN
  if (Number.isFinite(value)) return value
  throw reader.createExpectedError('a number', operand.token)
}

/** Returns the text of `operand`. Throws if it is not in quotes. As in Spark, they may be double quotes. */
export function toText(reader: TokenReader, operand: Operand): string {
  if (operand.form === 'string' || (operand.form === 'word' && /^".*"$/s.test(operand.token.text))) return operand.text
  throw reader.createExpectedError('text in quotes', operand.token)
}

/** Throws unless `call` has from `min` to `max` operands. */
export function assertOperandCount(reader: TokenReader, call: Call & { token: Token }, min: number, max = min): void {
  const { length } = call.operands
  if (length >= min && length <= max) return
  const expected = min === max ? min : `${min} to ${max}`
  throw reader.createExpectedError(`a call with ${expected} argument${max === 1 ? '' : 's'}`, call.token)
}
