import type { RedisSettings } from '../../config/tier-options.js'
import type { CacheError } from '../../runtime/errors.js'
import { detached } from '../../runtime/timers.js'
import type { Backlog } from '../backlog.js'
import { tierFailure } from '../decode.js'
import type { Host } from '../store.js'
import { Watchdog } from '../watchdog.js'
import { Bells } from './bells.js'
import { Connection } from './connection.js'
import { type Address, Dialer } from './dialer.js'
import { Leases } from './leases.js'
import { explain } from './explain.js'
import { Ledger } from './ledger.js'
import { Names } from './names.js'
import { Reclaimer } from './reclaimer.js'
import { Subscriber } from './subscriber.js'
import { Topology } from './topology.js'

const LEAST_CONNECT_TIME = 1000

/** The parts of one Redis tier, and what they have in common. */
export class Link {
  readonly dialer: Dialer
  readonly names: Names
  readonly topology: Topology
  readonly ledger = new Ledger(this)
  readonly subscriber = new Subscriber(this)
  readonly reclaimer = new Reclaimer(this)
  readonly leases = new Leases(this)
  readonly bells = new Bells()
  readonly beatEvery: number
  /** How long one heartbeat vouches for a shard. */
  readonly lag: number
  readonly connectTime: number
  readonly watchdog: Watchdog
  /** Numbers the scripts sent. It is one count for all shards, since a shard that is replaced leaves its witness. */
  serial = 0
  /** Calls are still waiting for the first connection, so nothing has been cached without it. */
  starting = true
  closed = false
  trustedUntil = -Infinity
  up = false
  lastFailure: CacheError | undefined
  private readonly connections = new Set<Connection>()

  constructor(
    readonly name: string,
    readonly settings: RedisSettings,
    readonly host: Host,
    readonly backlog: Backlog,
    private readonly onState: () => void,
  ) {
    this.dialer = new Dialer(settings)
    this.names = new Names(this.dialer.keyPrefix + host.prefix, this.dialer.database)
    this.beatEvery = host.maxLag === 0 ? 100 : Math.max(20, Math.min(1000, host.maxLag / 5))
    this.lag = host.maxLag || this.beatEvery + settings.timeout
    this.connectTime = Math.max(LEAST_CONNECT_TIME, settings.timeout)
    this.watchdog = new Watchdog(settings.timeout)
    this.topology = new Topology(this)
  }

  async start(): Promise<void> {
    await this.dialer.load()
    await this.watchdog.atMost(
      this.connectTime,
      detached(() => this.checkAll()),
    )
    this.starting = false
  }

  /** A heartbeat on every shard, including those that the first one discovers. */
  async checkAll(): Promise<void> {
    await this.topology.home.pulse.check()
    await Promise.all(this.topology.shards.filter((shard) => !shard.pulse.sound).map((shard) => shard.pulse.check()))
  }

  /** A connected connection. `patience` multiplies the time allowed, for a server that is slow to greet. */
  async connect(address: Address | undefined, onEnd?: (error: Error) => void, patience = 1): Promise<Connection> {
    const limit = this.connectTime * patience
    const client = await this.dialer.dial(address, limit, this.host.holdsProcess)
    let connected = false
    const connection: Connection = new Connection(client, this.settings.timeout, this.topology.clustered, (error) => {
      this.connections.delete(connection)
      if (connected && !this.closed) onEnd?.(error)
    })
    this.connections.add(connection)
    if (this.closed) connection.end()
    else await detached(() => connection.connect(limit))
    if (connection.failure) throw connection.failure
    connected = true
    connection.holdProcess(this.host.holdsProcess)
    return connection
  }

  /** Messages were missed. */
  gap(): void {
    this.ledger.suspect()
    this.host.gap()
    this.bells.ringAll()
  }

  /** Works out the tier's state again from its shards'. */
  review(): void {
    const { shards } = this.topology
    this.trustedUntil = Math.min(...shards.map((shard) => shard.pulse.trustedUntil))
    this.host.trustChanged()
    const up = shards.every((shard) => shard.pulse.sound)
    if (up === this.up) return
    this.up = up
    this.onState()
  }

  report(error: unknown): void {
    if (this.closed) return
    this.lastFailure = tierFailure(this.name, explain(error, this.names.prefix))
    this.host.report(this.lastFailure)
  }

  close(): void {
    this.closed = true
    for (const shard of this.topology.shards) shard.retire()
    for (const connection of this.connections) connection.end()
    this.bells.ringAll()
  }
}
