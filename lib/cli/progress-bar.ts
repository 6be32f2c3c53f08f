import cliProgress from 'cli-progress'
import type { Progress } from '../table/context.js'

export interface ProgressBar {
  show(progress: Progress): void
  clear(): void
}

export function createProgressBar(): ProgressBar {
  const bar = new cliProgress.SingleBar(
    { stream: process.stderr, clearOnComplete: true, format: '{bar} {percentage}% {step} ({value}/{total})' },
    cliProgress.Presets.shades_classic,
  )
  return {
    show({ step, done, total }) {
      if (!bar.isActive) bar.start(total, done, { step })
      bar.setTotal(total)
      bar.update(done, { step })
    },
    clear: () => bar.stop(),
  }
}
