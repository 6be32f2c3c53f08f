import { readFileSync, statSync } from 'node:fs'
import { RejectedError } from '../common/errors.js'

/** Returns the content of the file that `argument` names, or else `argument` if it can be WKT or GeoJSON. */
export function readShapeText(argument: string): string {
  const couldBePath = argument.length < 255 || !/[({]/.test(argument)
  if (couldBePath && statSync(argument, { throwIfNoEntry: false }))
    return new TextDecoder().decode(readFileSync(argument))
  if (/[({]|\bempty\b\s*$/i.test(argument)) return argument
  throw new RejectedError(
    'INVALID_WINDOW',
    `--intersects takes WKT, GeoJSON or a file that holds either, and there is no file ${argument}.`,
    { option: 'intersects' },
  )
}
