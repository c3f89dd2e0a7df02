import { now } from '../../runtime/clock.js'
import { real, sleep } from '../../runtime/timers.js'
import { type Job, Lane } from '../lane.js'
import type { Argument, Connection } from './connection.js'
import { type Parcel, Shipment } from './parcel.js'
import { CHANGE, Op, READ } from './scripts/entries.js'
import type { Request, Shard } from './shard.js'

const LIMITS = { chunk: 256, window: 2048, headStart: 32 }
const LATE_TRIES = 3
/** The server's deadline for a write is this share of the client's, so that it passes first. */
const SERVER_SHARE = 0.85

/** The key's bytes, `null` if it has none, or 0 if it has moved to another node. */
export type Read = Buffer | null | 0
/** An `Outcome`, the key's bytes, or the error that this one operation met. */
export type Result = number | Buffer | [error: Buffer]

export interface ReadJob extends Job<Read> {
  readonly key: string
}

export interface ChangeJob extends Job<Result> {
  readonly op: (typeof Op)[keyof typeof Op]
  /** It has no line feed. */
  readonly key: string
  readonly args: readonly Argument[]
  /** Set if the operation invalidates. */
  readonly id?: string | undefined
  readonly parcel?: Parcel | undefined
  /** The token of the command that carried it, which is also the token of a lease that it won. */
  token?: string
}

/** Sends a shard's reads and changes, a tick at a time. */
export class Batcher {
  readonly reads = new Lane<ReadJob, Read>(
    (jobs) => this.read(jobs),
    LIMITS,
    () => this.readClocks(),
  )
  readonly changes = new Lane<ChangeJob, Result>(
    (jobs) => this.change(jobs),
    LIMITS,
    () => this.readClocks(),
  )

  /** When the reply that is being handed out arrived, and the fleet's clock minus that. Read once for all its keys. */
  readonly arrival = { time: 0, shift: 0 }

  constructor(private readonly shard: Shard) {}

  private readClocks(): void {
    this.arrival.time = now()
    this.arrival.shift = this.shard.link.topology.home.clock.latest() - this.arrival.time
  }

  private read(jobs: ReadJob[]): Promise<Read[]> {
    const { connection, pulse, link } = this.shard
    if (connection === undefined || pulse.broken) return Promise.resolve([])
    const keys = jobs.map((job) => job.key)
    const reply = link.topology.clustered
      ? connection.query<Read[]>(READ, keys, [])
      : connection.call<Read[]>('mget', keys)
    return reply.catch((error: Error) => {
      connection.end(error)
      return []
    })
  }

  private async change(jobs: ChangeJob[]): Promise<Result[]> {
    const { shard } = this
    const { ledger, settings } = shard.link
    const sent = { mayLandUntil: 0 }
    if (shard.pulse.joining) await shard.pulse.becomesReadable(0)
    try {
      for (let tries = 0; tries < LATE_TRIES; tries++) {
        if (shard.pulse.broken) return []
        const results = await shard.run<Result[] | 0>(CHANGE, (connection) => this.request(jobs, connection, sent))
        if (results === 0) continue
        // The reply showed marks that have not been heard yet. A load must not begin with an older stamp.
        if (ledger.behind && shard === shard.link.topology.home) await ledger.current()
        return results
      }
      shard.connection?.end(new Error(`commands take longer than ${settings.timeout} ms to arrive`))
    } catch {
      // A value may still be on its way. Nobody hears of the failure, and writes again, until it can no longer land.
      if (sent.mayLandUntil > real.now() && !shard.link.closed) await sleep(sent.mayLandUntil - real.now())
    }
    return []
  }

  private request(jobs: ChangeJob[], connection: Connection, sent: { mayLandUntil: number }): Request {
    const { clock, link } = this.shard
    const token = link.names.token()
    const { stamp } = link.ledger
    const args: Argument[] = ['', `${link.leases.term}`, '0', stamp, '']
    const subjects: string[] = []
    const time = now()
    const shipment = new Shipment(args, time, link.topology.home.clock.earliest() - time, link.settings.maxTtl, stamp)
    const { frames, apart } = shipment
    let lines = ''
    let sets = false
    // Each argument costs both sides far more than its bytes, so keys share one, and a fill's token rides in its frame.
    for (const job of jobs) {
      job.token = token
      lines += `${job.op}${job.key}\n`
      sets ||= job.op === Op.set
      if (job.id !== undefined) subjects.push(job.id)
      if (job.op === Op.fill) frames.ascii(job.args[0] as string)
      else for (const argument of job.args) args.push(argument)
      job.parcel?.frame(shipment)
    }
    const bytes = frames.at + apart.at
    args[0] = lines
    if (bytes > 0) args[4] = frames.written
    if (sets) {
      const allowed = Math.floor(connection.limitFor(bytes) * SERVER_SHARE)
      args[2] = `${clock.earliest() + allowed}`
      // Timers and the server's clock each round to a millisecond.
      sent.mayLandUntil = real.now() + allowed + 5
    }
    // One key is declared, so that a server which spreads keys over shards refuses the script rather than run it on one.
    const keys = [(jobs[0] as ChangeJob).key]
    return { keys, args, bytes, token, invalidation: { kind: 'key', subjects } }
  }
}
