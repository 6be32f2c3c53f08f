// Loaded before every test file, so that no test, nor any process it starts, can reach real AWS.
import { devNull } from 'node:os'

for (const name of ['AWS_PROFILE', 'AWS_SESSION_TOKEN', 'GEOBERG_WAREHOUSE', 'GEOBERG_CATALOG'])
  delete process.env[name]
for (const name of Object.keys(process.env)) if (name.startsWith('GEOBERG_CATALOG_')) delete process.env[name]
Object.assign(process.env, {
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_DEFAULT_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_DISABLE_VERSION_CHECK: 'true',
  // Otherwise Sedona reports each session to an analytics service.
  DO_NOT_TRACK: 'true',
})
// Not a URL, so a stray SDK call fails before it opens a socket. `startEmulator` sets the real, loopback one.
process.env.AWS_ENDPOINT_URL ??= 'no-emulator-started'
