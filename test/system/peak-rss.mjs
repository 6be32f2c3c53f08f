// Preloaded with --import. Writes the process's peak resident set size, in KiB, to file descriptor 3 on exit.
import { readFileSync, writeSync } from 'node:fs'

// On Linux, getrusage() would include the peak of the process that spawned this one.
const readPeakKib = () =>
  process.platform === 'linux'
    ? /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]
    : process.resourceUsage().maxRSS

process.on('exit', () => writeSync(3, String(readPeakKib())))
