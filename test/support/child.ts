import { fork, type Serializable } from 'node:child_process'
import { once } from 'node:events'
import { onTestFinished } from 'vitest'

/**
 * Runs a TypeScript file as a real process, killed after the test. The file calls `serve` from `serve.ts`, and
 * `call(name, …args)` runs one of the functions that it gave.
 */
export async function startChild(file: URL, ...argv: string[]) {
  const child = fork(file, argv, { execArgv: ['--import', 'tsx'], serialization: 'advanced' })
  onTestFinished(() => void child.kill('SIGKILL'))
  const pending = new Map<number, { resolve(value: any): void; reject(error: unknown): void }>()
  let calls = 0
  child.on('message', ({ id, value, error }: any) => {
    if (error) pending.get(id)?.reject(error)
    else pending.get(id)?.resolve(value)
    pending.delete(id)
  })
  const exited = once(child, 'exit').then(([code, signal]) => new Error(`the child ended with ${signal ?? code}`))
  void exited.then((error) => pending.forEach((call) => call.reject(error)))
  const first = await Promise.race([once(child, 'message'), exited])
  if (first instanceof Error) throw first
  return {
    process: child,
    call<T = any>(name: string, ...args: Serializable[]) {
      return new Promise<T>((resolve, reject) => {
        pending.set(++calls, { resolve, reject })
        child.send({ id: calls, name, args })
      })
    },
  }
}
