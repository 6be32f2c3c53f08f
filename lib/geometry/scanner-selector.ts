import { ContainerScanner, findContainer } from './container-scanner.js'
import type { FlatGeometry } from './flat-geometry.js'
import { FeatureScanner } from './geojson-scanner.js'
import { HexWkbScanner } from './hex-scanner.js'
import { OPEN_OBJECT } from './json-scanner.js'
import type { GeometryScanner, ScannerOptions } from './scanner.js'
import { SPACE } from './text-scanner.js'
import { WkbScanner } from './wkb-scanner.js'
import { EwktScanner } from './wkt-scanner.js'

const ZERO = 0x30
const BACKSLASH = 0x5c

/** One scanner per encoding family, selected by the first bytes of a value. */
export class ScannerSelector {
  readonly binary: WkbScanner
  readonly container: ContainerScanner
  readonly hex: HexWkbScanner
  readonly text: EwktScanner
  readonly json: FeatureScanner

  /** `flat` receives what is not plain or hex WKB. `options` apply to every scanner. */
  constructor(flat?: FlatGeometry, options?: ScannerOptions) {
    this.binary = new WkbScanner(options)
    this.container = new ContainerScanner({ flat, ...options })
    this.hex = new HexWkbScanner(options)
    this.text = new EwktScanner({ flat, ...options })
    this.json = new FeatureScanner({ flat, ...options })
  }

  selectScanner(bytes: Uint8Array, start: number, end: number): GeometryScanner {
    if (findContainer(bytes, start, end) && !this.binary.scan(bytes, start, end)) return this.container
    if (start === end || bytes[start] <= 1) return this.binary
    if (bytes[start] === ZERO || bytes[start] === BACKSLASH) return this.hex
    let offset = start
    while (offset < end - 1 && bytes[offset] <= SPACE) offset++
    return bytes[offset] === OPEN_OBJECT ? this.json : this.text
  }
}
