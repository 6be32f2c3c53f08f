import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { installOnce, runInstaller } from './install.js'

/** Makes the venv `.local/<name>` from a pinned requirements file, once. Returns its `bin` directory. */
export function installPythonEnvironment(name: string, requirements: string | URL): string {
  const file = requirements instanceof URL ? fileURLToPath(requirements) : requirements
  const venv = installOnce(name, file, (directory) => {
    runInstaller('python3', ['-m', 'venv', directory])
    runInstaller(join(directory, 'bin', 'python'), ['-m', 'pip', 'install', '--quiet', '--requirement', file])
  })
  return join(venv, 'bin')
}
