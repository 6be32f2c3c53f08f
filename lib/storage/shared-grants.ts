// Lets worker threads use the grants of the main thread, which alone talks to the catalog and renews credentials.
import { randomUUID } from 'node:crypto'
import { BroadcastChannel } from 'node:worker_threads'
import { GeobergError, getErrorMessage } from '../common/errors.js'
import type { AccessGrant, S3Credentials } from './storage.js'

/** Grants as data for another thread. They hold no credentials. */
export interface SharedGrants {
  channelName: string
  grants: Omit<AccessGrant, 'getCredentials'>[]
}

interface CredentialsRequest {
  directory: string
  replyChannelName: string
}

type CredentialsReply = { credentials: S3Credentials } | { problem: string }

/** Answers other threads' requests for the credentials of a directory, and returns the name of their channel. */
export function serveCredentials(getCredentials: (directory: string) => Promise<S3Credentials>): string {
  const channel = new BroadcastChannel(randomUUID())
  channel.onmessage = async (event) => {
    const { directory, replyChannelName } = event.data as CredentialsRequest
    const reply: CredentialsReply = await getCredentials(directory).then(
      (credentials) => ({ credentials }),
      (error) => ({ problem: getErrorMessage(error) }),
    )
    const replyChannel = new BroadcastChannel(replyChannelName)
    replyChannel.postMessage(reply)
    replyChannel.close()
  }
  channel.unref()
  return channel.name
}

async function requestCredentials(channelName: string, directory: string): Promise<S3Credentials> {
  const replyChannel = new BroadcastChannel(randomUUID())
  const channel = new BroadcastChannel(channelName)
  const reply = await new Promise<CredentialsReply>((resolve) => {
    replyChannel.onmessage = (event) => resolve(event.data)
    channel.postMessage({ directory, replyChannelName: replyChannel.name } satisfies CredentialsRequest)
  })
  channel.close()
  replyChannel.close()
  if ('problem' in reply) throw new GeobergError('SERVICE_ERROR', reply.problem)
  return reply.credentials
}

/** Returns the grants of `shared`, whose credentials come from the thread that serves them. */
export function receiveGrants({ channelName, grants }: SharedGrants): AccessGrant[] {
  return grants.map((grant) => ({ ...grant, getCredentials: () => requestCredentials(channelName, grant.directory) }))
}
