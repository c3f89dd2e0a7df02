import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** The environment of a user's shell: without what npm and the test runner add, or what would steer a cache. */
export function shellEnv(extra: NodeJS.ProcessEnv = {}) {
  const added =
    /^(npm_(package|lifecycle|config_(local_)?prefix)|VITEST|NODE_ENV$|NODE_PATH$|REDIS_URL$|TIERCACHE_|FORCE_COLOR$)/
  const kept = Object.entries(process.env).filter(([name]) => !added.test(name))
  return { ...Object.fromEntries(kept), NO_COLOR: '1', ...extra }
}

/** Runs a program to its end, and gives what it printed. If it fails, the error has all its output. */
export function run(program: string, args: string[], { cwd = ROOT, env = {}, timeout = 240_000 } = {}) {
  return new Promise<{ stdout: string; stderr: string }>((resolve, reject) => {
    execFile(program, args, { cwd, env: shellEnv(env), timeout }, (error, stdout, stderr) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`))
      else resolve({ stdout, stderr })
    })
  })
}
