/**
 * One geometry in two reusable arrays. Every scanner can fill one and every writer reads one, so converting a
 * column allocates no object per row.
 *
 * `shape` lists each geometry's type (1 to 17), followed by nothing for a point, the vertex count for a line,
 * the ring count and each ring's vertex count for a polygon, and the part count and the parts for the rest.
 * A circular string is laid out as a line, and a triangle as a polygon.
 */
export class FlatGeometry {
  shape = new Int32Array(16)
  shapeLength = 0
  /** x, y, z and m of each vertex, NaN where absent. An empty point is one vertex of NaN. */
  ordinates = new Float64Array(64)
  vertexCount = 0
  dimensions = 0
  /** 0 when there is none. */
  srid = 0
  /** Some type is above 7. `Linearizer` removes those for code that knows only the linear types. */
  hasCurves = false

  clear(): void {
    this.shapeLength = 0
    this.vertexCount = 0
    this.dimensions = 0
    this.srid = 0
    this.hasCurves = false
  }

  /** Appends a type or count and returns its index, so that a count can be set once it is known. */
  appendShapeValue(value: number): number {
    if (this.shapeLength === this.shape.length) {
      const larger = new Int32Array(2 * this.shapeLength)
      larger.set(this.shape)
      this.shape = larger
    }
    this.shape[this.shapeLength] = value
    return this.shapeLength++
  }

  addVertex(x: number, y: number, z: number, m: number): void {
    const offset = 4 * this.vertexCount++
    if (offset === this.ordinates.length) {
      const larger = new Float64Array(2 * offset)
      larger.set(this.ordinates)
      this.ordinates = larger
    }
    const { ordinates } = this
    ordinates[offset] = x
    ordinates[offset + 1] = y
    ordinates[offset + 2] = z
    ordinates[offset + 3] = m
  }

  /** Returns whether the vertex at `offset` of `ordinates` is that of an empty point. */
  isEmptyVertex(offset: number): boolean {
    return Number.isNaN(this.ordinates[offset]) && Number.isNaN(this.ordinates[offset + 1])
  }

  addEmptyVertex(): void {
    this.addVertex(Number.NaN, Number.NaN, Number.NaN, Number.NaN)
  }
}
