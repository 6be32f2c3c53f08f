import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import type { Like } from './tree.js'

export interface LikeMatcher {
  /** The text that every match starts with. */
  prefix: string
  matches(text: string): boolean
}

/** Splits `pattern` at each `%`. A segment lists its characters, with undefined for `_`. */
function splitPattern({ pattern, escape: escapeCharacter }: Like): (string | undefined)[][] {
  const segments: (string | undefined)[][] = [[]]
  const characters = [...pattern]
  for (let index = 0; index < characters.length; index++) {
    const segment = segments[segments.length - 1]
    const character = characters[index]
    if (character === escapeCharacter) {
      if (++index === characters.length) {
        throw new RejectedError(
          'INVALID_FILTER',
          buildMessage`The LIKE pattern '${pattern}' of ${referToOption('where')} ends with its escape character.`,
        )
      }
      segment.push(characters[index])
    } else if (character === '%') segments.push([])
    else segment.push(character === '_' ? undefined : character)
  }
  return segments
}

/**
 * Compiles `like`. Each segment between two `%` is matched at its first position, so the time is linear in the text.
 * One regular expression for the whole pattern would backtrack over every combination of positions.
 */
export function compileLike(like: Like): LikeMatcher {
  const segments = splitPattern(like)
  const toSource = (character: string | undefined): string =>
    character === undefined ? '.' : `\\u{${character.codePointAt(0)?.toString(16)}}`
  const expressions = segments.map((segment, index) => {
    const source = `${index === 0 ? '^' : ''}${segment.map(toSource).join('')}${index === segments.length - 1 ? '$' : ''}`
    return new RegExp(source, like.ignoresCase ? 'gsui' : 'gsu')
  })
  const [first] = segments
  const prefixLength = first.includes(undefined) ? first.indexOf(undefined) : first.length
  return {
    prefix: like.ignoresCase ? '' : first.slice(0, prefixLength).join(''),
    matches(text) {
      let offset = 0
      for (const expression of expressions) {
        expression.lastIndex = offset
        if (!expression.test(text)) return false
        offset = expression.lastIndex
      }
      return true
    },
  }
}
