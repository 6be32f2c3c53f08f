import { createTextConstant, type PairSyntax, type TextBuffer } from '../common/text-buffer.js'
import type { FlatGeometry } from './flat-geometry.js'
import {
  COLLECTION,
  DIMENSION_NAMES,
  ISO_TYPE_NAMES,
  isPathType,
  isRingListType,
  LINE_STRING,
  M,
  PART_TYPES,
  POINT,
  TYPE_NAMES,
  Z,
} from './type-code.js'

export interface TextSink {
  writeAscii(text: string): void
  /** Writes digits that round-trip `value`. */
  writeNumber(value: number): void
  /** A faster way to write a path with two dimensions. */
  writePairs?: TextBuffer['writePairs']
}

function createPairSyntax(...texts: string[]): PairSyntax {
  const [open, inner, outer, close] = texts.map(createTextConstant)
  return { open, inner, outer, close }
}

const WKT_PATH = createPairSyntax('(', ' ', ', ', ')')
const GEOJSON_PATH = createPairSyntax('[[', ',', '],[', ']]')
/** The text of a whole point with two dimensions. */
export const POINT_SYNTAXES = {
  wkt: createPairSyntax('POINT (', ' ', '', ')'),
  geojson: createPairSyntax('{"type":"Point","coordinates":[', ',', '', ']}'),
}

/** Writes flat geometries as nested, comma-separated lists, which both WKT and GeoJSON are. */
abstract class TextWriter {
  protected abstract readonly open: string
  protected abstract readonly close: string
  protected abstract readonly comma: string
  protected abstract readonly empty: string
  protected abstract readonly pathSyntax: PairSyntax
  private shapeIndex = 0
  private ordinateOffset = 0

  constructor(
    protected readonly flat: FlatGeometry,
    protected readonly output: TextSink,
  ) {}

  /** Writes the current content of `flat`. */
  write(): void {
    this.shapeIndex = 0
    this.ordinateOffset = 0
    this.writeMember()
  }

  protected abstract writePrefix(type: number): void
  protected abstract writeSuffix(): void
  protected abstract writeVertex(offset: number, isPoint: boolean): void

  private writeMember(): void {
    const type = this.flat.shape[this.shapeIndex++]
    this.writePrefix(type)
    this.writeBody(type)
    this.writeSuffix()
  }

  private writeBody(type: number): void {
    const { flat, output } = this
    if (type === POINT) {
      if (flat.isEmptyVertex(this.ordinateOffset)) output.writeAscii(this.empty)
      else this.writeVertex(this.ordinateOffset, true)
      this.ordinateOffset += 4
      return
    }
    const count = flat.shape[this.shapeIndex++]
    const isPlainPath = count > 0 && isPathType(type) && flat.dimensions === 0
    if (isPlainPath && output.writePairs?.(flat.ordinates, this.ordinateOffset, count, this.pathSyntax)) {
      this.ordinateOffset += 4 * count
      return
    }
    for (let itemIndex = 0; itemIndex < count; itemIndex++) {
      output.writeAscii(itemIndex === 0 ? this.open : this.comma)
      if (isPathType(type)) {
        this.writeVertex(this.ordinateOffset, false)
        this.ordinateOffset += 4
      } else if (isRingListType(type)) this.writeBody(LINE_STRING)
      else if (type >= COLLECTION && flat.shape[this.shapeIndex] !== PART_TYPES[type]?.[0]) this.writeMember()
      else this.writeBody(flat.shape[this.shapeIndex++])
    }
    output.writeAscii(count === 0 ? this.empty : this.close)
  }
}

const WKT_KEYWORDS = DIMENSION_NAMES.map((suffix) =>
  ISO_TYPE_NAMES.map((name) => `${`${name.toUpperCase()} ${suffix}`.trimEnd()} `),
)

export class WktWriter extends TextWriter {
  protected readonly open = '('
  protected readonly close = ')'
  protected readonly comma = ', '
  protected readonly empty = 'EMPTY'
  protected readonly pathSyntax = WKT_PATH

  protected writePrefix(type: number): void {
    this.output.writeAscii(WKT_KEYWORDS[this.flat.dimensions][type - 1])
  }

  protected writeSuffix(): void {}

  protected writeVertex(offset: number, isPoint: boolean): void {
    const { output } = this
    const { ordinates, dimensions } = this.flat
    if (isPoint) output.writeAscii('(')
    output.writeNumber(ordinates[offset])
    this.writeOrdinate(ordinates[offset + 1])
    if (dimensions & Z) this.writeOrdinate(ordinates[offset + 2])
    if (dimensions & M) this.writeOrdinate(ordinates[offset + 3])
    if (isPoint) output.writeAscii(')')
  }

  private writeOrdinate(value: number): void {
    this.output.writeAscii(' ')
    this.output.writeNumber(value)
  }
}

const GEOJSON_STARTS = TYPE_NAMES.map(
  (name) => `{"type":"${name}","${name === 'GeometryCollection' ? 'geometries' : 'coordinates'}":`,
)

/**
 * Writes linear types only. Omits M, which RFC 7946 lacks, and a Z that is NaN. Other non-finite numbers become null.
 */
export class GeoJsonWriter extends TextWriter {
  protected readonly open = '['
  protected readonly close = ']'
  protected readonly comma = ','
  protected readonly empty = '[]'
  protected readonly pathSyntax = GEOJSON_PATH

  protected writePrefix(type: number): void {
    this.output.writeAscii(GEOJSON_STARTS[type - 1])
  }

  protected writeSuffix(): void {
    this.output.writeAscii('}')
  }

  protected writeVertex(offset: number): void {
    const { ordinates } = this.flat
    this.writeOrdinate('[', ordinates[offset])
    this.writeOrdinate(',', ordinates[offset + 1])
    if (!Number.isNaN(ordinates[offset + 2])) this.writeOrdinate(',', ordinates[offset + 2])
    this.output.writeAscii(']')
  }

  private writeOrdinate(separator: string, value: number): void {
    this.output.writeAscii(separator)
    if (Number.isFinite(value)) this.output.writeNumber(value)
    else this.output.writeAscii('null')
  }
}

export class StringSink implements TextSink {
  text = ''

  writeAscii(text: string): void {
    this.text += text
  }

  writeNumber(value: number): void {
    this.text += Object.is(value, -0) ? '-0' : value
  }
}
