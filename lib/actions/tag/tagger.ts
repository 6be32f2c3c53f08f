import { RejectedError } from '../../common/errors.js'
import { buildMessage, joinTexts, type MessagePart, type MessageText, referToJob } from '../../common/message.js'
import { planFiles, UNPINNED } from '../../data/read/plan-files.js'
import type { DetectedGeometry, DetectionResult } from '../../detect/detection-result.js'
import { detectInTable, validateColumn } from '../../detect/table.js'
import { describeUnportableValues } from '../../detect/unportable-values.js'
import { readSnapshotManifests } from '../../iceberg/live-files.js'
import { computeManifestTotals } from '../../iceberg/manifest-file.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import type { Context } from '../../table/context.js'
import { type GeometryRecord, getGeometryColumns, setGeometryTag } from '../../table/geometry-tags.js'
import { formatFieldPath, type GeometryEncoding, walkFields } from '../../types/type.js'
import { type GeometryChoices, resolveChoices } from './set-geometry.js'

export interface TaggerOptions {
  table: string
  /** Overrides detection. Unlike with `setGeometry`, every value of the column must be valid. */
  geometry?: GeometryChoices
  /** Epoch milliseconds after which no more files are validated. The next call resumes from there. */
  deadline?: number
}

/** The locations of the files whose values are all valid, and a summary of those values. */
interface ValidationProgress {
  files: string[]
  extended: boolean
  srids: number[]
  curveCount?: number
}

interface InvalidValue {
  location: string
  row?: number
  message: string
}

/**
 * Caches the last detection of a table, so that no file is validated twice. Its keys are stored in `detection.json`.
 */
export interface TaggerState {
  /** The `computeCacheKey` of the last complete detection. */
  subject?: string
  /** For each rejected column, the reason. */
  passedOver: string[]
  /** For each of `passedOver`, the reason followed by the suggested fix. */
  warnings?: (readonly MessagePart[])[]
  /** By field id. */
  invalid: Record<number, InvalidValue>
  /** By table, field and encoding, while a validation is unfinished. */
  validated?: Record<string, ValidationProgress>
}

/** A column that is detected or overridden as geometry, and not yet tagged with that encoding. */
interface Candidate {
  fieldId: number
  detection: DetectedGeometry
  choice?: GeometryEncoding
}

type GeometryTag = GeometryRecord & { encoding: GeometryEncoding }

/** Why a column that looks like geometry was not tagged. */
interface Rejection {
  reason: string
  fix?: MessageText
}

function describeRejection(table: string, detection: DetectionResult): Rejection[] {
  if (detection.status === 'near-miss') return [{ reason: `${detection.name} was not tagged: ${detection.evidence}` }]
  if (detection.status !== 'convertible') return []
  const job = referToJob('migrate', { source: table, convert: true })
  return [
    {
      reason: `${detection.name} holds ${detection.form}, which has no geometry tag.`,
      fix: buildMessage`${job} creates a converted table.`,
    },
  ]
}

/** Detects and validates geometry columns. All commit attempts share one instance, so a retry reads only new files. */
export class Tagger {
  /** The progress, if the deadline passed before validation finished. */
  unfinished: { done: number; total: number } | undefined
  private readonly validated: Record<string, ValidationProgress>
  private startedFileCount = 0

  constructor(
    private readonly context: Context,
    private readonly options: TaggerOptions,
    private state: TaggerState = { passedOver: [], invalid: {} },
  ) {
    this.validated = state.validated ?? {}
  }

  /** Returns the state to store, given the committed `metadata`. */
  getState(metadata: TableMetadata): TaggerState {
    const { passedOver, warnings, invalid } = this.state
    if (this.unfinished) return { passedOver, warnings, invalid, validated: this.validated }
    return { subject: this.computeCacheKey(metadata), passedOver, warnings, invalid }
  }

  /** Returns `metadata` with its valid geometry columns tagged, or undefined if the deadline passed. */
  async tagColumns(metadata: TableMetadata): Promise<TableMetadata | undefined> {
    if (this.computeCacheKey(metadata) === this.state.subject) return metadata
    const choices = resolveChoices(metadata, this.options.geometry ?? {})
    let next = metadata
    for (const [fieldId, encoding] of choices)
      if (encoding === 'none') next = setGeometryTag(next, fieldId, { encoding })
    const { table } = this.options
    const { candidates, rejections } = await this.detectCandidates(next, choices)
    const invalid: TaggerState['invalid'] = {}
    for (const candidate of candidates) {
      const outcome =
        (await this.findCachedInvalidValue(next, candidate)) ?? (await this.validateCandidate(next, candidate))
      if (!outcome) break
      if ('encoding' in outcome) next = setGeometryTag(next, candidate.fieldId, outcome)
      else if (candidate.choice)
        throw new RejectedError('INVALID_GEOMETRY', outcome.message, {
          table,
          column: candidate.detection.name,
          file: outcome.location,
          row: outcome.row,
          fix: this.suggestRepair(candidate),
        })
      else {
        invalid[candidate.fieldId] = outcome
        rejections.push({ reason: outcome.message, fix: this.suggestRepair(candidate) })
      }
    }
    this.state = {
      passedOver: rejections.map(({ reason }) => reason),
      warnings: rejections.map(({ reason, fix }) => joinTexts([reason, fix]).parts),
      invalid,
    }
    return this.unfinished ? undefined : next
  }

