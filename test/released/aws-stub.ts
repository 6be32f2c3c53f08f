import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { createStrictGlue } from '../support/stub-aws.js'

const computeMd5 = (text) => createHash('md5').update(text).digest('hex')

/**
 * Serves Glue, SQS and Step Functions on a loopback port, and points this process's SDK clients at it.
 * `messages` and `executions` collect what is sent and started.
 */
export async function startAwsStub() {
  const glue = createStrictGlue()
  const messages = []
  const executions = []
  const acceptMessage = (queueUrl, { Id, MessageBody }) => {
    messages.push({ queueUrl, body: MessageBody })
    return { Id, MessageId: String(messages.length), MD5OfMessageBody: computeMd5(MessageBody) }
  }
  const operations = {
    ...glue.operations,
    BatchGetTableOptimizer: () => ({ body: { TableOptimizers: [] } }),
    SendMessage: (input) => ({ body: acceptMessage(input.QueueUrl, input) }),
    SendMessageBatch: ({ QueueUrl, Entries }) => ({
      body: { Successful: Entries.map((entry) => acceptMessage(QueueUrl, entry)) },
    }),
    StartExecution({ stateMachineArn, name, input }) {
      const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`
      executions.push({ executionArn, input: JSON.parse(input), step: 'plan', state: JSON.parse(input) })
      return { body: { executionArn } }
    },
    DescribeExecution: ({ executionArn }) => ({
      body: {
        status: executions.find((execution) => execution.executionArn === executionArn).step ? 'RUNNING' : 'SUCCEEDED',
      },
    }),
  }
  const server = createServer(async (request, response) => {
    const operation = request.headers['x-amz-target'].split('.')[1]
    const { status = 200, body = {} } = operations[operation](await json(request)) ?? {}
    response.writeHead(status, { 'content-type': 'application/x-amz-json-1.1' }).end(JSON.stringify(body))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  process.env.AWS_ENDPOINT_URL = `http://127.0.0.1:${server.address().port}`
  return {
    glue,
    operations,
    messages,
    executions,
    dumpState: () =>
      structuredClone({
        databases: [...glue.databases],
        tables: [...glue.tables],
        partitions: [...glue.partitions],
        messages,
        executions,
      }),
    restoreState(dump = { databases: [], tables: [], partitions: [], messages: [], executions: [] }) {
      const state = structuredClone(dump)
      for (const collection of [glue.databases, glue.tables, glue.partitions]) collection.clear()
      for (const name of state.databases) glue.databases.add(name)
      for (const kind of ['tables', 'partitions']) for (const entry of state[kind]) glue[kind].set(...entry)
      messages.splice(0, Infinity, ...state.messages)
      executions.splice(0, Infinity, ...state.executions)
    },
    close() {
      server.closeAllConnections()
      server.close()
    },
  }
}
