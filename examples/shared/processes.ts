import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'

type Functions = Record<string, (...args: any[]) => unknown>

/** The functions of the process at the other end. */
export type Remote<T extends Functions> = {
  [Name in keyof T]: (...args: Parameters<T[Name]>) => Promise<Awaited<ReturnType<T[Name]>>>
}

type Message = { id: number; name: string; args: unknown[] } | { id: number; value?: unknown; error?: Error }

/** Offers `own` to the other end of an IPC channel, and gives its functions in return. */
function link<T extends Functions>(peer: ChildProcess | NodeJS.Process, own: Functions): Remote<T> {
  const waiting = new Map<number, { resolve(value: unknown): void; reject(error: unknown): void }>()
  let calls = 0
  const fail = (id: number) => waiting.get(id)?.reject(new Error('A process of the example ended unexpectedly'))
  const send = (message: Message, failed?: () => void) =>
    (peer as ChildProcess).send(message, (error) => error && failed?.())

  peer.on('disconnect', () => [...waiting.keys()].forEach(fail))
  peer.on('message', async (message: Message) => {
    const { id } = message
    if ('name' in message) {
      try {
        send({ id, value: await own[message.name]?.(...message.args) })
      } catch (error) {
        send({ id, error: error as Error })
      }
      return
    }
    if (message.error) waiting.get(id)?.reject(message.error)
    else waiting.get(id)?.resolve(message.value)
    waiting.delete(id)
  })

  const call = (name: string, ...args: unknown[]) =>
    new Promise((resolve, reject) => {
      const id = ++calls
      waiting.set(id, { resolve, reject })
      send({ id, name, args }, () => fail(id))
    })
  return new Proxy({} as Remote<T>, { get: (_, name: string) => call.bind(null, name) })
}

/** Runs a file as a real process. Calls made while it starts wait for it. */
export function startProcess<T extends Functions>(file: URL, own: Functions) {
  const child = fork(file, { execArgv: ['--import', import.meta.resolve('tsx')], serialization: 'advanced' })
  const exited = once(child, 'exit')
  return {
    call: link<T>(child, own),
    stop: async () => {
      child.kill('SIGKILL')
      await exited
    },
  }
}

/** The other half of `startProcess`. The process ends with its parent. */
export function joinParent<T extends Functions>(own: Functions): Remote<T> {
  process.on('disconnect', () => process.exit())
  return link<T>(process, own)
}
