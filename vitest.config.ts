import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'

const slowSuites = ['interop', 'aws', 'system']
const shared = { setupFiles: ['test/support/offline.ts'] }

export default defineConfig({
  test: {
    // One worker more than cores, since many tests wait for a server. An emulator started elsewhere cannot be shared.
    maxWorkers: process.env.AWS_ENDPOINT_URL ? 1 : Math.min(availableParallelism() + 1, 4),
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: slowSuites.map((suite) => `test/${suite}/**`),
          testTimeout: 120_000,
          hookTimeout: 120_000,
        },
      },
      ...slowSuites.map((name) => ({
        test: {
          ...shared,
          name,
          include: [`test/${name}/**/*.test.ts`],
          testTimeout: 900_000,
          hookTimeout: 900_000,
        },
      })),
    ],
  },
})
