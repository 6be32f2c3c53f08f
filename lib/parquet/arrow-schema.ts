import type { Field } from 'apache-arrow'

/** The footer key under which pyarrow and arrow-rs store the Arrow schema, in base64. */
export const ARROW_SCHEMA_KEY = 'ARROW:schema'

/** An encapsulated message starts with this marker and its length. Arrow before 0.15 omitted the marker. */
const CONTINUATION_MARKER = 0xffffffff

/** Consecutive files of a source usually have the same schema. */
let cached: { encoded: string; fields: Field[] | undefined } | undefined

/**
 * Decodes `encoded`, the value of `ARROW_SCHEMA_KEY`, and returns its top-level fields, which callers must not modify.
 * Returns undefined if the schema is corrupt or has a type that apache-arrow does not support.
 */
export async function decodeArrowSchema(encoded: string): Promise<Field[] | undefined> {
  if (cached?.encoded === encoded) return cached.fields
  const { Message } = await import('apache-arrow/ipc/metadata/message')
  const bytes = Buffer.from(encoded, 'base64')
  let fields: Field[] | undefined
  try {
    const message = Message.decode(bytes.subarray(bytes.readUInt32LE() === CONTINUATION_MARKER ? 8 : 4))
    fields = (message.header() as { fields: Field[] }).fields
  } catch {
    fields = undefined
  }
  cached = { encoded, fields }
  return fields
}
