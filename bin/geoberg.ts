#!/usr/bin/env node
import module from 'node:module'

// Node has a compile cache from 22.8.
module.enableCompileCache?.()
const { runProgram }: typeof import('../lib/cli/program.js') = module.createRequire(import.meta.url)('#cli')
await runProgram(process.argv)
