import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'

/** Starts `examples/<name>/main.ts` as its npm script would. */
export function startExample(name: string, args: string[] = [], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, ['--import', 'tsx', `examples/${name}/main.ts`, ...args], {
    cwd: fileURLToPath(new URL('../..', import.meta.url)),
    env: { ...process.env, REDIS_URL: '', ...env },
  })
  onTestFinished(() => void child.kill())
  const output = { stdout: '', stderr: '' }
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text))
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text))
  return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) }
}

/** The figures of each table row that has this label. */
export function figures(output: string, label: string) {
  return [...output.matchAll(new RegExp(`^  ${label}  +(\\d.*)$`, 'gm'))].map(([, cells]) =>
    cells.split(/ +/).map((cell) => Number(cell.replace(/[,%]/g, ''))),
  )
}
