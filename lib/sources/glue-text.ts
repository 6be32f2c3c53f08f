import { createHash } from 'node:crypto'
import type { Column, StorageDescriptor } from '@aws-sdk/client-glue'
import type { GlueTable } from '../catalog/glue-api.js'
import type { CsvOptions } from '../data/text/csv/csv-format.js'
import type { JsonOptions } from '../data/text/json/json-format.js'
import { type TextDeclaration, toByteString } from '../data/text/text-format.js'
import { parseGlueType } from '../types/glue.js'
import { mapFields } from '../types/map-fields.js'
import type { Field, Type } from '../types/type.js'
import { SkippedSourceError } from './source.js'

type Parameters = Record<string, string | undefined>

/** The members that each file of a text table has. A file is ingested again when its `revision` changes. */
export interface DeclaredText {
  declaration: TextDeclaration
  revision: string
}

export type TextDeclarer = (partition?: StorageDescriptor) => DeclaredText

/** Hive's delimiters for values that are nested deeper than a map. */
const DEEP_DELIMITERS = ['\x04', '\x05', '\x06', '\x07', '\x08']

/** Returns the character of a Hive delimiter parameter, which is a character or the decimal value of a byte. */
function parseDelimiter(text: string | undefined): string | undefined {
  if (!text) return undefined
  if (/^-?\d{1,3}$/.test(text)) return String.fromCharCode(Number(text) & 0xff)
  return text === '\\t' ? '\t' : toByteString(text[0])
}

function readLazySimpleOptions(parameters: Parameters): Omit<CsvOptions, 'headerLineCount'> {
  const delimiter = parseDelimiter(parameters['field.delim'] ?? parameters['serialization.format']) ?? '\x01'
  return {
    syntax: { delimiter, newline: '\n', escape: parseDelimiter(parameters['escape.delim']) },
    nullText: toByteString(parameters['serialization.null.format'] ?? '\\N'),
    nestedDelimiters: [
      // Hive 2 misspells this parameter.
      parseDelimiter(parameters['collection.delim'] ?? parameters['colelction.delim']) ?? '\x02',
      parseDelimiter(parameters['mapkey.delim']) ?? '\x03',
      ...DEEP_DELIMITERS,
    ],
  }
}

function readOpenCsvOptions(parameters: Parameters): Omit<CsvOptions, 'headerLineCount'> {
  const getCharacter = (name: string): string | undefined =>
    parameters[name] === '\\t' ? '\t' : toByteString(parameters[name]?.[0] ?? '') || undefined
  const [quote, escapeCharacter] = [getCharacter('quoteChar') ?? '"', getCharacter('escapeChar')]
  return {
    syntax: {
      delimiter: getCharacter('separatorChar') ?? ',',
      newline: '\n',
      quote,
      // A doubled quote is always a quote.
      escape: escapeCharacter === quote ? undefined : (escapeCharacter ?? '\\'),
    },
    nestedDelimiters: ['\x02', '\x03', ...DEEP_DELIMITERS],
  }
}

function findSerDe({ InputFormat, SerdeInfo }: StorageDescriptor = {}): string | undefined {
  // A symlink table has a text SerDe too, but its files list other files.
  if (!InputFormat?.endsWith('.TextInputFormat')) return undefined
  return /\.(LazySimpleSerDe|OpenCSVSerde|JsonSerDe)$/.exec(SerdeInfo?.SerializationLibrary ?? '')?.[1]
}

/** Returns whether `descriptor` is that of delimited text or JSON. */
export function isTextDescriptor(descriptor: StorageDescriptor | undefined): boolean {
  return findSerDe(descriptor) !== undefined
}

/** Returns the type in which a column of the Glue type `type` is decoded. */
function toDecodedType(type: Type): Type {
  if (type.kind === 'int') return { kind: 'int', bits: type.bits === 64 ? 64 : 32, signed: true }
  if (type.kind === 'timestamp') return { kind: 'timestamp', unit: 'us', utc: type.utc }
  // A crawler describes a GeoJSON geometry as a struct, which fits only one of its types.
  const hasMember = (name: string): boolean =>
    type.kind === 'struct' && type.fields.some((field) => field.name === name)
  const isGeoJson = hasMember('type') && (hasMember('coordinates') || hasMember('geometries'))
  return isGeoJson || ['string', 'union', 'other'].includes(type.kind) ? { kind: 'string' } : type
}

function parseColumns(columns: Column[]): Field[] {
  const fields = columns.map(({ Name = '', Type = '' }) => ({ name: Name, type: parseGlueType(Type), required: false }))
  return mapFields({ kind: 'struct', fields }, (field) => ({ ...field, type: toDecodedType(field.type) })).fields
}

/** Returns the columns of a partition, which has those that its table had when it was added, under their new names. */
function applyRenames(columns: Column[], tableColumns: Column[]): Column[] {
  const hasColumn = (list: Column[], { Name }: Column): boolean => list.some((column) => column.Name === Name)
  return columns.map((column, index) => {
    const renamed = tableColumns[index]
    return renamed && !hasColumn(tableColumns, column) && !hasColumn(columns, renamed) ? renamed : column
  })
}

function buildDeclaration(table: GlueTable, name: string, partition?: StorageDescriptor): TextDeclaration {
  const descriptor = (isTextDescriptor(partition) ? partition : table.StorageDescriptor) as StorageDescriptor
  const parameters: Parameters = { ...descriptor.SerdeInfo?.Parameters, ...table.Parameters, ...descriptor.Parameters }
  const tableColumns = table.StorageDescriptor?.Columns ?? []
  const serDe = findSerDe(descriptor)
  if (serDe === 'JsonSerDe') {
    const columns = parseColumns(tableColumns)
    const memberNames = columns.map((column) => parameters[`mapping.${column.name}`] ?? column.name)
    const options: JsonOptions = { memberNames, ignoresCase: parameters['case.insensitive']?.toLowerCase() !== 'false' }
    // A crawler describes a FeatureCollection as one row, whereas each of its features is one.
    const isCollection = tableColumns.some(
      ({ Name, Type = '' }) => Name === 'features' && /^array<struct<.*geometry:/.test(Type),
    )
    return { format: 'json', columns: isCollection ? [] : columns, options }
  }
  if (Number(parameters['skip.footer.line.count'] ?? 0) !== 0) {
    throw new SkippedSourceError('UNSUPPORTED_SOURCE', `${name} sets skip.footer.line.count, which is not supported.`, {
      table: name,
    })
  }
  const options: CsvOptions = {
    ...(serDe === 'OpenCSVSerde' ? readOpenCsvOptions(parameters) : readLazySimpleOptions(parameters)),
    headerLineCount: Number(parameters['skip.header.line.count'] ?? 0),
  }
  const columns = descriptor.Columns?.length ? applyRenames(descriptor.Columns, tableColumns) : tableColumns
  return { format: 'csv', columns: parseColumns(columns), options }
}

/** Returns a function that tells how the files of the text table `table`, or of one of its partitions, are read. */
export function createTextDeclarer(table: GlueTable, name: string): TextDeclarer {
  const byRevision = new Map<string, DeclaredText>()
  return (partition) => {
    const declaration = buildDeclaration(table, name, partition)
    const revision = createHash('sha256').update(JSON.stringify(declaration)).digest('hex').slice(0, 16)
    if (!byRevision.has(revision)) byRevision.set(revision, { declaration, revision })
    return byRevision.get(revision) as DeclaredText
  }
}
