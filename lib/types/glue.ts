import { RejectedError } from '../common/errors.js'
import { parseGluePrimitive } from './glue-primitives.js'
import type { Field, PrimitiveType, Type } from './type.js'

const MAX_TYPE_DEPTH = 100
/** Glue's own limit. */
export const MAX_TYPE_LENGTH = 131_072

/** The characters that an error shows on each side of its position. */
const EXCERPT_RADIUS = 36

const NESTED_KEYWORDS = ['array', 'set', 'map', 'struct', 'uniontype', 'choice']

// Sticky, so that each matches only at the parser's position.
const SPACE = /\s*/y
const NESTED_START = new RegExp(`(${NESTED_KEYWORDS.join('|')})\\s*<`, 'iy')
const PRIMITIVE =
  /(double\s+precision\b|[a-z_]\w*)(?:\s*\(([^()]{0,200})\))?(\s+with(?:out|\s+local)?\s+time\s+zone)?(?:\s*\(('[^'()]{0,200}')\))?/iy
const QUOTED_NAME = /`((?:[^`]|``)*)`/y
const BARE_NAME_AND_TYPE = /[^,<>]*/y
const AFTER_FIELD = /\s*(?:[,>]|$)/y
const ABBREVIATION = /\.\.\. \d+ more fields?/y

export class TypeSyntaxError extends RejectedError {
  /** `position` counts characters from 1. */
  constructor(
    message: string,
    readonly position: number,
  ) {
    super('INVALID_TYPE', message)
  }
}

/** Parses a Glue, Athena or Hive type string. Keywords may be in any case, and field names are case-sensitive. */
export function parseGlueType(text: string): Type {
  return new GlueParser(text).parse()
}

/**
 * A recursive descent parser without a tokenizer, because unquoted field names may contain spaces, colons and keywords.
 */
class GlueParser {
  private offset = 0

  constructor(private readonly text: string) {}

  parse(): Type {
    const type = this.parseType(0)
    this.matchPattern(SPACE)
    if (this.offset < this.text.length) throw this.createExpectedError('the end of the type')
    return type
  }

  private parseType(depth: number): Type {
    this.matchPattern(SPACE)
    this.checkLength()
    const keyword = this.matchPattern(NESTED_START)?.[1].toLowerCase()
    if (keyword === undefined) {
      const start = this.offset
      const primitive = this.parsePrimitive()
      if (typeof primitive !== 'string') return primitive
      this.offset = start
      throw this.createExpectedError(primitive)
    }
    if (depth === MAX_TYPE_DEPTH)
      throw this.createError(`it is nested deeper than the limit of ${MAX_TYPE_DEPTH} levels`)
    const type = this.parseNested(keyword, depth + 1)
    if (!this.skipCharacter('>'))
      throw this.createExpectedError(type.kind === 'struct' || type.kind === 'union' ? "',' or '>'" : "'>'")
    return type
  }

  private parseNested(keyword: string, depth: number): Type {
    const parseChild = (name: string, required = false): Field => ({ name, type: this.parseType(depth), required })
    switch (keyword) {
      case 'array':
        return { kind: 'list', element: parseChild('element') }
      case 'set':
        return { kind: 'list', element: parseChild('element'), distinct: true }
      case 'map': {
        const key = parseChild('key', true)
        if (!this.skipCharacter(',')) throw this.createExpectedError("',' and the map's value type")
        return { kind: 'map', key, value: parseChild('value') }
      }
      case 'struct':
        return { kind: 'struct', fields: this.parseFields(depth) }
      default: {
        const members = [this.parseType(depth)]
        while (this.skipCharacter(',')) members.push(this.parseType(depth))
        return { kind: 'union', members }
      }
    }
  }

  private parseFields(depth: number): Field[] {
    const fields = new Map<string, Field>()
    this.matchPattern(SPACE)
    if (this.text[this.offset] === '>') return []
    do {
      this.matchPattern(SPACE)
      const start = this.offset
      const name = this.parseFieldName()
      if (fields.has(name)) {
        this.offset = start
        throw this.createError(`the field name "${name}" appears twice`)
      }
      fields.set(name, { name, type: this.parseType(depth), required: false })
    } while (this.skipCharacter(','))
    return [...fields.values()]
  }

  /** Reads a name and its colon. */
  private parseFieldName(): string {
    const start = this.offset
    if (this.text[start] === '`') {
      const quoted = this.matchPattern(QUOTED_NAME)
      if (!quoted) throw this.createError('this backtick is never closed')
      if (!this.skipCharacter(':')) throw this.createExpectedError("':'")
      return quoted[1].replaceAll('``', '`')
    }
    if (this.isAt(ABBREVIATION)) throw this.createError('Spark has left out the remaining fields')
    const span = this.matchPattern(BARE_NAME_AND_TYPE)?.[0] ?? ''
    this.checkLength()
    // Both a name (`tag:team:name`) and a type (`geometry(srid:3857)`) may contain colons.
    let colon = span.indexOf(':')
    for (let next = colon; next >= 0; next = span.indexOf(':', next + 1)) {
      colon = next
      if (this.isFieldType(start + colon + 1)) break
    }
    this.offset = start
    if (colon <= 0) throw this.createExpectedError("a field name, ':' and its type")
    this.offset = start + colon + 1
    return span.slice(0, colon).trimEnd()
  }

  private isFieldType(start: number): boolean {
    this.offset = start
    this.matchPattern(SPACE)
    return this.isAt(NESTED_START) || (typeof this.parsePrimitive() !== 'string' && this.isAt(AFTER_FIELD))
  }

  /** Returns the primitive type at `offset`, or a description of what is expected. */
  private parsePrimitive(): PrimitiveType | string {
    const [, word = '', args, suffix = '', zone] = this.matchPattern(PRIMITIVE) ?? []
    const name = `${word}${suffix}`.toLowerCase().replace(/\s+/g, ' ')
    if (NESTED_KEYWORDS.includes(name)) return `'<' after ${name}`
    const typeArguments = [...(args?.split(',') ?? []), ...(zone ? [zone] : [])]
    return parseGluePrimitive(
      name,
      typeArguments.map((arg) => arg.trim()),
    )
  }

  /** Throws if `offset` exceeds the length limit. It runs during parsing, so that the depth limit is reported first. */
  private checkLength(): void {
    if (this.offset > MAX_TYPE_LENGTH)
      throw this.createError(`it is longer than Glue's limit of ${MAX_TYPE_LENGTH} characters`)
  }

  private matchPattern(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.offset
    const match = pattern.exec(this.text)
    if (match) this.offset = pattern.lastIndex
    return match
  }

  private isAt(pattern: RegExp): boolean {
    pattern.lastIndex = this.offset
    return pattern.test(this.text)
  }

  private skipCharacter(character: string): boolean {
    this.matchPattern(SPACE)
    if (this.text[this.offset] !== character) return false
    this.offset++
    return true
  }

  private createExpectedError(expected: string): TypeSyntaxError {
    const found =
      this.offset < this.text.length ? JSON.stringify(this.text.slice(this.offset, this.offset + 20)) : 'the end'
    return this.createError(`expected ${expected}, but found ${found}`)
  }

  private createError(problem: string): TypeSyntaxError {
    const excerptStart = Math.max(this.offset - EXCERPT_RADIUS, 0)
    const excerpt = this.text.slice(excerptStart, this.offset + EXCERPT_RADIUS).replace(/\p{Cc}/gu, ' ')
    const pointer = `  ${excerpt}\n  ${'^'.padStart(this.offset - excerptStart + 1)}`
    return new TypeSyntaxError(
      `Cannot read the type at position ${this.offset + 1}: ${problem}.\n${pointer}`,
      this.offset + 1,
    )
  }
}
