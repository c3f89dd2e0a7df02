import { ignore } from '../../runtime/errors.js'
import { real } from '../../runtime/timers.js'
import { Batcher } from './batcher.js'
import type { Argument, Connection } from './connection.js'
import type { Address } from './dialer.js'
import { type Invalidation, Journal } from './journal.js'
import type { Link } from './link.js'
import { HOME } from './names.js'
import { Pulse } from './pulse.js'
import type { Script } from './scripts/script.js'
import { ServerClock } from './server-clock.js'

/** One run of a script that starts with the prelude. */
export interface Request {
  keys?: Argument[]
  args: Argument[]
  bytes?: number
  token?: string
  /** What to invalidate again if the shard ever loses this run. */
  invalidation?: Invalidation
}

type Finished<Result> = [micros: number, witnessed: number, epoch: number, head: number, result: Result]

const MOST_PATIENCE = 4

/** One master: the only one, or in a Cluster whichever has the slot of this anchor. */
export class Shard {
  readonly clock = new ServerClock()
  readonly journal: Journal
  readonly pulse: Pulse
  readonly batcher: Batcher
  connection: Connection | undefined
  /** The last token heard on its feed. */
  heard: string | undefined
  retired = false
  private readonly ownKeys: string[]
  private connecting: Promise<Connection> | undefined
  private patience = 1
  /** Until the witness has been checked on a new connection, a missing one means a server that went back. */
  private reconnected = true

  constructor(
    readonly link: Link,
    readonly anchor: number,
    public address?: Address,
  ) {
    const { names } = link
    this.ownKeys = ['feed', `witness:${names.process}`, 'ledger'].map((name) => names.anchored(anchor, name))
    this.journal = new Journal(link.backlog)
    this.pulse = new Pulse(this)
    this.batcher = new Batcher(this)
  }

  async connect(): Promise<Connection> {
    if (this.connection) return this.connection
    this.connecting ??= this.dial().finally(() => {
      this.connecting = undefined
    })
    return this.connecting
  }

  private async dial(): Promise<Connection> {
    const { address, patience } = this
    this.patience = Math.min(patience + 1, MOST_PATIENCE)
    const connection = await this.link.connect(address, (error) => this.lose(error), patience)
    this.patience = 1
    this.connection = connection
    this.reconnected = true
    if (this.retired || address !== this.address) connection.end(new Error('the master has changed'))
    if (connection.failure) throw connection.failure
    return connection
  }

  private lose(error: Error): void {
    this.connection = undefined
    this.pulse.broke(error)
  }

  /** Runs a script. Any failure opens the breaker. `request` is called for each try, just before it is sent. */
  async run<Result>(script: Script, request: (connection: Connection) => Request): Promise<Result> {
    const { connection, journal, link, reconnected } = this
    if (connection === undefined) throw new Error('not connected')
    const { keys = [], args, bytes, token = link.names.token(), invalidation } = request(connection)
    const serial = ++link.serial
    const head = [
      link.names.channel,
      `${this.anchor}`,
      token,
      `${serial}`,
      `${journal.confirmed}`,
      reconnected ? '1' : '0',
    ]
    const sentAt = real.now()
    let reply: Finished<Result>
    try {
      reply = await connection.evaluate(script, [...this.ownKeys, ...keys], [...head, ...args], bytes)
    } catch (error) {
      if (connection.forgotScripts(error)) return this.run(script, request)
      connection.end(error as Error)
      throw error
    }
    const [micros, witnessed, epoch, version, result] = reply
    this.clock.sample(micros, sentAt)
    if (this.anchor === HOME) link.ledger.notice(epoch, version)
    if (witnessed < 0) return result
    if (invalidation) journal.record(serial, invalidation)
    if (witnessed === serial) {
      journal.confirmed = serial
    } else {
      // If the ledger has begun anew, what was lost no longer matters.
      await link.ledger.current().catch(ignore)
      journal.lostAfter(witnessed)
    }
    if (connection === this.connection) this.reconnected = false
    return result
  }

  moveTo(address: Address): void {
    if (address.host === this.address?.host && address.port === this.address.port) return
    this.address = address
    this.connection?.end(new Error('the master has changed'))
  }

  /** Takes this process's witness away. */
  async signOff(): Promise<void> {
    await this.connection?.call('del', [this.ownKeys[1] as string]).catch(ignore)
  }

  retire(): void {
    this.retired = true
    this.pulse.stop()
    this.connection?.end()
  }
}
