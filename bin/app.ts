import { App, Stack } from 'aws-cdk-lib'
import { GeobergPipeline } from '../lib/cdk/index.js'
import { RejectedError } from '../lib/common/errors.js'

const app = new App()
// An object from cdk.json, or JSON text from `--context geoberg=...`.
const settings = app.node.tryGetContext('geoberg')

try {
  const stack = new Stack(app, app.node.tryGetContext('stackName') ?? 'Geoberg')
  new GeobergPipeline(stack, 'Pipeline', typeof settings === 'string' ? JSON.parse(settings) : settings)
} catch (error) {
  if (!(error instanceof RejectedError)) throw error
  console.error(`${error.message}\nEdit "geoberg" in cdk.json. docs/settings.md describes every setting.`)
  process.exit(2)
}
