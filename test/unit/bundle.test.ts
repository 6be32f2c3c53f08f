import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'
import * as source from '../../lib/index.js'

/** Returns the value of `expression` in a program that has imported the built package and `imports`. */
function evaluate(imports, expression) {
  const script = `import * as geoberg from 'geoberg'\n${imports}\nconsole.log(JSON.stringify(${expression}))`
  return JSON.parse(execFileSync(process.execPath, ['--input-type=module', '--eval', script], { encoding: 'utf8' }))
}

test('the bundled library has every export of the source', () => {
  expect(evaluate('', 'Object.keys(geoberg)')).toEqual(Object.keys(source).sort())
})

test("the bundled library returns types of the program's own apache-arrow", () => {
  const imports = `
    import { Field, Utf8 } from 'apache-arrow'
    const field = geoberg.toArrowField({ name: 'name', type: { kind: 'string' }, required: false })`
  expect(evaluate(imports, '[field.constructor === Field, field.type.constructor === Utf8]')).toEqual([true, true])
})

test('the bundled library and the construct throw the same error class', () => {
  const imports = `
    import { Stack } from 'aws-cdk-lib'
    import { GeobergPipeline } from 'geoberg/cdk'
    const calls = [() => new GeobergPipeline(new Stack(), 'Pipeline', { formatVersion: 9 }), () => geoberg.parseGlueType('array<')]
    const errors = await Promise.all(calls.map(async (call) => call()).map((result) => result.catch((error) => error)))`
  expect(evaluate(imports, 'errors.map((error) => error instanceof geoberg.RejectedError)')).toEqual([true, true])
})
