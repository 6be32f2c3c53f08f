// The emulator does not enforce IAM, so recorded calls are evaluated against the deployed policies here.
const getArn = (service, resource) => `arn:aws:${service}:us-east-1:000000000000:${resource}`

/** The S3 operations whose IAM action has another name. */
const S3_ACTIONS = {
  HeadObject: 'GetObject',
  HeadBucket: 'ListBucket',
  ListObjectsV2: 'ListBucket',
  CreateMultipartUpload: 'PutObject',
  UploadPart: 'PutObject',
  CompleteMultipartUpload: 'PutObject',
  GetBucketEncryption: 'GetEncryptionConfiguration',
  GetBucketNotificationConfiguration: 'GetBucketNotification',
}
export const KMS_KEY_CONDITION = 's3:x-amz-server-side-encryption-aws-kms-key-id'

function listGlueResources(operation, input) {
  if (operation === 'GetCrawler') return [`crawler/${input.Name}`]
  if (operation === 'GetDatabase') return ['catalog', `database/${input.Name}`]
  const database = input.DatabaseName ?? input.DatabaseInput.Name
  const table = operation === 'GetTables' ? '*' : (input.TableName ?? input.TableInput?.Name ?? input.Name)
  return ['catalog', `database/${database}`, ...(table ? [`table/${database}/${table}`] : [])]
}

function listS3Permissions(operation, input, earlierCalls) {
  const getObjectArn = (key) => `arn:aws:s3:::${input.Bucket}${key ? `/${key}` : ''}`
  if (operation === 'DeleteObjects')
    return input.Delete.Objects.map(({ Key }) => ['s3:DeleteObject', getObjectArn(Key)])
  const action = `s3:${S3_ACTIONS[operation] ?? operation}`
  // The parts of an upload have the encryption of the request that created it.
  const isCreation = (call) => call.operation === 'CreateMultipartUpload' && call.input.Key === input.Key
  const { SSEKMSKeyId } = input.UploadId ? earlierCalls.findLast(isCreation).input : input
  const permission = [action, getObjectArn(input.Key), { [KMS_KEY_CONDITION]: SSEKMSKeyId }]
  return action === 's3:PutObject' && input.IfMatch ? [permission, ['s3:GetObject', permission[1]]] : [permission]
}

/** Lists the `[action, resource, conditionKeys?]` that IAM would check for `calls`. Other services are allowed nothing. */
export function listRequiredPermissions(calls) {
  return calls.flatMap(({ service, operation, input }) => {
    if (service === 's3') return listS3Permissions(operation, input, calls)
    if (service === 'glue')
      return listGlueResources(operation, input).map((resource) => [`glue:${operation}`, getArn('glue', resource)])
    if (service === 'sqs')
      return [[`sqs:${operation.replace(/Batch$/, '')}`, getArn('sqs', input.QueueUrl.split('/').at(-1))]]
    if (service === 'stepfunctions') return [[`states:${operation}`, input.executionArn ?? input.stateMachineArn]]
    return [[`${service}:${operation}`, 'unknown']]
  })
}

function matchesAny(patterns, text) {
  const toSource = (pattern) =>
    pattern
      .replace(/[.+^${}()|[\]\\]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.')
  return [patterns].flat().some((pattern) => new RegExp(`^${toSource(pattern)}$`).test(text))
}

const equalsAny = (values, value) => [values].flat().map(String).includes(value)

/** As in IAM, a missing key fails each operator, and therefore satisfies its negation. */
const OPERATORS = { Bool: equalsAny, StringEquals: equalsAny, StringLike: matchesAny, ArnLike: matchesAny }

function isConditionMet(condition, conditionKeys) {
  return Object.entries(condition).every(([operator, valuesByKey]) => {
    const compare = OPERATORS[operator.replace('Not', '')]
    if (!compare) throw new Error(`The condition operator ${operator} cannot be evaluated here.`)
    return Object.entries(valuesByKey).every(([key, values]) => {
      const isMatch = conditionKeys[key] !== undefined && compare(values, conditionKeys[key])
      return isMatch !== operator.includes('Not')
    })
  })
}

/**
 * Returns whether `policies` allow `action` on `resource`: a statement allows it, and none denies it. They are a role's
 * policies, and resource policies whose statements apply to every principal.
 */
export function isAllowed(policies, action, resource, conditionKeys = {}) {
  // The SDK uses TLS everywhere but on an emulator.
  const keys = { 'aws:SecureTransport': 'true', ...conditionKeys }
  const effects = policies
    .flatMap((policy) => policy.Statement)
    .filter(({ Sid, Effect, Principal = { AWS: '*' }, Action, Resource, Condition = {}, ...unsupported }) => {
      if (Object.keys(unsupported).length > 0 || Principal.AWS !== '*')
        throw new Error(`This statement cannot be evaluated here: ${JSON.stringify({ Principal, ...unsupported })}`)
      return matchesAny(Action, action) && matchesAny(Resource, resource) && isConditionMet(Condition, keys)
    })
    .map(({ Effect }) => Effect)
  return effects.includes('Allow') && !effects.includes('Deny')
}
