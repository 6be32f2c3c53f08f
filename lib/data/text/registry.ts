import { csvFormat } from './csv/csv-format.js'
import type { TextFormatName } from './extensions.js'
import { jsonFormat } from './json/json-format.js'
import type { TextFormat } from './text-format.js'

export const TEXT_FORMATS: Record<TextFormatName, TextFormat> = { csv: csvFormat, json: jsonFormat }
