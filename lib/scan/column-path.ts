import { RejectedError } from '../common/errors.js'
import type { Nesting } from '../parquet/nesting.js'

/** One field of the path to a selected value. The step of a map has the `key` to look up. */
export interface PathStep {
  nesting: Nesting
  key?: string
}

const QUOTED = `"(?:[^"]|"")*"|\\['(?:[^']|'')*'\\]`

/** Splits `a,b.c,"x,y"` at the commas that are not quoted. */
export function splitColumnList(text: string): string[] {
  return (text.match(new RegExp(`(?:${QUOTED}|[^,])+`, 'g')) ?? []).map((name) => name.trim())
}

function splitPath(path: string): string[] {
  const segments = path.match(new RegExp(`${QUOTED}|(?:(?!\\[')[^.])+`, 'g')) ?? []
  return segments.map((segment) => {
    if (/^".*"$/s.test(segment)) return segment.slice(1, -1).replaceAll('""', '"')
    return /^\['.*'\]$/s.test(segment) ? segment.slice(2, -2).replaceAll("''", "'") : segment
  })
}

/** Resolves a `path` such as `brand.names.primary`, `tags.name` or `tags['a.b']`. List elements are implicit in it. */
export function resolvePath(root: Nesting, path: string): PathStep[] {
  const topLevel = root.children.find(({ field }) => field.name === path)
  if (topLevel) return [{ nesting: topLevel }]
  const createNotFoundError = (reason: string): RejectedError =>
    new RejectedError('COLUMN_NOT_FOUND', `There is no column "${path}": ${reason}.`, { column: path })
  const steps: PathStep[] = []
  let segments = splitPath(path)
  let current = root
  do {
    const { name, type } = current.field
    if (type.kind === 'struct') {
      const found = findChild(current, segments)
      const names = current.children.map(({ field }) => field.name).join(', ')
      if (!found) throw createNotFoundError(`${current === root ? 'the table' : name} has ${names}`)
      current = found.child
      segments = segments.slice(found.segmentCount)
    } else if (type.kind === 'list') {
      current = current.children[0]
    } else if (type.kind === 'map') {
      const [key, value] = current.children
      if (key.children.length > 0) throw createNotFoundError(`the keys of ${name} are not plain values`)
      const segmentCount = value.children.length > 0 ? 1 : segments.length
      steps[steps.length - 1].key = segments.slice(0, segmentCount).join('.')
      current = value
      segments = segments.slice(segmentCount)
    } else {
      throw createNotFoundError(`${name} has no fields`)
    }
    steps.push({ nesting: current })
  } while (segments.length > 0)
  return steps
}

/**
 * Returns the child named by the longest prefix of `segments`, since names may contain dots. Names match in any case
 * unless that is ambiguous.
 */
function findChild({ children }: Nesting, segments: string[]): { child: Nesting; segmentCount: number } | undefined {
  for (let segmentCount = segments.length; segmentCount > 0; segmentCount--) {
    const name = segments.slice(0, segmentCount).join('.')
    const candidates = children.filter(({ field }) => field.name.toLowerCase() === name.toLowerCase())
    const child = candidates.length === 1 ? candidates[0] : candidates.find(({ field }) => field.name === name)
    if (child) return { child, segmentCount }
  }
  return undefined
}
