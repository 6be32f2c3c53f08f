// Maps a lease to and from the keys in `lease.json`. `StoredLease` is the file format.
import type { Context } from './context.js'
import { getStateDirectory, readState, updateState } from './state.js'

export type LeaseContext = Pick<Context, 'storage' | 'warehouse'>

/**
 * The exclusive right to rewrite or clean a table. It avoids duplicate work; no commit depends on it for correctness.
 */
export interface Lease {
  token: string
  /** The holder's operation, such as `cluster`. */
  operation: string
  sinceMs: number
  expiresMs: number
  /** Present if one process holds the lease, which then ends when that process exits. */
  process?: { machine: string; pid: number }
}

interface StoredLease {
  token: string
  purpose: string
  sinceMs: number
  expiresMs: number
  process?: { machine: string; pid: number }
}

function parseLease({ token, purpose: operation, sinceMs, expiresMs, process }: StoredLease): Lease {
  return {
    token,
    operation,
    sinceMs,
    expiresMs,
    process: process && { machine: process.machine, pid: process.pid },
  }
}

function serializeLease({ token, operation, sinceMs, expiresMs, process }: Lease): StoredLease {
  return {
    token,
    purpose: operation,
    sinceMs,
    expiresMs,
    process: process && { machine: process.machine, pid: process.pid },
  }
}

const getLeaseLocation = (context: LeaseContext, table: string): string =>
  `${getStateDirectory(context, table)}/lease.json`

/** Returns the last lease of `table`, even if it has expired. */
export async function readLease(context: LeaseContext, table: string): Promise<Lease | undefined> {
  const state = await readState<StoredLease>(context, getLeaseLocation(context, table))
  return state && parseLease(state.value)
}

/** Replaces the lease of `table` with the result of `change`, unless that is undefined. Retries after a conflict. */
export async function updateLease(
  context: LeaseContext,
  table: string,
  change: (lease: Lease | undefined) => Lease | undefined,
): Promise<void> {
  await updateState<StoredLease>(context, getLeaseLocation(context, table), (stored) => {
    const lease = change(stored && parseLease(stored))
    return lease && serializeLease(lease)
  })
}
