import { Aws, Tokenization } from 'aws-cdk-lib'
import { type IRole, ManagedPolicy, PolicyStatement } from 'aws-cdk-lib/aws-iam'
import type { Construct } from 'constructs'

export interface Grant {
  actions: string[]
  resources: string[]
}

/** IAM allows 6,144 characters. The rest is for the document's own keys. */
const MAX_STATEMENTS_LENGTH = 6050
const EMPTY_STATEMENT = { Effect: 'Allow', Resource: [] }
/** The longest values of the pseudo parameters. */
const PSEUDO_PARAMETER_VALUES = [
  [Aws.PARTITION, 'aws-us-gov'],
  [Aws.REGION, 'ap-southeast-10'],
  [Aws.ACCOUNT_ID, '111122223333'],
]
/** With the text of the token, this exceeds a bucket name and a key ARN. */
const TOKEN_ALLOWANCE = 80

/** Returns an upper bound of the length of `arn` in a JSON list, after CloudFormation resolves its tokens. */
function estimateResolvedLength(arn: string): number {
  const text = PSEUDO_PARAMETER_VALUES.reduce((text, [token, value]) => text.replaceAll(token, value), arn)
  return `"${text}",`.length + Tokenization.reverseString(text).tokens.length * TOKEN_ALLOWANCE
}

/** Splits `grants`, in order, into groups that each fit one managed policy. */
function splitGrants(grants: Grant[]): Grant[][] {
  const groups: Grant[][] = []
  let length = Number.POSITIVE_INFINITY
  for (const { actions, resources } of grants) {
    const statementLength = `${JSON.stringify({ ...EMPTY_STATEMENT, Action: actions })},`.length
    let part: Grant | undefined
    for (const resource of new Set(resources)) {
      const resourceLength = estimateResolvedLength(resource)
      if (length + (part ? 0 : statementLength) + resourceLength > MAX_STATEMENTS_LENGTH) {
        groups.push([])
        length = 0
        part = undefined
      }
      if (!part) {
        part = { actions, resources: [] }
        groups[groups.length - 1].push(part)
        length += statementLength
      }
      part.resources.push(resource)
      length += resourceLength
    }
  }
  return groups
}

/**
 * Attaches `grants` to `roles` in as many managed policies as they need, with the ids `id`, `id2` and so on. The CDK's
 * own overflow policies never split a statement, and count 150 characters for each ARN.
 */
export function createPolicies(
  scope: Construct,
  id: string,
  { description, roles, grants }: { description: string; roles: IRole[]; grants: Grant[] },
): ManagedPolicy[] {
  return splitGrants(grants).map(
    (group, index) =>
      new ManagedPolicy(scope, index === 0 ? id : `${id}${index + 1}`, {
        description,
        roles,
        statements: group.map((grant) => new PolicyStatement(grant)),
      }),
  )
}
