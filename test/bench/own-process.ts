import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

/** Runs one of the benchmark's plain scripts in a fresh process, and gives the JSON that it prints. */
export async function inOwnProcess(script: string, input: unknown, ...flags: string[]) {
  const file = fileURLToPath(new URL(script, import.meta.url))
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, file, JSON.stringify(input)])
  // Some peers log their errors there too.
  return JSON.parse(stdout.trim().split('\n').at(-1) as string)
}
