import { z } from 'zod'
import { RejectedError } from '../common/errors.js'
import { MINUTE_MS } from '../pipeline/contract/durations.js'
import type { PipelineSettings } from '../pipeline/contract/settings.js'
import { TARGET_DATABASE_SUFFIX } from '../pipeline/contract/table-names.js'
import { isWithin } from '../storage/location.js'
import { type GeobergPipelineProps, propsSchema, type ValidProps } from './props.js'

/** Yields a message for each combination of individually valid `props` that is not allowed. */
function* findConflicts(props: ValidProps): Iterable<string> {
  const databases = props.databases.map(({ name }) => name)
  for (const [index, name] of databases.entries()) {
    if (databases.indexOf(name) < index) yield `databases: ${name} is listed twice`
    if (databases.includes(name + TARGET_DATABASE_SUFFIX)) {
      yield `databases: ${name}${TARGET_DATABASE_SUFFIX} contains the target tables of ${name}, so it cannot be watched too`
    }
  }
  const { tables, icebergTables, lakeFormationTables, warehouse } = props
  const tablesByProp = { tables: Object.keys(tables), icebergTables: Object.keys(icebergTables), lakeFormationTables }
  for (const [prop, names] of Object.entries(tablesByProp)) {
    for (const name of names)
      if (!databases.includes(name.split('.')[0])) yield `${prop}: ${name} is in none of the databases`
  }
  const overlapping =
    warehouse && props.buckets.find((source) => isWithin(source, warehouse) || isWithin(warehouse, source))
  if (overlapping)
    yield `warehouse: ${warehouse} overlaps ${overlapping}, and sources are never written. Use another bucket or prefix`
  for (const name of tablesByProp.tables) {
    if (name in icebergTables) yield `tables: ${name} is an Iceberg table. Use \`geoberg set-geometry\` for it`
  }
  for (const prop of ['vpcSubnets', 'securityGroups'] as const)
    if (props[prop] && !props.vpc) yield `${prop}: requires vpc`
  if (props.havasuBounds && props.formatVersion === 3) {
    yield 'havasuBounds: requires formatVersion 2, got 3. Version 3 has native geometry bounds'
  }
}

/** Returns `props` with defaults applied. Throws a `RejectedError` that names every invalid prop. */
export function validateProps(props: GeobergPipelineProps): ValidProps {
  const { data, error } = propsSchema.safeParse(props)
  const problems = data
    ? [...findConflicts(data)]
    : error.issues.map((issue) => {
        const message = issue.code === 'invalid_key' ? issue.issues[0].message : issue.message
        return `${z.core.toDotPath(issue.path) || 'settings'}: ${message}`
      })
  if (data && problems.length === 0) return data
  throw new RejectedError(
    'INVALID_SETTINGS',
    `These geoberg settings cannot be used:\n${problems.map((text) => `  ${text}`).join('\n')}`,
  )
}

/** Returns the part of `props` that the handlers read. The key order is part of the settings digest. */
export function toPipelineSettings(props: ValidProps): PipelineSettings {
  const { include, exclude, tables, icebergTables, lakeFormationTables, acceptUnversioned } = props
  const { convert, formatVersion, havasuBounds, reportOnly, clustering } = props
  return {
    databases: props.databases.map(({ name }) => name),
    sources: props.buckets,
    ...{ include, exclude, tables, icebergTables, lakeFormationTables, acceptUnversioned },
    ...{ convert, formatVersion, havasuBounds, reportOnly, clustering },
    resyncIntervalMs: props.sweepMinutes * MINUTE_MS,
    writerIdleMs: props.lullMinutes * MINUTE_MS,
  }
}
