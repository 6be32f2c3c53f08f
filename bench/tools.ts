// The programs that the benchmark runs. Each job runs in a separate process, so that its memory is measured alone.
import { execFile, execFileSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { buildSync } from 'esbuild'
import { installNode, type NodeMajor } from '../test/support/node.js'
import { installPythonEnvironment } from '../test/support/python.js'
import type { Jobs } from './jobs.js'
import type { Timing } from './timing.js'

export const projectRoot = fileURLToPath(new URL('..', import.meta.url))
export const cacheDirectory = join(projectRoot, '.local', 'bench')
export const cliPath = join(projectRoot, 'dist', 'bin', 'geoberg.js')

/** Runs `program` and parses its last line. `input` goes to stdin, since a list of 10,000 files is too long for a command line. */
async function runJsonProgram<T>(program: string, args: string[], input: object, env = process.env): Promise<T> {
  // Otherwise a job that syncs its files also waits for those that an earlier job left unwritten.
  execFileSync('sync')
  const running = promisify(execFile)(program, args, { env, maxBuffer: 2 ** 28 })
  running.child.stdin?.end(JSON.stringify(input))
  const { stdout } = await running
  return JSON.parse(stdout.trimEnd().split('\n').at(-1) as string)
}

/** Runs a task of a script in bench/python. */
export function runPython<T>(script: string, task: string, args: object): Promise<T> {
  const bin = installPythonEnvironment('bench/python', new URL('python/requirements.txt', import.meta.url))
  // DuckDB keeps extensions in the home directory, and the user's must not be modified.
  const home = join(cacheDirectory, 'home')
  mkdirSync(home, { recursive: true })
  const path = join(projectRoot, 'bench', 'python', `${script}.py`)
  return runJsonProgram(join(bin, 'python'), [path, task], args, { ...process.env, HOME: home })
}

let jobsScript: string | undefined

/** Compiles jobs.ts into dist/, where it imports the built package and needs no TypeScript loader. Returns its path. */
function compileJobs(): string {
  if (!jobsScript) {
    jobsScript = join(projectRoot, 'dist', 'bench', 'jobs.js')
    const entryPoints = ['jobs', 'internal-jobs', 'floor', 'invoke-handler', 'timing'].map((name) =>
      join(projectRoot, 'bench', `${name}.ts`),
    )
    buildSync({ entryPoints, outdir: dirname(jobsScript) })
  }
  return jobsScript
}

/** Runs a function of jobs.ts. */
export function runGeobergJob<Name extends keyof Jobs>(
  job: Name,
  args: Parameters<Jobs[Name]>[0],
  major: NodeMajor = 24,
): Promise<Awaited<ReturnType<Jobs[Name]>>> {
  return runJsonProgram(installNode(major), [compileJobs(), job], args)
}

export type Invocation = Timing & { output: unknown; requests: number }

/** Invokes the Lambda bundle `name` of a pipeline with `warehouse` once, in a new Node 24 process. */
export function invokeHandler(
  name: 'check' | 'control' | 'task',
  warehouse: string,
  event: object,
): Promise<Invocation> {
  const env = { ...process.env, GEOBERG_WAREHOUSE: warehouse, GEOBERG_PIPELINE: 'bench' }
  return runJsonProgram(installNode(24), [join(dirname(compileJobs()), 'invoke-handler.js'), name], event, env)
}

/** Returns the seconds that a Node 24 process takes, from start to exit. */
export function timeProcess(args: string[]): number {
  const node = installNode(24)
  const start = performance.now()
  execFileSync(node, args, { stdio: ['ignore', 'ignore', 'pipe'] })
  return (performance.now() - start) / 1000
}
