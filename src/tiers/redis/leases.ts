import { ChurnMap } from '../../runtime/churn-map.js'
import { later, real } from '../../runtime/timers.js'
import type { Item, Ref, Ticket } from '../store.js'
import type { ChangeJob } from './batcher.js'
import type { Argument } from './connection.js'
import type { Entries } from './entries.js'
import { Op, Outcome } from './scripts/entries.js'

/** A load's hold on its key in Redis. Every invalidation overwrites the key, and so destroys it. */
class Lease implements Ticket {
  private stamp: string
  renewedAt = real.now()

  constructor(
    private readonly leases: Leases,
    private readonly id: string,
    private readonly token: string,
    /** A lease that is only borrowed is its owner's to release. */
    private readonly owned: boolean,
  ) {
    this.stamp = leases.entries.link.ledger.stamp
  }

  begin(): void {
    this.stamp = this.leases.entries.link.ledger.stamp
  }

  fill(item: Item | undefined): Promise<boolean> {
    return new Promise((resolve) => {
      const store = (ttl: string, bytes: Argument): void => {
        // It is renewed until here, since compressing and queueing take time too.
        this.send(Op.fill, [this.token, ttl, bytes], bytes.length, (result) => {
          this.leases.active.delete(this)
          resolve(result !== Outcome.refused)
        })
      }
      if (item === undefined) return store('0', '')
      this.leases.entries.encode(this.id, item, ([ttl, record] = ['0', '']) => {
        if (typeof record !== 'string') store(ttl, Buffer.concat([Buffer.from(this.stamp), record]))
        else store(ttl, record && this.stamp + record)
      })
    })
  }

  renew(): void {
    this.renewedAt = real.now()
    this.send(Op.renew, [this.token], 0, (result) => {
      if (result === Outcome.refused) this.leases.active.delete(this)
    })
  }

  release(): void {
    void this.end()
  }

  end(): Promise<unknown> | undefined {
    if (!this.leases.active.delete(this) || !this.owned) return undefined
    return new Promise((done) => this.send(Op.release, [this.token], 0, done))
  }

  private send(op: ChangeJob['op'], args: Argument[], bytes: number, done: ChangeJob['done']): void {
    const { entries } = this.leases
    entries.send({ op, key: entries.link.names.prefix + this.id, args, bytes, done })
  }
}

/** The leases that this process holds, renewed on one timer. */
export class Leases {
  readonly active = new ChurnMap<Lease, Lease>()
  private timer: NodeJS.Timeout | undefined

  constructor(readonly entries: Entries) {}

  ticket(ref: Ref, token: string, owned: boolean): Ticket {
    const lease = new Lease(this, ref.id, token, owned)
    this.active.set(lease, lease)
    this.schedule()
    return lease
  }

  /** Lets other processes take over at once. */
  releaseAll(): Promise<unknown> {
    real.clearTimeout(this.timer)
    return Promise.all(this.active.values().map(async (lease) => lease.end()))
  }

  private schedule(): void {
    const { lease } = this.entries.link.settings
    this.timer ??= later(lease / 8, () => {
      this.timer = undefined
      const due = real.now() - lease / 4
      for (const held of this.active.values()) if (held.renewedAt <= due) held.renew()
      if (this.active.size > 0) this.schedule()
    })
  }
}
