import { sumBy } from '../common/collections.js'
import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { MiB } from '../common/units.js'
import { findTextFormat } from '../data/text/extensions.js'
import { getBaseName } from '../storage/location.js'
import { createExclusionMatcher } from './exclusion.js'
import type { OmittedFile } from './source.js'

/** Documents, images, checksums, scripts and the companions of GIS files, which are data in no source. */
const SIDECAR_NAME = new RegExp(
  '^(readme|licen[cs]e|notice|changelog|copying|makefile|(md5|sha\\d+)sums)$|^(readme|licen[cs]e)\\.txt$|^thumbs\\.db$|' +
    '\\.(md|rst|html?|pdf|docx?|png|jpe?g|gif|svg|ya?ml|toml|ini|cff|crc|md5|sha\\d*|asc|sig|sh|py|ipynb|r|sql|' +
    'prj|cpg|qix|csvt|qml|qmd|sld|qgs|qgz|xsd|metadata|manifest)$',
  'i',
)
/** Names that are data only in a table that a catalog declares as text. */
const PLAIN_TEXT_NAME = /\.(txt|log|xml)$/i
const JSON_NAME = /\.json(\.gz)?$/i
/** `.json` files beside other data are metadata unless they exceed both this size and the size of that data. */
const MAX_JSON_SIDECAR_BYTES = 16 * MiB

type ListedFile = Omit<OmittedFile, 'reason'> & { archived?: boolean }

export interface SelectionOptions {
  /** The directory that relative patterns of `exclude` start from. */
  directory: string
  exclude?: string[]
  /** The format that a catalog declares for every data file. Without one, the file names decide. */
  declaredFormat?: 'parquet' | 'text'
}

function createMixedFormatsError(text: ListedFile, other: ListedFile): RejectedError {
  const extension = /\.\w+(\.gz)?$/i.exec(text.location)?.[0]
  return new RejectedError(
    'UNSUPPORTED_SOURCE',
    `The source has data in two formats, which may hold the same rows: ${text.location} and ${other.location}.`,
    {
      file: text.location,
      fix: buildMessage`Add ${referToOption('exclude', [`*${extension}`])}, or exclude the other files.`,
    },
  )
}

/** Returns the `files` that are not data, by name. Throws `RejectedError` if the data has two formats. */
function findSidecars(files: ListedFile[], declaredFormat: SelectionOptions['declaredFormat']): ListedFile[] {
  const [sidecars, json, records, parquet]: ListedFile[][] = [[], [], [], []]
  for (const file of files) {
    const name = getBaseName(file.location)
    if (SIDECAR_NAME.test(name) || (declaredFormat !== 'text' && PLAIN_TEXT_NAME.test(name))) sidecars.push(file)
    else (JSON_NAME.test(name) ? json : findTextFormat(name) ? records : parquet).push(file)
  }
  if (declaredFormat === 'text') return sidecars
  if (declaredFormat === 'parquet') return sidecars.concat(json, records)
  if (records.length > 0 && parquet.length > 0) throw createMixedFormatsError(records[0], parquet[0])
  const data = records.length > 0 ? records : parquet
  if (data.length === 0 || json.length === 0) return sidecars
  const sumSizes = (selected: ListedFile[]): number => sumBy(selected, ({ size }) => size)
  if (sumSizes(json) > Math.max(MAX_JSON_SIDECAR_BYTES, sumSizes(data))) throw createMixedFormatsError(json[0], data[0])
  return sidecars.concat(json)
}

/** Splits `listed` into the files to ingest and those that are excluded, sidecars or archived, keeping their order. */
export function selectDataFiles<File extends ListedFile>(
  listed: File[],
  { directory, exclude, declaredFormat }: SelectionOptions,
): { files: File[]; omittedFiles: OmittedFile[] } {
  const isExcluded = createExclusionMatcher(directory, exclude)
  const reasons = new Map<ListedFile, OmittedFile['reason']>()
  for (const file of listed) if (isExcluded(file.location)) reasons.set(file, 'excluded')
  const included = listed.filter((file) => !reasons.has(file))
  for (const file of findSidecars(included, declaredFormat)) reasons.set(file, 'sidecar')
  for (const file of included) if (file.archived && !reasons.has(file)) reasons.set(file, 'archived')
  return {
    files: listed.filter((file) => !reasons.has(file)),
    omittedFiles: Array.from(reasons, ([{ location, size, version, partition }, reason]) => ({
      location,
      size,
      version,
      partition,
      reason,
    })),
  }
}
