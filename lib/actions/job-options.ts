import { inspect } from 'node:util'
import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import type { Context } from '../table/context.js'

/** The JavaScript type of an option. The job itself validates the range or meaning of a value. */
export interface OptionType {
  /** Completes "must be", such as `a string`. */
  expected: string
  matches(value: unknown): boolean
  required?: boolean
}

/** The type of each key of `Options`. The compiler rejects a missing or an extra key. */
export type OptionTypes<Options> = Record<keyof Options, OptionType>

const isString = (value: unknown): value is string => typeof value === 'string'
const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null
const defineType = (expected: string, matches: OptionType['matches']): OptionType => ({ expected, matches })

export const STRING = defineType('a string', isString)
export const REQUIRED_STRING = { ...STRING, required: true }
export const STRINGS = defineType('an array of strings', (value) => Array.isArray(value) && value.every(isString))
export const BOOLEAN = defineType('true or false', (value) => typeof value === 'boolean')
export const NUMBER = defineType('a number', (value) => typeof value === 'number' && !Number.isNaN(value))
export const BIGINT = defineType('a bigint', (value) => typeof value === 'bigint')
export const FUNCTION = defineType('a function', (value) => typeof value === 'function')
export const OBJECT = defineType('an object', isObject)
export const ITERABLE = defineType(
  'an iterable or an async iterable',
  (value) => isObject(value) && (Symbol.iterator in value || Symbol.asyncIterator in value),
)

export function allowValues(...values: readonly (string | number)[]): OptionType {
  return defineType(values.map((value) => inspect(value)).join(' or '), (value) => values.includes(value as string))
}

export function allowEither(first: OptionType, second: OptionType): OptionType {
  return defineType(`${first.expected} or ${second.expected}`, (value) => first.matches(value) || second.matches(value))
}

export function allowRecordOf({ expected, matches }: OptionType): OptionType {
  return defineType(
    `an object whose values are ${expected}`,
    (value) => isObject(value) && !Array.isArray(value) && Object.values(value).every(matches),
  )
}

export function allowMethods(...names: string[]): OptionType {
  return defineType(
    `an object with the methods ${names.join(', ')}`,
    (value) => isObject(value) && names.every((name) => FUNCTION.matches(Reflect.get(value, name))),
  )
}

const formatValue = (value: unknown): string => inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 80 })

/** Throws `RejectedError` if `options`, given to `functionName`, has a key or a value that `types` does not allow. */
export function validateOptions(functionName: string, options: unknown, types: Record<string, OptionType>): void {
  if (!isObject(options)) {
    throw new RejectedError(
      'INVALID_OPTION',
      `The options of ${functionName} must be an object, got ${formatValue(options)}.`,
    )
  }
  for (const [option, value] of Object.entries(options)) {
    if (value === undefined || Object.hasOwn(types, option)) continue
    const fix = `Its options are ${Object.keys(types).join(', ')}.`
    throw new RejectedError('INVALID_OPTION', `${functionName} has no option ${option}.`, { option, fix })
  }
  for (const [option, { expected, matches, required }] of Object.entries(types)) {
    const value: unknown = Reflect.get(options, option)
    if (value === undefined ? !required : matches(value)) continue
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption(option)} must be ${expected}, got ${formatValue(value)}.`,
    )
  }
}

/** A job whose options may be left out if none of them is required. */
export type Job<Options, Result> = (
  context: Context,
  ...options: object extends Options ? [options?: Options] : [options: Options]
) => Promise<Result>

/** Returns the library's function `name`, which validates its arguments against `types` and then calls `run`. */
export function defineJob<Options, Result>(
  name: string,
  run: (context: Context, options: Options) => Promise<Result>,
  types: OptionTypes<NoInfer<Options>>,
): Job<Options, Result> {
  return async (context, ...[options = {}]) => {
    if (!isObject(context) || !isObject(context.catalog)) {
      throw new RejectedError(
        'INVALID_OPTION',
        `The first argument of ${name} must be the awaited result of connect(), got ${formatValue(context)}.`,
      )
    }
    validateOptions(name, options, types)
    return run(context, options as Options)
  }
}
