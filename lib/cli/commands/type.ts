import { type Command, Option } from 'commander'
import { RejectedError } from '../../common/errors.js'
import { formatFieldPath, getChildFields, type Type, walkFields } from '../../types/type.js'
import { printResult } from '../session.js'

const PRINTERS = {
  glue: async (type: Type) => (await import('../../types/glue-printer.js')).printGlueType(type),
  arrow: async (type: Type) => (await import('../../types/arrow.js')).printArrowType(type),
  iceberg: printIcebergType,
  postgres: async (type: Type) => (await import('../../types/postgres.js')).printPostgresType(type),
}

async function printIcebergType(type: Type): Promise<unknown> {
  const { assignFieldIds, serializeType } = await import('../../iceberg/schema.js')
  const { createUnsupportedTypeError } = await import('../../types/glue-printer.js')
  const numbered = assignFieldIds(type)
  for (const { field, fieldPath } of walkFields(numbered)) {
    try {
      if (getChildFields(field.type).length === 0) serializeType(field.type)
    } catch (error) {
      if (!(error instanceof RejectedError)) throw error
      throw createUnsupportedTypeError('Iceberg', field.type, [formatFieldPath(fieldPath)])
    }
  }
  return serializeType(numbered)
}

export function addTypeCommand(program: Command): void {
  program
    .command('type')
    .description('parse a Glue, Athena or Hive type and print it for another system')
    .argument('<type>', "a type string, such as 'array<struct<id:int,tags:map<string,string>>>'")
    .addOption(new Option('--as <system>', 'how to print it').choices(Object.keys(PRINTERS)).default('glue'))
    .action(async (text: string, { as }: { as: keyof typeof PRINTERS }, command: Command) => {
      const { parseGlueType } = await import('../../types/glue.js')
      const type = await PRINTERS[as](parseGlueType(text))
      printResult(command, { as, type }, () => (as === 'iceberg' ? JSON.stringify(type, null, 2) : String(type)))
    })
}
