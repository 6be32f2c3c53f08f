import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { installOnce, runInstaller } from '../../support/install.js'
import { installPythonEnvironment } from '../../support/python.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const getPath = (name) => fileURLToPath(new URL(name, import.meta.url))

/** Starts a program that prints one line for each line of its stdin, and ends with it. */
function startProgram(file, args, env = process.env) {
  const child = spawn(file, args, { env })
  const closed = once(child, 'close')
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  let log = ''
  child.stderr.on('data', (text) => {
    log = (log + text).slice(-4000)
  })
  async function readLine() {
    const { value, done } = await lines.next()
    if (done) throw new Error(`${file} ended:\n${log}`)
    return value
  }
  return {
    readLine,
    async call(line) {
      child.stdin.write(`${line}\n`)
      return JSON.parse(await readLine())
    },
    stop: () => child.stdin.end() && closed,
  }
}

/** Starts Apache Iceberg's REST server on loopback, with Iceberg Java and PyIceberg as its clients. */
export async function startRestPeers() {
  const pom = getPath('pom.xml')
  const copyJars = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies'
  const jars = installOnce('rest-server-jars', pom, (target) =>
    runInstaller('mvn', ['--batch-mode', '--quiet', '--file', pom, copyJars, `-DoutputDirectory=${target}`]),
  )
  const directory = createTempDirectory()
  const java = startProgram('java', [
    ...['-Xmx512m', '-XX:TieredStopAtLevel=1', '-Xshare:auto', '-XX:+UseSerialGC', `-Djava.io.tmpdir=${directory}`],
    ...['--class-path', join(jars, '*'), getPath('RestServer.java'), directory],
  ])
  const uri = await java.readLine()
  const bin = installPythonEnvironment('interop-python', getPath('../python/requirements.txt'))
  const pins = getPath('requirements.txt')
  const packages = installOnce('rest-server-python', pins, (target) =>
    runInstaller(join(bin, 'python'), ['-m', 'pip', 'install', '--no-deps', '--target', target, '--requirement', pins]),
  )
  const python = startProgram(join(bin, 'python'), [getPath('client.py'), uri], {
    ...process.env,
    PYTHONPATH: packages,
  })
  return {
    uri,
    /** Runs `read <table>` or `append <table> <id> <WKB as hex>`, and returns the table's sorted ids. */
    callJava: (...words) => java.call(words.join(' ')),
    /** Calls a function of client.py. */
    callPython: (...call) => python.call(JSON.stringify(call)),
    stop: () => Promise.all([java.stop(), python.stop()]),
  }
}
