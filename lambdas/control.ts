import { type ControlEvent, type RewriteState, runControlStep } from '../lib/pipeline/rewrite-steps.js'
import { runStep } from './connect.js'

export async function handler(event: ControlEvent): Promise<RewriteState> {
  return runStep(event.request.table, (pipeline) => runControlStep(pipeline, event))
}
