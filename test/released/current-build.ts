import { App, Stack } from 'aws-cdk-lib'
import { GeobergPipeline } from '../../lib/cdk/index.js'
import * as geoberg from '../../lib/index.js'
import { checkTable } from '../../lib/pipeline/check.js'
import { deploymentCodec, syncRequestCodec } from '../../lib/pipeline/contract/stored-keys.js'
import { readDeployment, recordDeployment } from '../../lib/pipeline/deployment.js'
import { runControlStep } from '../../lib/pipeline/rewrite-steps.js'
import { routeEvents } from '../../lib/pipeline/route.js'
import { runTask } from '../../lib/pipeline/task.js'

/** The current code under the names that the scenarios call. `generate.ts` assembles the same from a release. */
export const currentBuild = {
  ...geoberg,
  ...{ App, Stack, GeobergPipeline },
  ...{ readDeployment, routeEvents, runControlStep, runTask },
  // The scenarios pass stored JSON, which the Lambda handlers decode.
  checkTable: (pipeline, stored, deadlineMs) => checkTable(pipeline, syncRequestCodec.decode(stored), deadlineMs),
  recordDeployment: (context, stored) => recordDeployment(context, deploymentCodec.decode(stored)),
}
