// A CDK app around the built construct. Each handler sends its requests to a separate recording proxy. Its policies
// and the warehouse's become an output, so that the test sees them as CloudFormation resolved them.
import { App, CfnOutput, Stack } from 'aws-cdk-lib'
import { CfnManagedPolicy, CfnPolicy } from 'aws-cdk-lib/aws-iam'
import { CfnBucketPolicy } from 'aws-cdk-lib/aws-s3'
import { GeobergPipeline } from '../../dist/lib/cdk/index.js'

const app = new App()
const readContext = (key) => JSON.parse(app.node.getContext(key))
const stack = new Stack(app, readContext('test').stackName)
const pipeline = new GeobergPipeline(stack, 'Pipeline', readContext('geoberg'))
const policies = stack.node
  .findAll()
  .filter((construct) => construct instanceof CfnPolicy || construct instanceof CfnManagedPolicy)
const bucketPolicies = stack.node.findAll().filter((construct) => construct instanceof CfnBucketPolicy)
const resolveToJson = (value) => JSON.stringify(stack.resolve(value))

for (const [name, endpoint] of Object.entries(readContext('test').endpoints)) {
  const handler = pipeline.handlers[name]
  handler.addEnvironment('AWS_ENDPOINT_URL', endpoint)
  handler.addEnvironment('AWS_ENDPOINT_URL_S3', endpoint)
  const handlerPolicies = policies.filter(({ roles }) =>
    resolveToJson(roles).includes(resolveToJson(handler.role.roleName)),
  )
  new CfnOutput(stack, `${name}Policies`, {
    value: stack.toJsonString([...handlerPolicies, ...bucketPolicies].map((policy) => policy.policyDocument)),
  })
}
