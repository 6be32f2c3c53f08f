import { WAREHOUSE } from './table-scenarios.js'

/** Returns a template value as CloudFormation would resolve it, with made-up queue URLs and ARNs. */
function resolveTemplateValue(value) {
  if (typeof value === 'string') return value
  if (value['Fn::Join']) return value['Fn::Join'][1].map(resolveTemplateValue).join(value['Fn::Join'][0])
  if (/Queues/.test(value.Ref)) return `https://sqs.invalid/111122223333/${value.Ref}`
  if (/Machine/.test(value.Ref)) return `arn:aws:states:us-east-1:111122223333:stateMachine:${value.Ref}`
  return 'resolved'
}

/** Returns the JSON text that the custom resource of `template` passes to the install handler. */
export function getDeploymentJson(template) {
  const resource = Object.values(template.Resources).find(({ Type }) => Type === 'Custom::GeobergDeployment')
  return resolveTemplateValue(resource.Properties.Deployment)
}

/** Does what Lambda, SQS and the state machine do, with the library and handler functions in `build`. */
export class PipelineDriver {
  /** The JSON that the state machine has passed to handlers and got back. */
  payloads = []
  telemetry = { log() {}, count() {} }

  constructor(build, storage, aws) {
    Object.assign(this, { build, storage, aws })
  }

  connect() {
    return this.build.connect({ warehouse: WAREHOUSE, catalog: 'glue', storage: this.storage })
  }

  async connectPipeline() {
    const context = await this.connect()
    return { ...context, deployment: await this.build.readDeployment(context), telemetry: this.telemetry }
  }

  /** Routes the event queue message `body`, and returns the bodies that this sends to the table queue. */
  async routeMessage(body) {
    const pipeline = await this.connectPipeline()
    const sentCount = this.aws.messages.length
    const { failed } = await this.build.routeEvents(pipeline, pipeline.deployment, [{ id: '1', body }])
    for (const error of failed.values()) throw error
    return this.aws.messages.slice(sentCount).map((message) => message.body)
  }

  /** Handles the table queue message `body`. */
  async checkTable(body, deadlineMs = Infinity) {
    await this.build.checkTable(await this.connectPipeline(), JSON.parse(body), deadlineMs)
  }

  /** Routes a Glue event that names `table`, and handles the resulting message. */
  async notifyTableChanged(table, deadlineMs) {
    const [databaseName, tableName] = table.split('.')
    const event = { 'detail-type': 'Glue Data Catalog Table State Change', detail: { databaseName, tableName } }
    for (const body of await this.routeMessage(JSON.stringify(event))) await this.checkTable(body, deadlineMs)
  }

  /** Runs the next state of `execution`. Its `step` is undefined once it has ended. */
  async runNextState(execution) {
    const { executionArn, input, step, state } = execution
    const pipeline = await this.connectPipeline()
    if (step === 'tasks') {
      for (const index of state.items) {
        await this.build.runTask(pipeline, { table: state.table, plan: state.plan, phase: state.phase, index })
      }
      execution.step = 'advance'
      return
    }
    const event = { step, execution: executionArn, request: input, state }
    execution.state = JSON.parse(JSON.stringify(await this.build.runControlStep(pipeline, event)))
    execution.step = { scatter: 'tasks', gather: 'tasks', commit: 'commit' }[execution.state.phase]
    // The final state holds the job's result, which no handler reads.
    this.payloads.push(input, ...(execution.step ? [execution.state] : []))
  }

  async finishExecution(execution, afterState = () => {}) {
    while (execution.step) {
      await this.runNextState(execution)
      afterState()
    }
  }
}
