import { createCommandLineNotation } from '../common/command-line-notation.js'
import { LIBRARY_NOTATION, type MessageText, type Notation, renderText } from '../common/message.js'
import { formatSize } from '../common/units.js'
import { getSourceTableName } from './contract/table-names.js'
import type { Pipeline } from './deployment.js'

/** The library options that are set per source table, under the prop `tables`. */
const TABLE_OPTIONS = [
  'geometry',
  'convert',
  'points',
  'formatVersion',
  'crs',
  'acceptLoss',
  'exclude',
  'excludeColumns',
  'casts',
  'partitionTypes',
]

/** The prop for each other library option that has one. */
const PROP_BY_OPTION: Record<string, string> = {
  acceptUnversioned: 'acceptUnversioned',
  allowLakeFormation: 'lakeFormationTables',
  havasuBounds: 'havasuBounds',
  warehouse: 'warehouse',
  memoryBytes: 'clustering.memory',
  targetFileBytes: 'clustering.targetFileSize',
  rowGroupRows: 'clustering.rowGroupRows',
  compressionLevel: 'clustering.compressionLevel',
  workers: 'clustering.concurrency',
}

type PipelineIdentity = Pick<Pipeline, 'warehouse' | 'deployment'>

/**
 * Returns the notation for messages about `table`: a job is a shell command for the pipeline's warehouse, and an
 * option is its prop, or its flag if it has no prop.
 */
export function createPipelineNotation({ warehouse, deployment }: PipelineIdentity, table: string): Notation {
  const source = getSourceTableName(deployment.settings, table)
  const commandLine = createCommandLineNotation({ catalog: 'glue', warehouse })
  return {
    formatJob: commandLine.formatJob,
    formatOption({ option, value }) {
      const prop = TABLE_OPTIONS.includes(option)
        ? `tables[${JSON.stringify(source)}].${option}`
        : PROP_BY_OPTION[option]
      if (!prop) return commandLine.formatOption({ option, value })
      if (option === 'allowLakeFormation') value &&= [source]
      if (option.endsWith('Bytes') && typeof value === 'number') value = formatSize(value)
      return LIBRARY_NOTATION.formatOption({ option: prop, value })
    },
  }
}

/** Returns `text`, which is about `table`, in the pipeline's notation. */
export function renderPipelineText(pipeline: PipelineIdentity, table: string, text: MessageText): string {
  return renderText(text, createPipelineNotation(pipeline, table))
}
