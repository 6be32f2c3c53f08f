import type { InspectedColumn, InspectedGeometry, Inspection } from '../../actions/inspect/inspect.js'
import { describeReasons } from '../../actions/sync/conversion-policy.js'
import {
  buildMessage,
  joinTexts,
  type MessageText,
  type Notation,
  referToJob,
  renderText,
} from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { GEOMETRY_ENCODINGS } from '../../types/type.js'

const MAX_NAME_WIDTH = 32
const MAX_TYPE_WIDTH = 84

export function describeInspection(source: string, inspection: Inspection, notation: Notation): string {
  const { files, rows, columns } = inspection
  const width = Math.min(
    MAX_NAME_WIDTH,
    columns.reduce((widest, { name }) => Math.max(widest, name.length), 0),
  )
  const typeLines = columns.map(({ name, type, partitionKey }) => {
    const typeText = type.length > MAX_TYPE_WIDTH ? `${type.slice(0, MAX_TYPE_WIDTH - 3)}...` : type
    return `  ${name.padEnd(width)}  ${typeText}${partitionKey ? '  (partition key)' : ''}`
  })
  const truncationNote = columns.some(({ type }) => type.length > MAX_TYPE_WIDTH)
    ? ['  (--json has the types in full)']
    : []
  const sections = [
    [`${source}: ${formatCount(files, 'file')}, ${formatCount(rows, 'row')}`],
    [...typeLines, ...truncationNote],
    ...columns.map(describeDetection),
    describeMigration(inspection),
    suggestNextSteps(source, inspection),
  ]
  const text = sections
    .flatMap((lines) => (lines.length > 0 ? renderText(joinTexts(lines, '\n'), notation) : []))
    .join('\n\n')
  // Names come from files, and may contain terminal control characters.
  return text.replace(/[^\P{Cc}\n]/gu, '\uFFFD')
}

function describeDetection({ name, geometry, convertible, passedOver }: InspectedColumn): MessageText[] {
  if (geometry) return [`Geometry column ${name}: ${geometry.encoding}`, ...describeGeometry(geometry)]
  if (convertible)
    return [
      `Column ${name} holds ${convertible.form}, which a conversion makes ${convertible.encoding}`,
      ...describeGeometry(convertible),
    ]
  return passedOver ? [buildMessage`Column ${name} was rejected: ${passedOver}`] : []
}

function describeGeometry({ geometryTypes, crs, edges, srids, evidence }: InspectedGeometry): string[] {
  const counts = Object.entries(srids).map(
    ([srid, count]) => `${srid === '0' ? 'none' : srid} (${formatCount(count, 'value')})`,
  )
  const facts = {
    types: geometryTypes.join(', '),
    CRS: crs ?? 'unknown',
    SRIDs: counts.join(', '),
    edges: edges === 'planar' ? '' : edges,
    evidence,
  }
  return Object.entries(facts).flatMap(([label, fact]) => (fact ? `  ${label.padEnd(8)}  ${fact}` : []))
}

function describeMigration({ migration }: Inspection): MessageText[] {
  const { conversion, obstacles = [] } = migration ?? {}
  // The next steps say what to do about missing geometry.
  const listed = obstacles.filter(({ code }) => code !== 'NO_GEOMETRY')
  return [
    ...(conversion ? ['To be converted:', ...describeReasons(conversion).map((phrase) => `  ${phrase}`)] : []),
    ...(listed.length > 0 ? ['Obstacles:', ...listed.map(({ message }) => buildMessage`  ${message}`)] : []),
  ]
}

function suggestNextSteps(source: string, { kind, columns, pointPairs, migration }: Inspection): MessageText[] {
  if (migration?.canMigrate) {
    const [lon, lat] = migration.options.points ?? []
    return [
      ...(lon ? [`No geometry was found, but ${lon} and ${lat} look like longitude and latitude.`] : []),
      buildMessage`Next: ${referToJob('migrate', { ...migration.options })}`,
    ]
  }
  if (kind === 'table' && columns.some((column) => column.convertible))
    return [buildMessage`Next: ${referToJob('migrate', { source, convert: true })}`]
  const lacksGeometry = migration
    ? migration.obstacles.at(-1)?.code === 'NO_GEOMETRY'
    : !columns.some((column) => column.geometry)
  if (!lacksGeometry) return []
  const taggingJob =
    kind === 'source' ? referToJob('migrate', { source }) : referToJob('setGeometry', { table: source })
  const taggingArgument = `${kind === 'source' ? '--geometry ' : ''}<column>=<${GEOMETRY_ENCODINGS.join('|')}>`
  return [
    buildMessage`No geometry was found. To name a column, run ${taggingJob} with ${taggingArgument}.`,
    ...pointPairs.map(
      ({ lon, lat }) =>
        buildMessage`${lon} and ${lat} look like longitude and latitude. To add a point column: ${referToJob('migrate', { source, ...migration?.options, points: [lon, lat] })}`,
    ),
  ]
}
