import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { computeMedian, formatMilliseconds, formatRatioAtMost, printTable } from '../markdown.js'
import { cliPath, projectRoot, timeProcess } from '../tools.js'

const ROUNDS = 21
const LAMBDAS = join(projectRoot, 'dist', 'lambdas')

export async function runStartUpSection(): Promise<void> {
  const programs: { name: string; args: string[]; target?: number }[] = [
    { name: 'bare node', args: ['--eval', ''] },
    { name: '`geoberg --help`', args: [cliPath, '--help'], target: 2 },
    { name: "`import 'geoberg'`", args: [fileURLToPath(import.meta.resolve('geoberg'))] },
    { name: "the event Lambda's bundle", args: [join(LAMBDAS, 'route', 'route.mjs')], target: 3 },
    ...['check', 'control', 'task'].map((name) => ({
      name: `the ${name} Lambda's bundle`,
      args: [join(LAMBDAS, 'jobs', `${name}.mjs`)],
    })),
  ]
  const rounds = Array.from({ length: ROUNDS }, () => programs.map(({ args }) => timeProcess(args)))
  const medians = programs.map((_, index) => computeMedian(rounds.map((round) => round[index])))
  printTable(
    'Start-up',
    `Whole processes, the median of ${ROUNDS}. Target: the help within 2x of bare node, and the event Lambda within 3x.`,
    programs.map(({ name, target }, index) => ({
      Program: name,
      Wall: formatMilliseconds(medians[index]),
      ...(target && { 'Over bare node': formatRatioAtMost(medians[index] / medians[0], target) }),
    })),
  )
}
