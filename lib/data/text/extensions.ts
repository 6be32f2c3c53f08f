/** The file extensions of each text format. Any of them may be followed by `.gz`. */
const EXTENSIONS = {
  csv: ['csv', 'tsv', 'tab', 'psv'],
  json: ['json', 'ndjson', 'jsonl', 'geojson', 'geojsonl', 'geojsons', 'geojsonseq'],
}

export type TextFormatName = keyof typeof EXTENSIONS

/** Returns the text format that the extension of `location` names, if any. */
export function findTextFormat(location: string): TextFormatName | undefined {
  const extension = /\.(\w+)$/.exec(location.toLowerCase().replace(/\.gz$/, ''))?.[1] ?? ''
  return (Object.keys(EXTENSIONS) as TextFormatName[]).find((name) => EXTENSIONS[name].includes(extension))
}
