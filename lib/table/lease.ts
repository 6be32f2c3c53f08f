import { randomUUID } from 'node:crypto'
import { existsSync, readlinkSync } from 'node:fs'
import { hostname } from 'node:os'
import { ConflictError } from '../common/errors.js'
import { isProcessRunning } from '../storage/process.js'
import { type Lease, type LeaseContext, readLease, updateLease } from './stored-lease.js'

const DEFAULT_DURATION_MS = 5 * 60_000
const PID_NAMESPACE = '/proc/self/ns/pid'

/** Another job holds the table's lease. */
export class LeaseHeldError extends ConflictError {}

/** Returns the host name and PID namespace, since containers can share the former and not the latter. */
const getMachineId = (): string =>
  `${hostname()} ${existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : ''}`.trim()

function isHeld({ expiresMs, process }: Lease): boolean {
  return expiresMs > Date.now() && (process?.machine !== getMachineId() || isProcessRunning(process.pid))
}

/** Returns the lease on `table` if it is held. */
export async function readCurrentLease(context: LeaseContext, table: string): Promise<Lease | undefined> {
  const lease = await readLease(context, table)
  return lease && isHeld(lease) ? lease : undefined
}

export interface LeaseOptions {
  operation: string
  /** Acquiring again with the same token succeeds, so a retried step is harmless. */
  token?: string
  durationMs?: number
  process?: Lease['process']
}

/** Acquires the lease on `table` and returns its token, or throws `LeaseHeldError`. */
export async function acquireLease(context: LeaseContext, table: string, options: LeaseOptions): Promise<string> {
  const { operation, process, token = randomUUID(), durationMs = DEFAULT_DURATION_MS } = options
  await updateLease(context, table, (lease) => {
    if (lease && lease.token !== token && isHeld(lease)) {
      const holder = lease.process ? ` (process ${lease.process.pid} on ${lease.process.machine.split(' ')[0]})` : ''
      const [since, until] = [lease.sinceMs, lease.expiresMs].map((ms) => new Date(ms).toISOString())
      throw new LeaseHeldError('LEASE_HELD', `${table} is busy with ${lease.operation} since ${since}${holder}.`, {
        table,
        fix: `Try again when that job ends; if it has crashed, its lease expires at ${until}.`,
      })
    }
    const sinceMs = lease?.token === token ? lease.sinceMs : Date.now()
    return { token, operation, sinceMs, expiresMs: Date.now() + durationMs, process }
  })
  return token
}

/** Extends the lease, or throws `LeaseHeldError` if it has been released or has passed to another job. */
export async function renewLease(
  context: LeaseContext,
  table: string,
  token: string,
  durationMs = DEFAULT_DURATION_MS,
): Promise<void> {
  await updateLease(context, table, (lease) => {
    if (lease?.token !== token || lease.expiresMs === 0)
      throw new LeaseHeldError('LEASE_HELD', `This job no longer holds the lease on ${table}.`, { table })
    return { ...lease, expiresMs: Math.max(lease.expiresMs, Date.now() + durationMs) }
  })
}

/** Expires the lease if it still has `token`. The file stays, since storage has no conditional delete. */
export async function releaseLease(context: LeaseContext, table: string, token: string): Promise<void> {
  await updateLease(context, table, (lease) => (lease?.token === token ? { ...lease, expiresMs: 0 } : undefined))
}

/** Runs `task` while holding and renewing the lease on `table`. */
export async function runWithLease<T>(
  context: LeaseContext,
  table: string,
  operation: string,
  task: () => Promise<T>,
): Promise<T> {
  const token = randomUUID()
  // A lease that could not be renewed or released expires, so that failure must not replace the task's outcome.
  const ignore = (): void => {}
  const renewal = setInterval(() => renewLease(context, table, token).catch(ignore), DEFAULT_DURATION_MS / 5).unref()
  try {
    await acquireLease(context, table, {
      operation,
      token,
      process: { machine: getMachineId(), pid: process.pid },
    })
    return await task()
  } finally {
    clearInterval(renewal)
    await releaseLease(context, table, token).catch(ignore)
  }
}
