import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import Redis from 'ioredis'

/** `REDIS_SERVER` picks another version, or Valkey. */
export const SERVER_BINARY = process.env.REDIS_SERVER || 'redis-server'

const running = new Set<ChildProcess>()
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL')
})

/** A free loopback port below the range that outgoing connections draw from, so it stays free over a restart. */
export async function freePort(): Promise<number> {
  for (;;) {
    const server = createServer().listen(10_000 + Math.floor(Math.random() * 20_000), '127.0.0.1')
    try {
      await once(server, 'listening')
    } catch {
      continue
    }
    const { port } = server.address() as AddressInfo
    await new Promise((resolve) => server.close(resolve))
    return port
  }
}

/** A real server on a loopback port of its own. */
export class RedisServer {
  readonly dir = mkdtempSync(join(tmpdir(), 'tiercache-'))
  process: ChildProcess | undefined
  private adminClient: Redis | undefined

  /** `args` go after the defaults, and `leading` before them (a config file, for a sentinel). */
  constructor(
    readonly port: number,
    public args: string[] = [],
    public leading: string[] = [],
  ) {}

  static async start(...args: string[]) {
    return new RedisServer(await freePort(), args).up()
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`
  }

  /** A client for looking at the server, or meddling with it. */
  get admin() {
    const password = this.args.includes('--requirepass') ? this.args[this.args.indexOf('--requirepass') + 1] : undefined
    this.adminClient ??= new Redis(this.port, '127.0.0.1', { password, protocol: 2, retryStrategy: () => 20 }).on(
      'error',
      () => {},
    )
    return this.adminClient
  }

  /** Starts it, with whatever is in its directory. */
  async up(readyWhen = /ready to accept connections|Sentinel ID is/i) {
    const defaults = ['--port', `${this.port}`, '--bind', '127.0.0.1', '--dir', this.dir, '--save', '']
    const child = spawn(SERVER_BINARY, [...this.leading, ...defaults, ...this.args], {
      stdio: ['ignore', 'pipe', 'pipe'],
    })
    this.process = child
    running.add(child)
    let log = ''
    await new Promise<void>((resolve, reject) => {
      const read = (text: Buffer) => {
        log = (log + text).slice(-4000)
        if (readyWhen.test(log)) resolve()
      }
      child.stdout.on('data', read)
      child.stderr.on('data', read)
      child.on('error', reject)
      child.on('exit', () => {
        running.delete(child)
        reject(new Error(`${SERVER_BINARY} did not start:\n${log}`))
      })
    })
    return this
  }

  /** SIGKILL by default. SIGTERM is a clean shutdown. */
  async kill(signal: NodeJS.Signals = 'SIGKILL') {
    this.adminClient?.disconnect()
    this.adminClient = undefined
    if (!this.process || !running.has(this.process)) return
    const exited = once(this.process, 'exit')
    this.process.kill(signal)
    await exited
  }

  freeze() {
    this.process?.kill('SIGSTOP')
  }

  thaw() {
    this.process?.kill('SIGCONT')
  }

  async stop() {
    await this.kill()
    rmSync(this.dir, { recursive: true, force: true })
  }
}
