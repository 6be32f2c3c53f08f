// Regenerates data/projjson.br from the database of PROJ. Usage: node scripts/generate-projjson.mjs <python with pyproj>
import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { brotliCompressSync, constants } from 'node:zlib'

// Each record is a line feed, a code, a tab and its PROJJSON.
const program = `
import pyproj, sys
for authority in ("EPSG", "ESRI", "OGC"):
    for code in sorted(pyproj.get_codes(authority, "CRS", allow_deprecated=True)):
        projjson = pyproj.CRS.from_authority(authority, code).to_json()
        sys.stdout.buffer.write(f"\\n{authority}:{code.upper()}\\t{projjson}".encode())
`
const records = execFileSync(process.argv[2], ['-c', program], { maxBuffer: 2 ** 28 })
writeFileSync('data/projjson.br', brotliCompressSync(records, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } }))
