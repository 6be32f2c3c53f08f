import { copyFileSync } from 'node:fs'
import { join } from 'node:path'
import { installOnce, runInstaller } from './install.js'

export type NodeMajor = 20 | 24

/** Returns the path of a pinned Node, installed from the `node` npm package on first use. */
export function installNode(major: NodeMajor): string {
  const pins = new URL(`node-${major}.json`, import.meta.url)
  const directory = installOnce(`node${major}`, pins, (target) => {
    copyFileSync(pins, join(target, 'package.json'))
    runInstaller('npm', ['install', '--prefix', target, '--no-audit', '--no-fund'])
  })
  return join(directory, 'node_modules', 'node', 'bin', 'node')
}
