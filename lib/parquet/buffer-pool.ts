// Reuses the buffers of pages. A new buffer causes page faults, and its size brings V8's next full collection nearer.
import { IdleList } from '../common/idle-list.js'
import { KiB, MiB } from '../common/units.js'

/** Smaller Buffers may share Node's own pool, and are left to the garbage collector. */
const MIN_RELEASED_BYTES = Math.max(16 * KiB, Buffer.poolSize)
/** Node 20 frees through a message port, whose overhead is justified only for large buffers. */
const MIN_POSTED_BYTES = 4 * MiB
const MAX_POOLED_BUFFER_BYTES = 48 * MiB
const MAX_IDLE_BUFFERS = 512

/** The idle bytes that are kept when a new buffer is allocated, and so the most that the pool adds to peak memory. */
let maxIdleBytes = 8 * MiB
const acquiredBuffers = new WeakSet<ArrayBufferLike>()
/** Least recently released first. */
const idleBuffers = new IdleList<ArrayBuffer>()

function detachBuffer(buffer: ArrayBuffer & { transfer?(length: number): unknown }): void {
  if (buffer.transfer) buffer.transfer(0)
  else if (buffer.byteLength >= MIN_POSTED_BYTES) {
    // A closed port detaches what is transferred to it, and drops the message.
    const { port1 } = new MessageChannel()
    port1.close()
    port1.postMessage(null, [buffer])
  }
}

/** Detaches a buffer. The first time, V8 discards all compiled code that uses typed arrays, which costs least early. */
export function prepareForDetaching(): void {
  const buffer = new ArrayBuffer(8)
  structuredClone(buffer, { transfer: [buffer] })
}

/** Runs `task`, during which the pool may keep `idleBytes` more than by default. */
export async function runWithLargerPool<T>(idleBytes: number, task: () => Promise<T>): Promise<T> {
  maxIdleBytes += idleBytes
  try {
    return await task()
  } finally {
    maxIdleBytes -= idleBytes
  }
}

/** Returns `length` uninitialized bytes, 8-byte aligned, which `releaseBuffer` returns to the pool. */
export function acquireBuffer(length: number): Uint8Array {
  if (length < MIN_RELEASED_BYTES || length > MAX_POOLED_BUFFER_BYTES) {
    const { buffer, byteOffset } = Buffer.allocUnsafe(length)
    return new Uint8Array(buffer, byteOffset, length)
  }
  const idle = idleBuffers.getItems()
  const index = idle.findLastIndex(({ byteLength }) => byteLength >= length && byteLength <= 1.5 * length)
  if (index < 0) {
    let idleBytes = idle.reduce((total, { byteLength }) => total + byteLength, 0)
    while (idleBytes > maxIdleBytes || idle.length > MAX_IDLE_BUFFERS) {
      idleBytes -= idle[0].byteLength
      detachBuffer(idle.shift() as ArrayBuffer)
    }
  }
  // The margin lets the buffer serve a slightly larger page too.
  const buffer = index < 0 ? Buffer.allocUnsafeSlow(length + (length >> 4)).buffer : idle.splice(index, 1)[0]
  acquiredBuffers.add(buffer)
  return new Uint8Array(buffer, 0, length)
}

/** Frees `buffer` immediately, for reuse if it is from `acquireBuffer`. Nothing else may refer to it. */
export function releaseBuffer({ buffer, length }: Uint8Array): void {
  if (acquiredBuffers.delete(buffer)) idleBuffers.getItems().push(buffer as ArrayBuffer)
  else if (length >= MIN_RELEASED_BYTES) detachBuffer(buffer as ArrayBuffer)
}
