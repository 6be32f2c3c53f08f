import { assembleRowsAs } from '../../lib/parquet/assemble.js'
import { ChunkReader } from '../../lib/parquet/chunk-reader.js'
import { decodeScalars } from '../../lib/parquet/scalars.js'
import { openSourceFile } from '../../lib/sources/open-source-file.js'
import { formatType } from '../../lib/types/glue-printer.js'

/** Returns the column types and the rows of the listed text file `listed`. */
export async function readTextFile(storage, listed) {
  const file = await openSourceFile(storage, listed)
  const batches = []
  for (const rowGroup of file.rowGroups) {
    const columns = await Promise.all(
      file.leaves.map((leaf) => new ChunkReader(file, rowGroup, leaf).read(rowGroup.rowCount)),
    )
    batches.push(assembleRowsAs(file.schema, columns, rowGroup.rowCount, decodeScalars))
  }
  const types = Object.fromEntries(file.schema.fields.map(({ name, type }) => [name, formatType(type)]))
  return { types, rows: batches.flat() }
}
