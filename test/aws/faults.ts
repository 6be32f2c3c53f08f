// Behavior of real AWS that the emulator lacks, as faults for the recording proxy.
const S3_ACCESS_DENIED = { status: 403, code: 'AccessDenied', message: 'Access Denied' }

/** Throttles every `interval`th call to `service`. */
export function throttleCalls(service, interval) {
  const error = service === 's3' ? { status: 503, code: 'SlowDown' } : { status: 400, code: 'ThrottlingException' }
  let callCount = 0
  return {
    name: `${service} throttling`,
    onRequest: (call) => call.service === service && ++callCount % interval === 0 && error,
  }
}

/** Lake Formation does not reveal whether a table exists. */
export function denyMissingTables() {
  const error = { status: 400, code: 'AccessDeniedException', message: 'Insufficient Lake Formation permission(s)' }
  return {
    name: 'Lake Formation',
    onErrorReply: ({ operation }, text) => operation === 'GetTable' && text.includes('EntityNotFound') && error,
  }
}

/** A requester-pays bucket of another account: reads must accept the charges, and only its owner sees its settings. */
export function simulateRequesterPaysBucket(bucket) {
  return {
    name: 'requester pays',
    onRequest: ({ input }) => input.Bucket === bucket && input.RequestPayer !== 'requester' && S3_ACCESS_DENIED,
  }
}

/** Denies the first S3 call for which `matches` returns true. The SDK does not retry it. */
export function denyOnce(matches) {
  let matchCount = 0
  return { name: 'denial', onRequest: (call) => matches(call) && matchCount++ === 0 && S3_ACCESS_DENIED }
}
