// The layout of release a0c6e17, whose pipeline imports the name of its warehouse bucket from a second stack.
import { App, RemovalPolicy, Stack } from 'aws-cdk-lib'
import { Bucket } from 'aws-cdk-lib/aws-s3'
import { GeobergPipeline } from '../../dist/lib/cdk/index.js'

const app = new App()
const stackName = app.node.getContext('stackName')
const warehouse = new Bucket(new Stack(app, `${stackName}PipelineWarehouse`), 'Bucket', {
  removalPolicy: RemovalPolicy.RETAIN,
})
new GeobergPipeline(new Stack(app, stackName), 'Pipeline', { ...JSON.parse(app.node.getContext('geoberg')), warehouse })
