import fc from 'fast-check'
import Papa from 'papaparse'
import { expect, test } from 'vitest'
import { ByteText } from '../../../../lib/data/text/cells.js'
import { parseRecords } from '../../../../lib/data/text/csv/csv-parser.js'
import { JsonSplitter } from '../../../../lib/data/text/json/json-splitter.js'
import { skipValue } from '../../../../lib/data/text/json/json-syntax.js'

const RUNS = { seed: 1, numRuns: 3000 }
const joinTokens = (...tokens) =>
  fc.array(fc.constantFrom(...tokens), { maxLength: 14, size: 'max' }).map((parts) => parts.join(''))

test('CSV has the records and the first malformed quote that Papa Parse finds', () => {
  const texts = joinTokens(',', ',', '\n', '"', '""', '"a"', 'b', ' ', '\0', '\xe9')
  fc.assert(
    fc.property(texts, (text) => {
      const records = parseRecords(Buffer.from(text, 'latin1'), { delimiter: ',', newline: '\n', quote: '"' }, true)
      const { data, errors } = Papa.parse(text, { delimiter: ',', newline: '\n' })
      expect(records.malformedIndex).toBe(errors[0]?.row)
      if (errors.length > 0) return
      const fields = Array.from({ length: records.count }, (_, record) => records.listFields(record))
      expect(fields).toEqual(text.endsWith('\n') ? data.slice(0, -1) : data)
    }),
    RUNS,
  )
})

test('JSON is valid exactly if JSON.parse accepts it', () => {
  const edits = fc.constantFrom('', ...'"\\,:[]{}0-+.eEu \n\t\0tx')
  fc.assert(
    fc.property(fc.json({ maxDepth: 3 }), fc.nat(), edits, fc.nat(1), (json, index, edit, removedLength) => {
      const offset = index % json.length
      const source = `[${json.slice(0, offset)}${edit}${json.slice(offset + removedLength)}]`
      const { bytes, length } = new ByteText([Buffer.from(source)])
      if (skipValue(bytes, 0, 0) === length) JSON.parse(source)
      else expect(() => JSON.parse(source)).toThrow(SyntaxError)
    }),
    RUNS,
  )
})

test('JSON records, lines and errors do not depend on the chunks', () => {
  const split = (chunks) => {
    const splitter = new JsonSplitter('x', () => true)
    const results = []
    try {
      for (const parts of [...chunks.map((chunk) => splitter.push(chunk)), splitter.end()]) {
        for (const part of parts) {
          if (!part.records) results.push([part.line, String(part.bytes)])
          for (const { line, start, end } of part.records ?? [])
            results.push([line, part.offset + start, part.text.slice(start, end)])
        }
      }
    } catch (error) {
      results.push(error.message)
    }
    return results
  }
  const texts = joinTokens(
    '{"a":"é\\"}"}',
    '{"a":\n[1]}',
    '{"features":[',
    '[',
    ']',
    '}',
    ']}',
    '{a}',
    ',',
    '\n',
    '\ufeff',
    '"',
  )
  fc.assert(
    fc.property(texts, fc.integer({ min: 1, max: 9 }), (text, size) => {
      const bytes = Buffer.from(text)
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
        bytes.subarray(index * size, (index + 1) * size),
      )
      expect(split(chunks)).toEqual(split([bytes]))
    }),
    RUNS,
  )
})