  private suggestRepair({ detection, choice }: Candidate): MessageText {
    const job = referToJob('setGeometry', {
      table: this.options.table,
      geometry: { [detection.name]: choice ?? detection.encoding },
    })
    return buildMessage`Repair that row, or tag the column without validation with ${job}.`
  }

  private computeCacheKey(metadata: TableMetadata): string {
    const { 'table-uuid': uuid, 'current-snapshot-id': snapshot, 'current-schema-id': schema, properties } = metadata
    const records = Object.entries(properties).filter(([key]) => key.startsWith('geoberg.geometry.'))
    return JSON.stringify([uuid, String(snapshot), schema, this.options.geometry ?? {}, records.sort()])
  }

  private async detectCandidates(
    metadata: TableMetadata,
    choices: Map<number, GeometryEncoding | 'none'>,
  ): Promise<{ candidates: Candidate[]; rejections: Rejection[] }> {
    const tags = new Map(getGeometryColumns(metadata).map(({ fieldId, encoding }) => [fieldId, encoding]))
    const untagged = new Map<string, Omit<Candidate, 'detection'>>()
    const overrides: [string, GeometryEncoding][] = []
    for (const { field, fieldPath } of walkFields(getCurrentSchema(metadata))) {
      const fieldId = field.id as number
      const choice = choices.get(fieldId)
      if (choice === 'none' || (tags.has(fieldId) && (!choice || choice === tags.get(fieldId)))) continue
      untagged.set(JSON.stringify(fieldPath.map(({ name }) => name)), { fieldId, choice })
      if (choice) overrides.push([formatFieldPath(fieldPath), choice])
    }
    const candidates: Candidate[] = []
    const rejections: Rejection[] = []
    for (const detection of await detectInTable(this.context.storage, metadata, {
      overrides: Object.fromEntries(overrides),
    })) {
      const column = untagged.get(JSON.stringify(detection.path))
      if (column && detection.status === 'geometry') candidates.push({ ...column, detection })
      else if (column) rejections.push(...describeRejection(this.options.table, detection))
    }
    return { candidates, rejections }
  }

  /** Returns the invalid value of an earlier run, if its file is still live and has no deletes. */
  private async findCachedInvalidValue(
    metadata: TableMetadata,
    { fieldId, choice }: Candidate,
  ): Promise<InvalidValue | undefined> {
    const cached = this.state.invalid[fieldId]
    if (!cached || choice) return undefined
    const [file] = await planFiles(this.context.storage, metadata, {
      versions: UNPINNED,
      select: (entry) => (entry.location === cached.location ? entry : undefined),
    })
    return file?.task.deletes.length === 0 ? cached : undefined
  }

  /** Returns the column's geometry tag, or its first invalid value, or undefined if the deadline passed. */
  private async validateCandidate(
    metadata: TableMetadata,
    { fieldId, detection, choice }: Candidate,
  ): Promise<GeometryTag | InvalidValue | undefined> {
    const { storage } = this.context
    const { edges, orientation } = detection
    const { deadline = Number.POSITIVE_INFINITY } = this.options
    // A single value with an EWKB flag, anywhere, makes the column ewkb.
    const acceptedEncoding = choice ?? (detection.encoding === 'wkb' ? 'ewkb' : detection.encoding)
    const key = `${metadata['table-uuid']} ${fieldId} ${acceptedEncoding}`
    const before = this.validated[key] ?? { files: [], extended: false, srids: [] }
    const files = new Set(before.files)
    const total = computeManifestTotals(await readSnapshotManifests(storage, metadata)).fileCount
    let stopped = false
    const shouldStop = (): boolean => {
      this.context.onProgress({ step: `validating ${detection.name}`, done: Math.min(files.size, total), total })
      // Every call validates at least one file.
      stopped ||= this.startedFileCount++ > 0 && Date.now() > deadline
      return stopped
    }
    const check = await validateColumn(
      storage,
      metadata,
      fieldId,
      { encoding: acceptedEncoding, edges },
      files,
      shouldStop,
    )
    const extended = before.extended || check.hasExtendedValues
    const srids = [...new Set([...before.srids, ...check.srids.keys()])]
    const curveCount = (before.curveCount ?? 0) + check.curveCount
    this.validated[key] = { files: [...files], extended, srids, curveCount }

    const encoding = choice ?? (extended ? acceptedEncoding : detection.encoding)
    if (check.invalid) {
      const { location, row, problem, isOutOfRange } = check.invalid
      if (isOutOfRange)
        return { location, row, message: `${detection.name} was not tagged: row ${row} of ${location} ${problem}.` }
      const message =
        `${detection.name} was not tagged, since Havasu fails a read on one invalid value: row ${row} of ${location} ` +
        `is not ${encoding} (${problem}).`
      return { location, row, message }
    }
    const warning =
      !stopped && describeUnportableValues(detection.name, { curveCount, otherEncodingCount: 0 }, encoding)
    if (warning) this.context.onWarning(warning)
    if (!stopped) return { encoding, crs: srids.length > 1 ? null : detection.crs, edges, orientation }
    this.unfinished = { done: Math.min(files.size, total), total }
    return undefined
  }
}
