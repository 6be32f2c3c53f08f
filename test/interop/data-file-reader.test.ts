import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { corpus, listCorpusFiles } from '../support/corpus.js'
import { rewriteFiles } from '../support/rewrite.js'
import { callPython } from './support/programs.js'

// pyarrow rejects this file, so the unit suite checks it with DuckDB.
const UNREADABLE_BY_PYARROW = /incorrect_map_schema/

describe.skipIf(!corpus)('a public Parquet file is rewritten with the values that pyarrow reads', () => {
  it.each(listCorpusFiles('parquet').filter((name) => !UNREADABLE_BY_PYARROW.test(name)))('%s', async (name) => {
    const source = join(corpus, name)
    const { paths } = await rewriteFiles([source], { rewriteOptions: { rowGroupRows: 700 } })
    const rewritten = await Promise.all(paths.map((file) => callPython('read_parquet_rows', { file })))
    expect(rewritten.flat()).toEqual(await callPython('read_parquet_rows', { file: source }))
  })
})
