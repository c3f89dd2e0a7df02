import { once } from 'node:events'
import { connect, createServer, type Server, type Socket } from 'node:net'
import { freePort } from './redis-server.js'

/** `up` is towards the server. */
export type Direction = 'up' | 'down'
/** `hold` keeps the bytes, and delivers them when the flow is `pass` again, even if their sender has gone. */
export type Flow = 'pass' | 'drop' | 'hold'

/** One proxied connection. */
export class Pipe {
  /** Whether the client has subscribed on it. */
  subscriber = false
  /** Sees each chunk first, and may return other bytes. */
  tap: ((chunk: Buffer, direction: Direction) => Buffer | void) | undefined
  private readonly flows: Record<Direction, Flow>
  private readonly held: Record<Direction, (Buffer | null)[]> = { up: [], down: [] }

  constructor(
    private readonly proxy: TcpProxy,
    private readonly client: Socket,
    private readonly server: Socket,
  ) {
    this.flows = { up: proxy.flow, down: proxy.flow }
    this.relay(client, 'up')
    this.relay(server, 'down')
  }

  set(flow: Flow, ...directions: Direction[]) {
    for (const direction of directions.length > 0 ? directions : (['up', 'down'] as const)) {
      this.flows[direction] = flow
      if (flow === 'pass') for (const chunk of this.held[direction].splice(0)) this.deliver(chunk, direction)
    }
  }

  /** Resets the connection, as a crashed peer would. `serverToo: false` lets held bytes still arrive. */
  reset(serverToo = true) {
    // A socket that is shutting down cannot be reset. Node then never closes it, and spins at exit.
    if (this.client.writableEnded) this.client.destroy()
    else if (!this.client.destroyed) this.client.resetAndDestroy()
    if (!serverToo) return
    this.server.destroy()
    this.proxy.pipes.delete(this)
  }

  /** Resolves when bytes that contain `text` next come from that side. It takes the place of `tap`. */
  sees(direction: Direction, text = '') {
    return new Promise<void>((resolve) => {
      this.tap = (chunk, going) => {
        if (going === direction && chunk.includes(text)) resolve()
      }
    })
  }

  /** Limits what the server sends. */
  throttle(bytesPerSecond: number) {
    this.server.on('data', ({ length }: Buffer) => {
      this.server.pause()
      setTimeout(() => this.server.resume(), (1000 * length) / bytesPerSecond)
    })
  }

  private relay(from: Socket, direction: Direction) {
    from.setNoDelay(true).on('error', () => {})
    from.on('data', (bytes: Buffer) => {
      if (direction === 'up' && /\r\nsubscribe\r\n/i.test(bytes.toString('latin1', 0, 32))) this.subscriber = true
      const tapped = this.proxy.tap?.(this, bytes, direction) ?? bytes
      this.forward(this.tap?.(tapped, direction) ?? tapped, direction)
    })
    from.on('close', () => this.forward(null, direction))
  }

  /** `null` is the end of the stream. */
  private forward(chunk: Buffer | null, direction: Direction) {
    const flow = this.flows[direction]
    // A stream with a hole in it is of no use, so the end is kept for when the flow passes again.
    if (flow === 'hold' || (flow === 'drop' && chunk === null)) this.held[direction].push(chunk)
    else if (flow === 'pass') this.deliver(chunk, direction)
  }

  private readonly due: Record<Direction, Promise<unknown> | undefined> = { up: undefined, down: undefined }

  private deliver(chunk: Buffer | null, direction: Direction) {
    const to = direction === 'up' ? this.server : this.client
    const send = () => {
      if (chunk !== null) return void to.write(chunk)
      to.end()
      if (direction === 'up') this.proxy.pipes.delete(this)
    }
    const { delay } = this.proxy
    if (delay === 0 && !this.due[direction]) return send()
    // Chained, so that bytes keep their order when the delay changes.
    const due = Promise.all([this.due[direction], new Promise((resolve) => setTimeout(resolve, delay))]).then(() => {
      if (this.due[direction] === due) this.due[direction] = undefined
      send()
    })
    this.due[direction] = due
  }
}

/** A TCP proxy on loopback that breaks connections in chosen ways. */
export class TcpProxy {
  readonly pipes = new Set<Pipe>()
  /** The flow of new connections. */
  flow: Flow = 'pass'
  /** Milliseconds added in each direction. */
  delay = 0
  refusing = false
  /** A `Pipe.tap` for every connection, present and future. */
  tap: ((pipe: Pipe, chunk: Buffer, direction: Direction) => Buffer | void) | undefined
  private readonly listener: Server

  private constructor(
    readonly port: number,
    public target: number,
  ) {
    this.listener = createServer((client) => {
      if (this.refusing) client.resetAndDestroy()
      else this.pipes.add(new Pipe(this, client, connect(this.target, '127.0.0.1')))
    })
  }

  static async start(target: number) {
    const proxy = new TcpProxy(await freePort(), target)
    await once(proxy.listener.listen(proxy.port, '127.0.0.1'), 'listening')
    return proxy
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`
  }

  get subscribers() {
    return [...this.pipes].filter((pipe) => pipe.subscriber)
  }

  get commanders() {
    return [...this.pipes].filter((pipe) => !pipe.subscriber)
  }

  /** Sets the flow of every connection, present and future. */
  set(flow: Flow) {
    this.flow = flow
    for (const pipe of this.pipes) pipe.set(flow)
  }

  /** Resets every connection and refuses new ones. */
  cut() {
    this.refusing = true
    for (const pipe of this.pipes) pipe.reset()
  }

  heal() {
    this.refusing = false
    this.delay = 0
    this.set('pass')
  }

  async stop() {
    this.cut()
    await new Promise((resolve) => this.listener.close(resolve))
  }
}
