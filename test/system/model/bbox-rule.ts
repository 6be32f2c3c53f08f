import { EXTERNAL_FILE_NAME } from './external-writer.js'

const BOUND_COLUMNS = ['geom_xmin', 'geom_ymin', 'geom_xmax', 'geom_ymax']

/** Returns the position of a row's point, which is NaN for a null or empty one. */
export const getPosition = ({ geom }) =>
  [5, 13].map((offset) => (geom ? Buffer.from(geom).readDoubleLE(offset) : Number.NaN))

function hasBboxColumns(metadata, schemaId) {
  const schema = metadata.schemas.find((item) => item['schema-id'] === schemaId)
  return schema?.fields.some(({ name }) => name.toLowerCase() === BOUND_COLUMNS[0]) ?? false
}

/** The model's coordinates are small integers, which rounding to float32 does not change. */
function hasRightBbox(row) {
  const position = getPosition(row)
  return BOUND_COLUMNS.every((column, index) => Object.is(row[column] ?? Number.NaN, position[index % 2]))
}

const listWrongFiles = (files) =>
  files.filter(({ contents }) => !contents.every(hasRightBbox)).map(({ location }) => location)

/** Returns the `files` with a wrong bbox value that geoberg added while the table had bbox columns. */
export function listFilesAddedWithoutBboxes(metadata, files) {
  const schemaIds = new Map(metadata.snapshots.map((snapshot) => [snapshot['snapshot-id'], snapshot['schema-id']]))
  return listWrongFiles(
    files.filter(
      ({ location, snapshotId }) =>
        !location.includes(EXTERNAL_FILE_NAME) && hasBboxColumns(metadata, schemaIds.get(snapshotId)),
    ),
  )
}

/** Returns the `files` of which a filter on the table's bbox columns could miss a row, or undefined if it has none. */
export function listFilesWithoutBboxes(metadata, files) {
  return hasBboxColumns(metadata, metadata['current-schema-id']) ? listWrongFiles(files) : undefined
}
