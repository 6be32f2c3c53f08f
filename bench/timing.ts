/** Seconds and bytes, measured inside the process, after its start-up and imports. */
export interface Timing {
  wall: number
  cpu: number
  peakBytes: number
}

export async function measureJob<T extends object>(job: () => Promise<T>): Promise<T & Timing> {
  const [wallStart, cpuStart] = [performance.now(), process.cpuUsage()]
  const result = await job()
  const { user, system } = process.cpuUsage(cpuStart)
  const wall = (performance.now() - wallStart) / 1000
  return { ...result, wall, cpu: (user + system) / 1e6, peakBytes: process.resourceUsage().maxRSS * 1024 }
}
