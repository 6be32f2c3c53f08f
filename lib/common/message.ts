export type OptionValue = string | number | bigint | boolean | readonly string[] | Readonly<Record<string, string>>

/** An option by its name in the library, such as `memoryBytes`, with the value that a message suggests for it. */
export interface OptionReference {
  option: string
  value?: OptionValue
}

/** A job by its name in the library, such as `setGeometry`, with its options. Undefined options are left out. */
export interface JobReference {
  job: string
  options: Record<string, OptionValue | undefined>
}

export type MessagePart = string | OptionReference | JobReference

/** The syntax in which one interface (the library, the command line or the pipeline) writes options and jobs. */
export interface Notation {
  formatOption(reference: OptionReference): string
  formatJob(reference: JobReference): string
}

/** Text for the user that refers to options or jobs, so that each interface can write them in its own `Notation`. */
export class Message {
  constructor(readonly parts: readonly MessagePart[]) {}

  toString(): string {
    return renderText(this, LIBRARY_NOTATION)
  }

  toJSON(): string {
    return this.toString()
  }
}

export type MessageText = string | Message

/** Tag for a template literal that interpolates a `Message`, such as that of `referToOption`. Other values are text. */
export function buildMessage(strings: TemplateStringsArray, ...values: unknown[]): Message {
  const toParts = (value: unknown): readonly MessagePart[] => (value instanceof Message ? value.parts : [String(value)])
  return new Message(strings.flatMap((text, index) => (index === 0 ? [text] : [...toParts(values[index - 1]), text])))
}

/** Joins `texts` with `separator`, leaving out those that are undefined or the empty string. */
export function joinTexts(texts: readonly (MessageText | undefined)[], separator = ' '): Message {
  const parts = texts.flatMap((text) => (text ? [separator, ...buildMessage`${text}`.parts] : []))
  return new Message(parts.slice(1))
}

/** Returns a message that names `option`, with `value` if one is suggested. */
export function referToOption(option: string, value?: OptionValue): Message {
  return new Message([{ option, value }])
}

/** Returns a message that shows how to run `job` with `options`. */
export function referToJob(job: string, options: JobReference['options'] = {}): Message {
  return new Message([{ job, options }])
}

/** Returns `text` with its options and jobs written in `notation`. */
export function renderText(text: MessageText, notation: Notation): string {
  if (typeof text === 'string') return text
  const renderPart = (part: MessagePart): string =>
    typeof part === 'string' ? part : 'job' in part ? notation.formatJob(part) : notation.formatOption(part)
  return text.parts.map(renderPart).join('')
}

const formatProperty = (name: string, value: OptionValue): string =>
  `${name}: ${typeof value === 'bigint' ? `${value}n` : JSON.stringify(value)}`

/** Writes `convert: true` and `sync(context, { table: "db.t" })`. */
export const LIBRARY_NOTATION: Notation = {
  formatOption: ({ option, value }) => (value === undefined ? option : `\`${formatProperty(option, value)}\``),
  formatJob({ job, options }) {
    const properties = Object.entries(options).flatMap(([name, value]) =>
      value === undefined ? [] : [formatProperty(name, value)],
    )
    return properties.length === 0 ? `\`${job}()\`` : `\`${job}(context, { ${properties.join(', ')} })\``
  },
}
