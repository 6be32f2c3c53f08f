import type { RejectedError } from '../common/errors.js'

export interface Token {
  /** A `word` is a keyword, a name, a path or a value without single quotes. */
  kind: 'string' | 'number' | 'word' | 'symbol' | 'end'
  /** The token as it is written. */
  text: string
  offset: number
}

/** Returns the error for `problem`, which is a phrase such as `expected a value at character 7, got the end`. */
export type SyntaxErrorFactory = (problem: string, details: { line: number; fix?: string }) => RejectedError

/** The limit on nested parentheses, calls and NOTs, which bounds the recursion of everything that reads a tree. */
export const MAX_NESTING_DEPTH = 100

const matchQuoted = (quote: string): string => `${quote}[^${quote}]*(?:${quote}${quote}[^${quote}]*)*${quote}`

/** Matches a quoted part of a path: `"a"`, `` `a` `` or `['a']`. */
export const QUOTED_SEGMENT = `${matchQuoted('"')}|${matchQuoted('`')}|\\[${matchQuoted("'")}\\]`

/** A word may hold `-`, `/` and `:`, as a date or a time does, so a comment or a cast ends it only where it is evident. */
const WORD_CHARACTER = '(?!--(?:\\s|$)|/\\*|::\\s*[a-z])[^\\s=<>(),;!\'"`‘’“”]'
const SPACE_OR_COMMENT = /\s+|--[^\r\n]*|\/\*.*?\*\//sy
const TOKEN_PATTERNS: [Token['kind'], RegExp][] = [
  ['symbol', /<=>|<=|>=|<>|!=|==|::|[=<>(),;*]/y],
  ['number', new RegExp(`[+-]?(?:\\d+(?:\\.\\d*)?|\\.\\d+)(?:e[+-]?\\d+)?(?=--|(?!${WORD_CHARACTER}))`, 'iy')],
  ['string', new RegExp(matchQuoted("'"), 'y')],
  // An apostrophe of a word processor is part of a word, but a quotation mark does not start one.
  ['word', new RegExp(`(?:${QUOTED_SEGMENT}|${WORD_CHARACTER}|(?<=\\p{L})’){1,65536}`, 'iuy')],
]

/** Returns `text` without its enclosing quotes, and with each doubled quote as one. */
export function removeQuotes(text: string): string {
  return text.slice(1, -1).replaceAll(text[0].repeat(2), text[0])
}

/** Reads SQL text one token at a time. No word is reserved, so that `state = OR` names Oregon. */
export class TokenReader {
  current: Token
  private following: Token | undefined
  private depth = 0

  constructor(
    private readonly text: string,
    private readonly createSyntaxError: SyntaxErrorFactory,
    /** Whether a word that could be a name may be a text value. A statement is SQL, where it may not. */
    readonly allowsUnquotedText = false,
  ) {
    this.current = this.scanToken(0)
  }

  /** Returns the token after the current one. */
  peekToken(): Token {
    this.following ??= this.scanToken(this.current.offset + this.current.text.length)
    return this.following
  }

  /** Returns the current token, and moves past it. */
  readToken(): Token {
    const token = this.current
    this.current = this.peekToken()
    this.following = undefined
    return token
  }

  /** Returns whether the current token is the symbol or upper-case keyword `expected`. */
  isAt(expected: string): boolean {
    const { text } = this.current
    return text.length === expected.length && text.toUpperCase() === expected
  }

  /** Moves past the current token if it is `expected`, and returns whether it was. */
  acceptToken(expected: string): boolean {
    const isMatch = this.isAt(expected)
    if (isMatch) this.readToken()
    return isMatch
  }

  /** Moves past the tokens `expected`, or throws at the first that differs. */
  expectTokens(...expected: string[]): void {
    for (const text of expected) {
      if (!this.acceptToken(text)) throw this.createExpectedError(/\w/.test(text) ? text : `"${text}"`)
    }
  }

  /** Returns the items of a list that is separated by commas. */
  readList<T>(readItem: () => T): T[] {
    const items = [readItem()]
    while (this.acceptToken(',')) items.push(readItem())
    return items
  }

  /** Returns the result of `read`, which is one level deeper. Throws beyond `MAX_NESTING_DEPTH`. */
  readNested<T>(read: () => T): T {
    if (++this.depth > MAX_NESTING_DEPTH)
      throw this.createExpectedError(`at most ${MAX_NESTING_DEPTH} levels of nesting`)
    const result = read()
    this.depth--
    return result
  }

  /** Returns the result of `read`, which is enclosed in parentheses. */
  readParenthesized<T>(read: () => T): T {
    this.expectTokens('(')
    const result = this.readNested(read)
    this.expectTokens(')')
    return result
  }

  /** Returns the text that `read` moves past. */
  captureText(read: () => unknown): string {
    const { offset } = this.current
    read()
    return this.text.slice(offset, this.current.offset)
  }

  /** Returns the error that `token` is not the `expected` one. */
  createExpectedError(expected: string, token = this.current, fix?: string): RejectedError {
    const excerpt = token.text.length > 40 ? `${token.text.slice(0, 40)}...` : token.text
    const actual = token.kind === 'end' ? 'the end' : token.kind === 'string' ? excerpt : `"${excerpt}"`
    return this.createErrorAt(token, (position) => `expected ${expected} at ${position}, got ${actual}`, fix)
  }

  /** Returns the error whose problem `describe` returns for the position of `offset`. */
  createErrorAt({ offset }: { offset: number }, describe: (position: string) => string, fix?: string): RejectedError {
    const { line, description } = this.getPosition(offset)
    return this.createSyntaxError(describe(description), { line, fix })
  }

  /** Returns the line of `offset`, counted from 1, and its position as a message writes it. */
  getPosition(offset: number): { line: number; description: string } {
    const lines = this.text.slice(0, offset).split(/\r\n?|\n/)
    const column = lines[lines.length - 1].length + 1
    const description = /[\r\n]/.test(this.text) ? `line ${lines.length}, column ${column}` : `character ${column}`
    return { line: lines.length, description }
  }

  private scanToken(start: number): Token {
    const { text } = this
    let offset = start
    for (SPACE_OR_COMMENT.lastIndex = offset; SPACE_OR_COMMENT.test(text); ) offset = SPACE_OR_COMMENT.lastIndex
    if (offset === text.length) return { kind: 'end', text: '', offset }
    for (const [kind, pattern] of TOKEN_PATTERNS) {
      pattern.lastIndex = offset
      if (pattern.test(text)) return { kind, text: text.slice(offset, pattern.lastIndex), offset }
    }
    const character = text[offset]
    const opened = character === '/' ? 'comment' : /['"`]/.test(character) ? `quote ${character}` : undefined
    throw this.createErrorAt(
      { offset },
      (position) => (opened ? `the ${opened} at ${position} is not closed` : `unexpected ${character} at ${position}`),
      character === '/' ? 'End it with */.' : "Write text in straight quotes, such as 'it''s'.",
    )
  }
}
