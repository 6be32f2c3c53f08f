// Parses the manual's Markdown into code blocks, links and heading anchors.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const PROJECT_DIRECTORY = fileURLToPath(new URL('../..', import.meta.url))

const CODE_BLOCK = /^```(\w*)\n(.*?)^```$/gms

/** Returns the path of every page, relative to the project. */
export function listPages() {
  const docs = readdirSync(join(PROJECT_DIRECTORY, 'docs'), { recursive: true, encoding: 'utf8' })
  const paths = [...readdirSync(PROJECT_DIRECTORY), ...docs.map((name) => join('docs', name))]
  return paths.filter((path) => path.endsWith('.md')).sort()
}

export const readPage = (path) => readFileSync(join(PROJECT_DIRECTORY, path), 'utf8')

/**
 * Returns the examples of `markdown` as `{ language, code }`, with one entry per command of a shell block. Omits data
 * blocks, and blocks whose first line is a comment that starts with "Needs".
 */
export function parseExamples(markdown) {
  return [...markdown.matchAll(CODE_BLOCK)].flatMap(([, language, code]) => {
    if (['json', 'mermaid', 'text'].includes(language) || /^(#|\/\/|--) Needs /.test(code)) return []
    const programs = language === 'sh' ? code.split(/(?<!\\)\n/).filter(Boolean) : [code]
    return programs.map((program) => ({ language, code: program }))
  })
}

/** Returns the output lines that the `prints` comments of `code` promise. */
export const parseExpectedLines = (code) => [...code.matchAll(/(?:#|\/\/) prints (.*)/g)].map(([, line]) => line)

export function parseRelativeLinks(markdown) {
  const links = [...markdown.replace(CODE_BLOCK, '').matchAll(/\]\(([^)]+)\)/g)].map(([, link]) => link)
  return links.filter((link) => !URL.canParse(link))
}

/** Returns the anchor that GitHub gives each heading of `markdown`. */
export function parseAnchors(markdown) {
  return [...markdown.replace(CODE_BLOCK, '').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
}
