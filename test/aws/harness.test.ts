// The checks that stand in for AWS must be able to fail.
import { expect, it } from 'vitest'
import { listModelViolations, parseApiCall } from './api-models.js'
import { isAllowed, KMS_KEY_CONDITION, listRequiredPermissions } from './iam.js'

const buildCreateTable = (column) => ({
  service: 'glue',
  operation: 'CreateTable',
  input: { DatabaseName: 'db', TableInput: { Name: 't', StorageDescriptor: { Columns: [column] } } },
})
const parseS3Call = (method, url, headers = {}) => parseApiCall({ method, url, headers }, '')

it.each([
  [buildCreateTable({ Name: 'a'.repeat(256) }), /Name has the size 256, expected at most 255/],
  [buildCreateTable({ Name: 'two\nlines' }), /Name is "two\\nlines", expected \[/],
  [buildCreateTable({ Type: 'int' }), /Name is missing/],
  [buildCreateTable({ Name: 'a', Nullable: true }), /Nullable is unknown/],
  [buildCreateTable({ Name: 'a', Parameters: { id: 1 } }), /id is 1, expected a string/],
  [{ service: 'stepfunctions', operation: 'StartExecution', input: { stateMachineArn: 'a', name: 'db.t' } }, /name is/],
  [parseS3Call('PUT', '/b/k?x-id=PutObject', { 'x-amz-server-side-encryption': 'kms' }), /expected one of/],
  [parseS3Call('GET', '/b/?list-type=2&typo=1'), /is no operation/],
])('rejects a call that breaks its API model: %#', (call, violation) => {
  expect(listModelViolations(call)).toEqual([expect.stringMatching(violation)])
})

it('evaluates Deny statements and their conditions', () => {
  const statement = { Action: 's3:PutObject', Resource: 'arn:aws:s3:::b/*' }
  const deny = { ...statement, Effect: 'Deny', Principal: { AWS: '*' } }
  const policies = [
    { Statement: [{ ...statement, Effect: 'Allow' }] },
    { Statement: [{ ...deny, Condition: { Bool: { 'aws:SecureTransport': 'false' } } }] },
    { Statement: [{ ...deny, Condition: { StringNotEquals: { [KMS_KEY_CONDITION]: 'right' } } }] },
  ]
  const canPut = (key) => {
    const call = parseS3Call('PUT', '/b/k?x-id=PutObject', { 'x-amz-server-side-encryption-aws-kms-key-id': key })
    return listRequiredPermissions([call]).every((permission) => isAllowed(policies, ...permission))
  }
  expect(['right', 'wrong', undefined].map(canPut)).toEqual([true, false, false])
  const withoutTls = { [KMS_KEY_CONDITION]: 'right', 'aws:SecureTransport': 'false' }
  expect(isAllowed(policies, 's3:PutObject', 'arn:aws:s3:::b/k', withoutTls)).toBe(false)
})
