import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { corpus, listCorpusFiles } from '../../support/corpus.js'
import { readRowsWithDuckdb } from '../../support/duckdb.js'
import { rewriteFiles } from '../../support/rewrite.js'

// DuckDB cannot read these, or reads them against the spec. The interop suite checks them with pyarrow.
const UNSUPPORTED_BY_DUCKDB =
  /byte_stream_split_extended|(Avro|Thrift)SingleFieldGroupInList|map_no_value|nested_structs.rust/

describe.skipIf(!corpus)('rewriting a public Parquet file preserves the values that DuckDB reads', () => {
  it.each(listCorpusFiles('parquet').filter((name) => !UNSUPPORTED_BY_DUCKDB.test(name)))('%s', async (name) => {
    const source = join(corpus, name)
    const { paths } = await rewriteFiles([source], { rewriteOptions: { rowGroupRows: 700 } })
    expect(await readRowsWithDuckdb(paths)).toEqual(await readRowsWithDuckdb([source]))
  })
})
