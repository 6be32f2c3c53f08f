// cfn-lint checks the templates against CloudFormation's resource schemas, which the emulator does not.
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { App, Stack } from 'aws-cdk-lib'
import { Vpc } from 'aws-cdk-lib/aws-ec2'
import { Key } from 'aws-cdk-lib/aws-kms'
import { expect, it } from 'vitest'
import { GeobergPipeline } from '../../lib/cdk/index.js'
import { PIPELINE_PROPS } from '../released/templates.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'

const bin = installPythonEnvironment('cfn-lint', new URL('cfn-lint/requirements.txt', import.meta.url))
/** The CDK writes `DependsOn` for dependencies that a reference already implies. */
const REDUNDANT_DEPENDENCY_RULE = 'W3005'

function synthesizeTemplate(createProps) {
  const app = new App({ outdir: createTempDirectory() })
  const stack = new Stack(app, 'Geoberg')
  new GeobergPipeline(stack, 'Pipeline', createProps(stack))
  return app.synth().stacks[0].template
}

it('has templates in which cfn-lint finds nothing, although it finds a planted error', () => {
  const databases = Array.from({ length: 100 }, (_, index) => `analytics_production_area_${index}`)
  const templates = {
    no_settings: synthesizeTemplate(() => ({})),
    all_options: synthesizeTemplate((stack) => ({
      ...PIPELINE_PROPS.all_options,
      logKey: new Key(stack, 'Key'),
      vpc: new Vpc(stack, 'Vpc'),
    })),
    many_databases: synthesizeTemplate(() => ({ databases, buckets: ['lake'] })),
    planted: { Resources: { Logs: { Type: 'AWS::Logs::LogGroup', Properties: { RetentionInDays: 31 } } } },
  }
  const cwd = createTempDirectory()
  for (const [name, template] of Object.entries(templates)) writeFileSync(join(cwd, name), JSON.stringify(template))
  const args = [
    '--format',
    'json',
    '--ignore-checks',
    REDUNDANT_DEPENDENCY_RULE,
    '--template',
    ...Object.keys(templates),
  ]
  const { stdout, stderr } = spawnSync(join(bin, 'cfn-lint'), args, { cwd, encoding: 'utf8' })
  expect(stdout, stderr).not.toBe('')
  const findings = JSON.parse(stdout).map(
    ({ Filename, Location, Message }) => `${Filename} ${Location.Path?.join('.')}: ${Message}`,
  )
  expect(findings).toEqual([expect.stringMatching(/^planted .*RetentionInDays: 31 /)])
})
