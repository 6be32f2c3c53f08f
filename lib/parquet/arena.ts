import { acquireBuffer, releaseBuffer } from './buffer-pool.js'

const EMPTY_BUFFER = new ArrayBuffer(0)

/**
 * A bump allocator. Reusing its buffer avoids the page faults of new buffers, which cost more than copying into them.
 * An allocation that exceeds the capacity comes from the garbage-collected heap.
 */
export class Arena {
  private readonly buffer: ArrayBuffer
  /** The number of allocated bytes. Resetting it to an earlier value frees everything allocated since. */
  used = 0

  constructor(readonly capacity: number) {
    this.buffer = capacity > 0 ? new ArrayBuffer(capacity) : EMPTY_BUFFER
  }

  /** Returns `length` uninitialized bytes, 8-byte aligned. */
  allocateBytes(length: number): Uint8Array {
    const start = this.used
    const end = start + Math.ceil(length / 8) * 8
    if (end >= this.capacity) return new Uint8Array(Buffer.allocUnsafeSlow(length).buffer)
    this.used = end
    return new Uint8Array(this.buffer, start, length)
  }

  allocateInts(count: number): Int32Array {
    return asInt32Array(this.allocateBytes(count * 4))
  }

  allocateFloats(count: number): Float32Array {
    const { buffer, byteOffset } = this.allocateBytes(count * 4)
    return new Float32Array(buffer, byteOffset, count)
  }

  allocateDoubles(count: number): Float64Array {
    return asFloat64Array(this.allocateBytes(count * 8))
  }

  copy(source: Uint8Array): Uint8Array {
    const bytes = this.allocateBytes(source.length)
    bytes.set(source)
    return bytes
  }

  /** Takes over `bytes`, which were allocated elsewhere, and returns them or a copy that is freed with this arena. */
  adopt(bytes: Uint8Array): Uint8Array {
    if (this.capacity === 0) return bytes
    const copy = this.copy(bytes)
    releaseBuffer(bytes)
    return copy
  }
}

/** Allocates results that the garbage collector owns. */
export const heap = new Arena(0)

/** Heap memory that can be freed in one call. */
export class HeapScope extends Arena {
  private readonly owned: Uint8Array[] = []

  constructor() {
    super(0)
  }

  override allocateBytes(length: number): Uint8Array {
    return this.adopt(acquireBuffer(length))
  }

  override adopt(bytes: Uint8Array): Uint8Array {
    this.owned.push(bytes)
    return bytes
  }

  free(): void {
    this.owned.splice(0).forEach(releaseBuffer)
  }
}

export function asInt32Array(bytes: Uint8Array): Int32Array {
  return new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4)
}

export function asFloat64Array(bytes: Uint8Array): Float64Array {
  return new Float64Array(bytes.buffer, bytes.byteOffset, bytes.length / 8)
}

export function asUint8Array(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength)
}

export function asDataView(view: ArrayBufferView): DataView {
  return new DataView(view.buffer, view.byteOffset, view.byteLength)
}
