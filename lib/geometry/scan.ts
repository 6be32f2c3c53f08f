import { FlatGeometry } from './flat-geometry.js'
import { FeatureScanner, GeoJsonScanner } from './geojson-scanner.js'
import { HexWkbScanner } from './hex-scanner.js'
import type { GeometryScanner, ScannerOptions } from './scanner.js'
import { ScannerSelector } from './scanner-selector.js'
import { WkbScanner } from './wkb-scanner.js'
import { EwktScanner, WktScanner } from './wkt-scanner.js'

export type { GeometryScanner }

const SCANNERS = {
  // Engines use one reader for both, so an EWKB value in a `wkb` column is valid. It sets `extended`.
  wkb: WkbScanner,
  ewkb: WkbScanner,
  wkt: WktScanner,
  geojson: GeoJsonScanner,
  'hex-wkb': HexWkbScanner,
  ewkt: EwktScanner,
  'geojson-feature': FeatureScanner,
}

/** The four encodings that can be tagged, and the text forms that must be converted first. */
export type ValueFormat = keyof typeof SCANNERS

function resolveOptions({ edges = 'planar', orientation, flat }: ScannerOptions): ScannerOptions {
  return { edges, orientation, flat: flat ?? (edges === 'planar' ? undefined : new FlatGeometry()) }
}

/** Returns a scanner that accepts `format` alone. */
export function createScanner(format: ValueFormat, options: ScannerOptions = {}): GeometryScanner {
  return new SCANNERS[format](resolveOptions(options))
}

/** Returns a scanner for a column that is tagged `encoding`. It also accepts blank values and other known formats. */
export function createColumnScanner(encoding: ValueFormat, options: ScannerOptions = {}): GeometryScanner {
  const resolved = resolveOptions(options)
  let selector: ScannerSelector | undefined
  const selectScanner: ScannerSelector['selectScanner'] = (bytes, start, end) => {
    selector ??= new ScannerSelector(undefined, resolved)
    return selector.selectScanner(bytes, start, end)
  }
  return new SCANNERS[encoding]({ ...resolved, fallback: { selectScanner } })
}

/** Returns the format that reads `encoding` with an SRID in each value, as a query's output may have. */
export function getFormatWithSrid(encoding: ValueFormat): ValueFormat {
  return encoding === 'wkt' ? 'ewkt' : encoding
}
