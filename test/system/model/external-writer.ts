import { randomUUID } from 'node:crypto'
import { DELETE_FILE_PATH_ID, DELETE_POSITION_ID } from '../../../lib/iceberg/data-file.js'
import { getCurrentSchema, setCurrentSchema } from '../../../lib/iceberg/schema.js'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import { commitAsExternalWriter } from '../../support/user-managed-table.js'
import { encodeParquet } from './source-model.js'

export const EXTERNAL_FILE_NAME = '/data/other-engine-'

const POSITION_DELETE = {
  kind: 'struct',
  fields: [
    { id: DELETE_FILE_PATH_ID, name: 'file_path', required: true, type: { kind: 'string' } },
    { id: DELETE_POSITION_ID, name: 'pos', required: true, type: { kind: 'int', bits: 64, signed: true } },
  ],
}

/** Commits as Iceberg Java does: without the source index in its summary, and dropping what Havasu added to the metadata. */
export class ExternalWriter {
  constructor(
    private readonly storage,
    private readonly catalog,
    private readonly table,
  ) {}

  async setProperty() {
    const { metadata } = this.table
    await this.commit({ ...metadata, properties: { ...metadata.properties, owner: randomUUID() } })
  }

  async addColumn() {
    const { metadata } = this.table
    const column = { name: `added${metadata['last-column-id']}`, type: { kind: 'string' }, required: false }
    await this.commit(
      setCurrentSchema(metadata, { kind: 'struct', fields: [...getCurrentSchema(metadata).fields, column] }),
    )
  }

  async append(rows) {
    const isText = this.schema.fields.some(({ name, type }) => name === 'size' && type.kind === 'string')
    const stored = isText ? rows.map((row) => ({ ...row, size: String(row.size) })) : rows
    await this.snapshot({ operation: 'append', add: [await this.write('data', this.schema, stored, rows[0].part)] })
  }

  async deleteByPosition(file, row) {
    const rows = [{ file_path: file.location, pos: row.position }]
    await this.snapshot({
      operation: 'delete',
      add: [await this.write('position-deletes', POSITION_DELETE, rows, row.part)],
    })
  }

  async deleteByEquality(row) {
    const fields = this.schema.fields.filter(({ name }) => name === 'id')
    const file = await this.write('equality-deletes', { kind: 'struct', fields }, [row], row.part)
    await this.snapshot({ operation: 'delete', add: [{ ...file, equalityIds: [fields[0].id] }] })
  }

  /** Replaces files of one partition with one that holds `rows`: a compaction, or a copy-on-write delete. */
  async rewrite(files, rows, operation) {
    const add = rows.length > 0 ? [await this.write('data', this.schema, rows, rows[0].part)] : []
    await this.snapshot({ operation, add, remove: files })
  }

  private get schema() {
    const fields = getCurrentSchema(this.table.metadata).fields
    return { kind: 'struct', fields: fields.map((field) => ({ ...field, name: field.name.toLowerCase() })) }
  }

  private async write(content, schema, rows, part) {
    const { metadata } = this.table
    const location = `${metadata.location}${EXTERNAL_FILE_NAME}${randomUUID()}.parquet`
    const bytes = await encodeParquet(schema, rows)
    await this.storage.write(location, bytes)
    return {
      content,
      location,
      specId: metadata['default-spec-id'],
      partition: [part],
      rows: rows.length,
      size: bytes.length,
    }
  }

  private async snapshot(change) {
    await this.commit(await writeSnapshot(this.storage, this.table.metadata, { ...change, havasuBounds: false }))
  }

  private async commit(metadata) {
    await commitAsExternalWriter({ catalog: this.catalog }, this.table.name, () => metadata)
  }
}
