import { constants } from 'node:os'

export function whole(number: number) {
  return Math.round(number).toLocaleString('en-US')
}

export function percent(part: number, total: number) {
  return `${((100 * part) / (total || 1)).toFixed(1)}%`
}

/** Indented columns: the first to the left, the figures to the right. */
export function table(rows: string[][]) {
  const width = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0))
  const align = (cell: string, column: number) => (column === 0 ? cell.padEnd(width(0)) : cell.padStart(width(column)))
  return rows.map((row) => `  ${row.map(align).join('  ')}`.trimEnd()).join('\n')
}

/** Says what is going on, on stderr. On a terminal it is one line, which the next output replaces. */
export function progress(text: string) {
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${text}` : `${text}\n`)
}

function endProgress() {
  if (process.stderr.isTTY) progress('')
}

/** An interrupted program runs on while it is cleaned up, and what it reports by then is wrong. */
let ending = false

export function print(text: string) {
  if (ending) return
  endProgress()
  console.log(text)
}

/** Registers a step of cleaning up. The last one registered runs first. */
export type Defer = (step: () => unknown) => void

/** Runs a program, and then its deferred steps, also after a failure or Ctrl-C. A failure is printed as one line. */
export async function runProgram(program: (defer: Defer) => Promise<void>) {
  const steps: (() => unknown)[] = []
  const fail = (error: Error) => {
    endProgress()
    console.error(`Error: ${error.message}`)
    process.exitCode ||= 1
  }
  const interrupted = new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM'] as const) {
      process.on(signal, () => {
        process.exitCode = 128 + constants.signals[signal]
        resolve()
      })
    }
  })
  // As under `| head`. Crashing here would skip the steps.
  const unread = new Promise((resolve) => process.stdout.on('error', resolve))
  await Promise.race([program((step) => steps.push(step)), interrupted, unread]).catch(fail)
  ending = true
  while (steps.length > 0) await Promise.resolve().then(steps.pop()).catch(fail)
  endProgress()
  process.stdout.write('', () => process.exit())
}
