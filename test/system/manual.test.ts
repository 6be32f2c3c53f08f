import { spawnSync } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { buildLake } from '../../examples/lake.js'
import { cliPath, runGeoberg } from '../support/cli.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'
import {
  listPages,
  PROJECT_DIRECTORY,
  parseAnchors,
  parseExamples,
  parseExpectedLines,
  parseRelativeLinks,
  readPage,
} from './manual-pages.js'

const pages = listPages().map((path) => ({ path, markdown: readPage(path) }))
const pagesWithExamples = pages.filter(({ markdown }) => parseExamples(markdown).length > 0)
const projectDirectory = createUserProject()

/** Creates a project that has geoberg, the CDK and the example lake, and whose `npx` cannot download a package. */
function createUserProject() {
  const directory = createTempDirectory()
  const modules = join(directory, 'node_modules')
  mkdirSync(join(modules, '.bin'), { recursive: true })
  writeFileSync(join(directory, 'package.json'), '{ "type": "module" }')
  symlinkSync(PROJECT_DIRECTORY, join(modules, 'geoberg'))
  for (const name of ['aws-cdk-lib', '@types']) {
    symlinkSync(join(PROJECT_DIRECTORY, 'node_modules', name), join(modules, name))
  }
  for (const [name, program] of Object.entries({ geoberg: `'${process.execPath}' '${cliPath}'`, npx: '' })) {
    writeFileSync(join(modules, '.bin', name), `#!/bin/sh\nexec ${program} "$@"\n`, { mode: 0o755 })
  }
  buildLake(join(directory, 'lake'))
  return directory
}

function runProgram(cwd, program, ...args) {
  const PATH = [join(projectDirectory, 'node_modules/.bin'), process.env.PATH].join(delimiter)
  return spawnSync(program, args, { cwd, encoding: 'utf8', env: { ...process.env, PATH } })
}

/** By language, a function that runs `code` in the directory `cwd`. */
const runners = {
  sh: (cwd, code) => runProgram(cwd, 'bash', '-euo', 'pipefail', '-c', code),
  ts(cwd, code) {
    writeFileSync(join(cwd, 'example.ts'), code)
    const options = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2023', '--types', 'node']
    const compiled = runProgram(cwd, join(PROJECT_DIRECTORY, 'node_modules/.bin/tsc'), ...options, 'example.ts')
    return compiled.status === 0 ? runProgram(cwd, process.execPath, 'example.js') : compiled
  },
  python(cwd, code) {
    const [name, requirements] = code.includes('geopandas')
      ? ['interop-geo', 'geo-requirements.txt']
      : ['interop-python', 'requirements.txt']
    const binDirectory = installPythonEnvironment(name, new URL(`../interop/python/${requirements}`, import.meta.url))
    const prelude = code.includes('duckdb') ? readFileSync(new URL('manual-prelude.py', import.meta.url), 'utf8') : ''
    return runProgram(cwd, join(binDirectory, 'python'), '-c', prelude + code)
  },
}

test.each(pagesWithExamples)('the examples of $path run, and print what they say', ({ path, markdown }) => {
  const cwd = join(projectDirectory, path.replace(/\W/g, '-'))
  cpSync(join(projectDirectory, 'lake'), join(cwd, 'lake'), { recursive: true })
  for (const { language, code } of parseExamples(markdown)) {
    expect(Object.keys(runners)).toContain(language)
    const { status, stdout, stderr } = runners[language](cwd, code)
    expect(status, `${code}\n${stdout}${stderr}`).toBe(0)
    expect(stdout.split('\n'), code).toEqual(expect.arrayContaining(parseExpectedLines(code)))
  }
})

test('the README and every guide but the one for operators have examples that run', () => {
  const withoutExamples = pages.filter((page) => /README|guides/.test(page.path) && !pagesWithExamples.includes(page))
  expect(withoutExamples.map(({ path }) => path)).toEqual(['docs/guides/operate.md'])
})

test('every relative link names a file and a heading that exist', () => {
  const links = pages.flatMap(({ path, markdown }) => parseRelativeLinks(markdown).map((link) => ({ path, link })))
  const brokenLinks = links.filter(({ path, link }) => {
    const [file, anchor] = link.split('#')
    const target = file ? join(dirname(path), file) : path
    if (!existsSync(join(PROJECT_DIRECTORY, target))) return true
    return anchor !== undefined && !parseAnchors(readPage(target)).includes(anchor)
  })
  expect(links.length).toBeGreaterThan(pages.length)
  expect(brokenLinks).toEqual([])
})

test('the README links to every page', () => {
  const linked = parseRelativeLinks(readPage('README.md'))
  expect(pages.map(({ path }) => path).filter((path) => !linked.includes(path))).toEqual(['README.md'])
})

test('the manual names every command, and only flags that exist', () => {
  const parseFlags = (text): string[] => text.match(/(?<![\w-])--[a-z][a-z-]*/g) ?? []
  const commandList = runGeoberg(['--help']).stdout.split('Commands:')[1].split('\n\n')[0]
  const commands = commandList.match(/(?<=^ {2})(?!help)[a-z-]+/gm)
  expect(commands).toContain('migrate')
  expect(commands.filter((name) => !new RegExp(`\`${name}[ \`]`).test(readPage('docs/commands.md')))).toEqual([])

  const flags = new Set(commands.flatMap((name) => parseFlags(runGeoberg([name, '--help']).stdout)))
  const otherProgramLine = /--conf |npx cdk|npm run/
  const lines = pages.flatMap(({ markdown }) => markdown.split('\n')).filter((line) => !otherProgramLine.test(line))
  expect(lines.flatMap(parseFlags).filter((flag) => !flags.has(flag))).toEqual([])
})
