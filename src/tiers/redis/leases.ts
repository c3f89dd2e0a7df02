import { ChurnMap } from '../../runtime/churn-map.js'
import { list } from '../../runtime/list.js'
import { later, real } from '../../runtime/timers.js'
import type { Item, Ticket } from '../store.js'
import type { ChangeJob } from './batcher.js'
import type { Link } from './link.js'
import { Operation, type Settled } from './operation.js'
import { Parcel } from './parcel.js'
import { Op, Outcome } from './scripts/entries.js'

/** The timer runs this many times in the length of a lease, and renews each lease on every second run. */
const ROUNDS = 8
/** A process that holds very many leases takes this many milliseconds for each, or renewing would be all that it did. */
const TERM_PER_LEASE = 0.5
const LONGEST_TERM = 600_000
const RENEWALS_AT_ONCE = 1024

/** A load's hold on its key in Redis. Every invalidation overwrites the key, and so destroys it. */
class Lease implements Ticket {
  dueRound: number
  private stamp: string

  constructor(
    private readonly leases: Leases,
    readonly serial: number,
    private readonly id: string,
    private readonly key: string,
    private readonly token: string,
    /** A lease that is only borrowed is its owner's to release. */
    private readonly owned: boolean,
  ) {
    this.stamp = leases.link.ledger.stamp
    this.dueRound = leases.nextDue
  }

  begin(): void {
    this.stamp = this.leases.link.ledger.stamp
  }

  fill(item: Item | undefined, done: (accepted: boolean) => void): void {
    const filling = this.operation(Op.fill, (result) => {
      // It is renewed until here, since compressing and queueing take time too.
      this.leases.active.delete(this.serial)
      done(result !== Outcome.refused)
    })
    filling.carry(new Parcel(this.id, item, this.stamp))
  }

  renew(done: () => void): void {
    if (this.leases.active.get(this.serial) === undefined) return done()
    this.operation(Op.renew, (result) => {
      if (result === Outcome.refused) this.leases.active.delete(this.serial)
      if (result === Outcome.done) this.dueRound = this.leases.nextDue
      done()
    }).send()
  }

  release(): void {
    const { active, releasing } = this.leases
    if (!active.delete(this.serial) || !this.owned) return
    const released = new Promise((done) => this.operation(Op.release, done).send())
    releasing.add(released)
    void released.then(() => releasing.delete(released))
  }

  private operation(op: ChangeJob['op'], done: (result: Settled) => void): Operation {
    return new Operation(this.leases.link, op, this.key, list(this.token), done)
  }
}

/** The leases that this process holds, renewed on one timer. */
export class Leases {
  readonly active = new ChurnMap<number, Lease>()
  /** Releases that Redis has not answered yet. */
  readonly releasing = new Set<Promise<unknown>>()
  private serial = 0
  private timer: NodeJS.Timeout | undefined

  private round = 0
  private roundAt = 0

  constructor(readonly link: Link) {}

  /** How long a lease that is granted or renewed now lasts. */
  get term(): number {
    return Math.max(this.link.settings.lease, Math.min(Math.floor(this.active.size * TERM_PER_LEASE), LONGEST_TERM))
  }

  /** The round in which a quarter of that will have passed. */
  get nextDue(): number {
    return this.round + Math.floor(((ROUNDS / 4) * this.term) / this.link.settings.lease)
  }

  ticket(id: string, key: string, token: string, owned: boolean): Ticket {
    const lease = new Lease(this, ++this.serial, id, key, token, owned)
    this.active.set(lease.serial, lease)
    if (this.timer !== undefined) return lease
    this.roundAt = real.now()
    this.schedule()
    return lease
  }

  /** Lets other processes take over at once. */
  releaseAll(): Promise<unknown> {
    real.clearTimeout(this.timer)
    for (const lease of this.active.values()) lease.release()
    return Promise.all(this.releasing)
  }

  private schedule(): void {
    const period = this.link.settings.lease / ROUNDS
    this.timer = later(period, async () => {
      // A blocked event loop has used up several rounds.
      this.round += Math.max(1, Math.round((real.now() - this.roundAt) / period))
      this.roundAt = real.now()
      const due = this.active.values().filter((lease) => lease.dueRound <= this.round)
      // A slice at a time, so that claims and fills do not queue behind them all.
      while (due.length > 0) {
        await Promise.all(
          due.splice(0, RENEWALS_AT_ONCE).map((lease) => new Promise<void>((done) => lease.renew(done))),
        )
      }
      this.timer = undefined
      if (this.active.size > 0) this.schedule()
    })
  }
}
