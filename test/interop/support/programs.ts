import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { afterAll } from 'vitest'
import { installOnce, runInstaller } from '../../support/install.js'
import { installPythonEnvironment } from '../../support/python.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const interopDirectory = fileURLToPath(new URL('..', import.meta.url))

/**
 * Returns a function that calls a subprocess with one JSON line per request and reply. The process starts on first use
 * and exits after the test file.
 */
function createProgramClient(buildCommand) {
  let running
  afterAll(async () => {
    if (running?.child.exitCode !== null) return
    running.child.stdin.end()
    await once(running.child, 'close')
  })

  function startProcess() {
    const directory = createTempDirectory()
    const [file, ...args] = buildCommand(directory)
    const env = { ...process.env, SPARK_LOCAL_IP: '127.0.0.1' }
    const child = spawn(file, args, { cwd: directory, env })
    const started = { child, replies: createInterface(child.stdout)[Symbol.asyncIterator](), log: '' }
    child.stderr.on('data', (text) => {
      started.log = (started.log + text).slice(-4000)
    })
    return started
  }

  return async (call, request) => {
    running ??= startProcess()
    running.child.stdin.write(`${JSON.stringify([call, request])}\n`)
    const { value, done } = await running.replies.next()
    if (done) throw new Error(`The program ended during ${call}:\n${running.log}`)
    const { result, error } = JSON.parse(value)
    if (error) throw new Error(`${call}: ${error}`)
    return result
  }
}

/** Calls a function of python/engines.py or python/sources.py. */
export const callPython = createProgramClient(() => {
  const bin = installPythonEnvironment('interop-python', join(interopDirectory, 'python/requirements.txt'))
  return [join(bin, 'python'), join(interopDirectory, 'python/engines.py')]
})

/** Calls a function of python/duckdb_engine.py in DuckDB 2.0. */
export const callDuckdb2 = createProgramClient(() => {
  const bin = installPythonEnvironment('interop-duckdb2', join(interopDirectory, 'python/duckdb2-requirements.txt'))
  return [join(bin, 'python'), join(interopDirectory, 'python/duckdb_engine.py')]
})

/** Calls a function of python/sedonadb_engine.py. */
export const callSedonaDb = createProgramClient(() => {
  const bin = installPythonEnvironment('interop-geo', join(interopDirectory, 'python/geo-requirements.txt'))
  return [join(bin, 'python'), join(interopDirectory, 'python/sedonadb_engine.py')]
})

/** Makes one of the calls in java/Engines.java. */
export const callJava = createProgramClient((directory) => {
  const sources = join(interopDirectory, 'java')
  const pom = join(sources, 'pom.xml')
  const copyJars = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies'
  const jars = installOnce('interop-spark', pom, (target) =>
    runInstaller('mvn', ['--batch-mode', '--quiet', '--file', pom, copyJars, `-DoutputDirectory=${target}`]),
  )
  const classPath = ['--class-path', [directory, join(jars, '*')].join(delimiter)]
  const files = readdirSync(sources).filter((name) => name.endsWith('.java'))
  runInstaller('javac', [...classPath, '-proc:none', '-d', directory, ...files.map((name) => join(sources, name))])
  const sparkInternals = ['java.lang', 'java.lang.invoke', 'java.net', 'java.nio', 'java.util', 'sun.nio.ch']
  return [
    'java',
    ...classPath,
    ...[...sparkInternals, 'sun.util.calendar'].map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
    // The calls are many and short, so a quick start matters more than peak speed.
    ...['-Xmx2g', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', `-Djava.io.tmpdir=${directory}`],
    'Engines',
  ]
})
