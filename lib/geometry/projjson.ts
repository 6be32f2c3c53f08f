import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { brotliDecompressSync } from 'node:zlib'
import { type Crs, getCrsCode, isJsonObject } from './crs.js'

type Projjson = Record<string, unknown>

/** The results by code. The whole database is not kept, since it decompresses to 18 MB. */
const projjsonByCode = new Map<string, Projjson | undefined>()

/** Reads the record of `code` from the file that `scripts/generate-projjson.mjs` writes. */
function readProjjson(code: string): Projjson | undefined {
  const records = brotliDecompressSync(readFileSync(createRequire(import.meta.url).resolve('#projjson')))
  const prefix = `\n${code}\t`
  const start = records.indexOf(prefix)
  if (start < 0) return undefined
  const end = records.indexOf('\n', start + 1)
  return JSON.parse(records.toString('utf8', start + prefix.length, end < 0 ? records.length : end))
}

/** Returns `crs` if it is PROJJSON, or else PROJ's definition of its code. Returns undefined if there is neither. */
export function findProjjson(crs: Crs): Projjson | undefined {
  if (isJsonObject(crs)) return crs
  const code = getCrsCode(crs)
  if (code === undefined) return undefined
  if (!projjsonByCode.has(code)) projjsonByCode.set(code, readProjjson(code))
  return projjsonByCode.get(code)
}
