import type { Command } from 'commander'
import { describeResult } from '../describe-result.js'
import { DRY_RUN_FLAG, TABLE_ARGUMENT } from '../flags.js'
import { runAndPrint } from '../session.js'

export function addRegisterCommand(program: Command): void {
  program
    .command('register')
    .description('add an existing Iceberg table to the catalog')
    .argument('<metadata>', "the table's current metadata.json")
    .argument(...TABLE_ARGUMENT)
    .option(...DRY_RUN_FLAG)
    .action(async (metadataLocation: string, table: string, { dryRun }: { dryRun?: boolean }, command: Command) => {
      const { registerTable } = await import('../../actions/register/register.js')
      await runAndPrint(
        command,
        (context) => registerTable(context, { metadataLocation, table, dryRun }),
        (result) => describeResult(result, dryRun),
      )
    })
}
