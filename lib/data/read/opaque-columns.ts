import { mapConcurrently } from '../../common/concurrency.js'
import { CorruptError, RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import type { ParquetFile } from '../../parquet/file.js'
import { getStoredGroup } from '../../parquet/schema-reader.js'
import type { Storage } from '../../storage/storage.js'
import { mapFields } from '../../types/map-fields.js'
import { isOpaque, omitFields } from '../../types/opaque.js'
import { type Field, type FieldWithPath, formatFieldPath, type StructType, walkFields } from '../../types/type.js'
import { DataFileReader, openDataFile } from './data-file-reader.js'
import { addNameMappingIfNeeded, createFieldPathMatcher } from './field-matching.js'
import type { FileScanTask } from './file-scan-task.js'
import { indexLeavesById, type ReadTarget } from './read-target.js'

const CONCURRENT_FOOTERS = 8
/** Fields inside an opaque field get ids from here on. These identify columns during a rewrite and are never written. */
const FIRST_INNER_ID = 2 ** 30

/** The Parquet layout of each opaque field that a file has, by field id. */
type Layouts = Map<number, Pick<Field, 'type' | 'stored'>>

function listOpaqueFields(schema: StructType): FieldWithPath[] {
  return [...walkFields(schema)].filter(({ field }) => isOpaque(field.type))
}

/** Returns the layouts in `file`. Throws if it stores an opaque field of `target` as anything but a group of leaves. */
function getOpaqueLayouts(file: ParquetFile, target: ReadTarget): Layouts {
  const layouts: Layouts = new Map()
  for (const { field, fieldPath } of listOpaqueFields(target.schema)) {
    const fileField = createFieldPathMatcher(file, addNameMappingIfNeeded(file, target))(fieldPath)[
      fieldPath.length - 1
    ]
    if (!fileField || fileField.type.kind === 'null') continue
    const context = { file: file.location, column: formatFieldPath(fieldPath) }
    const subject = `Column ${context.column} of ${context.file}`
    if (fileField.type.kind !== 'struct') {
      throw new RejectedError(
        'SCHEMA_MISMATCH',
        `${subject} has the type ${fileField.type.kind}, expected a Parquet group.`,
        context,
      )
    }
    if ([{ field: fileField }, ...walkFields(fileField.type)].some((nested) => isOpaque(nested.field.type))) {
      throw new CorruptError(
        'CORRUPT_DATA_FILE',
        `${subject} has a Parquet group without columns, so its values are missing.`,
        {
          ...context,
          fix: buildMessage`If a rewrite wrote this file, restore the snapshot before it with ${referToJob('rollback')}.`,
        },
      )
    }
    layouts.set(field.id as number, { type: fileField.type, stored: getStoredGroup(file, fileField) })
  }
  return layouts
}

/** Returns `schema` with each opaque field in its layout. One without a layout is null in every row, and is omitted. */
function applyLayouts(schema: StructType, layouts: Layouts): StructType {
  let nextId = FIRST_INNER_ID
  const expanded = mapFields(schema, (field) => {
    const layout = layouts.get(field.id as number)
    return layout
      ? { ...field, ...layout, type: mapFields(layout.type, (inner) => ({ ...inner, id: nextId++ })) }
      : field
  })
  return omitFields(expanded, isOpaque)
}

/** Throws if `schema` omits a parent of an opaque field that `file` has, since its nulls and lengths would be lost. */
function assertParentsKept(file: ParquetFile, target: ReadTarget, layouts: Layouts): void {
  const absent = listOpaqueFields(target.schema).filter(
    ({ field, fieldPath }) => fieldPath.length > 1 && !layouts.has(field.id as number),
  )
  if (absent.length === 0) return
  const keptIds = new Set(Array.from(walkFields(applyLayouts(target.schema, layouts)), ({ field }) => field.id))
  for (const { fieldPath } of absent) {
    const depth = createFieldPathMatcher(file, addNameMappingIfNeeded(file, target))(fieldPath.slice(0, -1)).length
    if (depth === 0 || keptIds.has(fieldPath[depth - 1].id)) continue
    const column = formatFieldPath(fieldPath.slice(0, depth))
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `${file.location} has column ${column} without ${formatFieldPath(fieldPath)}, and cannot be rewritten without losing that column.`,
      { file: file.location, column, fix: 'Compact the file with the engine that wrote it.' },
    )
  }
}

function areCompatible(a: Layouts, b: Layouts): boolean {
  return [...a].every(([id, { stored }]) => !b.has(id) || b.get(id)?.stored?.elements === stored?.elements)
}

/**
 * Splits each of `groups` into groups whose files store every opaque field of `target` in one layout, and gives each
 * the `schema` in which its files are read and written. Returns `groups` itself if `target` has no opaque field.
 */
export async function splitByLayout<Group extends { files: FileScanTask[]; schema?: StructType }>(
  storage: Storage,
  target: ReadTarget,
  groups: Group[],
): Promise<Group[]> {
  if (listOpaqueFields(target.schema).length === 0) return groups
  const result: Group[] = []
  for (const group of groups) {
    const fileLayouts = await mapConcurrently(group.files, CONCURRENT_FOOTERS, async (task) => {
      const { parquet } = await openDataFile(storage, task, target)
      const layouts = getOpaqueLayouts(parquet, target)
      assertParentsKept(parquet, target, layouts)
      return layouts
    })
    const subgroups: { layouts: Layouts; files: FileScanTask[] }[] = []
    for (const [index, layouts] of fileLayouts.entries()) {
      const subgroup = subgroups.find((candidate) => areCompatible(candidate.layouts, layouts))
      if (!subgroup) subgroups.push({ layouts, files: [group.files[index]] })
      else {
        subgroup.files.push(group.files[index])
        subgroup.layouts = new Map([...layouts, ...subgroup.layouts])
      }
    }
    result.push(
      ...subgroups.map(({ layouts, files }) => ({ ...group, files, schema: applyLayouts(target.schema, layouts) })),
    )
  }
  return result
}

/** Returns `target` with the schema of `group`, if `splitByLayout` gave it one. */
export function getGroupTarget<Target extends ReadTarget>(target: Target, { schema }: { schema?: StructType }): Target {
  return schema ? { ...target, schema } : target
}

/** Decodes every leaf that `file` has for the opaque fields of `target`. Throws if one is missing or corrupt. */
export async function readOpaqueColumns(
  storage: Storage,
  task: FileScanTask,
  file: ParquetFile,
  target: ReadTarget,
): Promise<void> {
  const layouts = getOpaqueLayouts(file, target)
  if (layouts.size === 0) return
  const schema = applyLayouts(target.schema, layouts)
  const reader = new DataFileReader(
    storage,
    { ...task, deletes: [] },
    addNameMappingIfNeeded(file, { ...target, schema }),
    file,
  )
  const fieldIds = [...indexLeavesById(schema).keys()].filter((id) => id >= FIRST_INNER_ID)
  for (const rowGroup of file.rowGroups) for await (const _batch of reader.readBatches({ rowGroup, fieldIds }));
}
