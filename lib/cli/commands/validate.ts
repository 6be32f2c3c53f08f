import type { Command } from 'commander'
import type { ValidateOptions, Validation } from '../../actions/validate/validate.js'
import { joinTexts, type MessageText } from '../../common/message.js'
import { formatCount, formatInteger } from '../../common/units.js'
import { parseCount, parseSnapshotId } from '../arguments.js'
import { TABLE_ARGUMENT } from '../flags.js'
import { printResult, runWithContext } from '../session.js'

function describeValidation({ table, valid, files, rows, faults, faultCounts }: Validation): MessageText {
  const scope = `${formatCount(rows, 'row')} in ${formatCount(files, 'file')}`
  if (valid) return `${table} is valid: ${scope}.`
  const counts = Object.entries(faultCounts)
  const total = counts.reduce((sum, [, count]) => sum + count, 0)
  const kinds = counts.map(([kind, count]) => `${formatInteger(count)} ${kind}`).join(', ')
  const more = total > faults.length ? ' Raise --max-faults to list them all.' : ''
  const summary = `${table} has ${formatCount(total, 'violation')} (${kinds}) among ${scope}.${more}`
  return joinTexts([...faults.map(({ message, fix }) => joinTexts([message, fix])), summary], '\n')
}

export function addValidateCommand(program: Command): void {
  program
    .command('validate')
    .description('read a whole table and list invalid values, mixed SRIDs, changed files and wrong statistics')
    .argument(...TABLE_ARGUMENT)
    .option('--snapshot <id>', 'validate an earlier snapshot', parseSnapshotId)
    .option('--max-faults <count>', 'how many violations of each kind to list (default: 100)', parseCount)
    .option('--workers <n>', 'threads for a large table (default: one per core, up to 8)', parseCount)
    .action(async (table: string, flags: Omit<ValidateOptions, 'table'>, command: Command) => {
      const { validateTable } = await import('../../actions/validate/validate.js')
      const result = await runWithContext(command, (context) => validateTable(context, { ...flags, table }))
      if (!result.valid) process.exitCode = 1
      printResult(command, result, describeValidation)
    })
}
