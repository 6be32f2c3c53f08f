import { afterAll, expect, it, vi } from 'vitest'
import { estimateRemote } from '../../../lib/index.js'
import { UPLOAD_PART_BYTES } from '../../../lib/pipeline/contract/task-batches.js'
import { startRewrite } from '../../../lib/pipeline/executions.js'
import { S3Storage } from '../../../lib/storage/s3.js'
import { startAwsStub } from '../../released/aws-stub.js'
import { createPointTable, deployPipeline, finishExecution } from '../../support/pipeline-executions.js'
import { createCountingS3Client } from '../../support/stub-s3.js'

// Parts are scaled down with the memory, so that these small tables take multipart uploads.
vi.mock('../../../lib/pipeline/contract/task-batches.js', async (importOriginal) => ({
  ...(await importOriginal()),
  UPLOAD_PART_BYTES: 256 * 1024,
}))

const aws = await startAwsStub()
afterAll(() => aws.close())

it.each([4, 24])('estimates the S3 requests of an execution over %i files to within 20 percent', async (fileCount) => {
  const { client, requests } = createCountingS3Client()
  const storage = new S3Storage({ client, partBytes: UPLOAD_PART_BYTES })
  const pipeline = await deployPipeline(aws, storage, { memory: '6MB', targetFileSize: '1MB', rowGroupRows: 2000 })
  const table = await createPointTable(pipeline, 'points', fileCount, 40_000)
  const estimate = await estimateRemote(pipeline, { table })
  await startRewrite(pipeline.deployment, { table })

  requests.length = 0
  const { result } = await finishExecution(pipeline, aws.executions[0])
  expect(result).toMatchObject({ rows: fileCount * 40_000, rewritten: { filesRead: fileCount } })
  expect(requests.map(({ operation }) => operation)).toContain('UploadPart')
  expect(Math.abs(estimate.requests / requests.length - 1)).toBeLessThan(0.2)
})
