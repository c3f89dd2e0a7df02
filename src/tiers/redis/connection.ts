import type { Redis } from 'ioredis'
import { ignore, messageOf } from '../../runtime/errors.js'
import { Watchdog } from '../watchdog.js'
import type { Script } from './scripts/script.js'

export type Argument = string | Buffer

/** Sending gets this much longer for each byte under way: 100 ms a megabyte. */
const SEND_TIME_PER_BYTE = 1e-4

/** One socket, with a deadline on every command. It never reconnects: after any failure it is replaced. */
export class Connection {
  /** Why it ended, once it has. */
  failure: Error | undefined
  private readonly watchdog: Watchdog
  private readonly loaded = new Set<Script>()
  private bytesOut = 0

  constructor(
    private readonly client: Redis,
    private readonly timeout: number,
    private readonly clustered: boolean,
    private readonly onEnd: (error: Error) => void = ignore,
  ) {
    this.watchdog = new Watchdog(timeout, () => client.stream?.bytesRead ?? 0)
    client.on('error', (error: Error) => this.end(error))
    client.on('end', () => this.end(new Error('the connection was closed')))
  }

  async connect(limit: number): Promise<this> {
    await this.within(
      limit,
      this.client.connect().then(ignore, (error: Error) => this.end(error)),
    )
    return this
  }

  holdProcess(hold: boolean): void {
    this.watchdog.holdsProcess = !hold
    if (hold) this.client.stream?.ref()
    else this.client.stream?.unref()
  }

  onMessage(listener: (channel: Buffer, message: Buffer) => void): void {
    this.client.on('messageBuffer', listener)
  }

  /** How long a command of this size may take if it is sent now. */
  limitFor(bytes: number): number {
    return this.timeout + (this.bytesOut + bytes) * SEND_TIME_PER_BYTE
  }

  /** Strings in the reply are Buffers. */
  call<Reply>(command: string, args: Argument[], bytes = 0): Promise<Reply> {
    if (this.failure) return Promise.reject(this.failure)
    return this.within(this.limitFor(bytes), this.client.callBuffer(command, args) as Promise<Reply>, bytes)
  }

  /** Rejects with NOSCRIPT if the server has forgotten the script; the next try sends it whole. */
  evaluate<Reply>(script: Script, keys: Argument[], args: Argument[], bytes = 0): Promise<Reply> {
    const known = this.loaded.has(script)
    if (!known) this.loaded.add(script)
    const head: Argument[] = [known ? script.sha : script.source, this.clustered ? '0' : String(keys.length)]
    return this.call(known ? 'evalsha' : 'eval', head.concat(keys, args, String(keys.length)), bytes)
  }

  /** Whether the command is worth sending again, since it failed only for want of its script. */
  forgotScripts(error: unknown): boolean {
    if (!messageOf(error).startsWith('NOSCRIPT')) return false
    this.loaded.clear()
    return true
  }

  /** `evaluate` for a script that changes nothing, and so may simply be sent again. */
  query<Reply>(script: Script, keys: Argument[], args: Argument[]): Promise<Reply> {
    return this.evaluate<Reply>(script, keys, args).catch((error) =>
      this.forgotScripts(error) ? this.query<Reply>(script, keys, args) : Promise.reject(error),
    )
  }

  /** Gives `work` a deadline, past which the connection ends. It rejects whenever the connection does. */
  within<T>(limit: number, work: Promise<T>, bytes = 0): Promise<T> {
    return new Promise((resolve, reject) => {
      const watch = this.watchdog.watch(limit, () => {
        if (!this.failure) this.end(new Error(`no answer within ${Math.round(limit)} ms`))
        reject(this.failure)
      })
      const settle = (): void => {
        this.watchdog.cancel(watch)
        this.bytesOut -= bytes
      }
      this.bytesOut += bytes
      work.then(
        (value) => {
          settle()
          resolve(value)
        },
        (error) => {
          settle()
          reject(error)
        },
      )
      if (this.failure) this.watchdog.expireAll()
    })
  }

  end(error: Error = new Error('the connection was closed')): void {
    if (this.failure) return
    this.failure = error
    this.client.disconnect()
    // A polite close would wait for a frozen server.
    this.client.stream?.destroy()
    this.watchdog.expireAll()
    this.onEnd(error)
  }
}
