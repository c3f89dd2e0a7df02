import { now } from '../runtime/clock.js'
import { list } from '../runtime/list.js'
import type { Bell, Question, Reply, Store, Ticket } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import type { Space } from '../values/label.js'
import { admit } from './admit.js'
import { backfill } from './fill.js'
import type { Flight } from './flight.js'
import { load } from './load.js'
import { windowOf } from './policy.js'
import { Prepared } from './prepare.js'
import { endCall, startCall } from './timed.js'

/** How often a waiting flight asks again in case its wake-up message was lost. */
const POLL = 1000
/** Two copies of one entry may differ this much in their time, having crossed clocks. */
const CLOCK_NOISE = 1000

/** Takes a flight to the shared tier at `index`, or to the origin if none is left. */
export function proceed(flight: Flight, index: number, time: number): void {
  const store = flight.scope.core.stores[index]
  if (store !== undefined) return new LookUp(flight, store, index, time).ask()
  flight.miss()
  if (flight.demand === undefined) flight.answerBare(undefined)
  else flight.inCallersContext(load)
}

/**
 * A flight's stop at one shared tier. It ends the flight if the tier has a fresh value. Otherwise it moves on with a
 * ticket, having waited for any load elsewhere that held the key. It is written in callbacks, since promises would cost
 * a Redis hit as much as parsing its value does.
 */
class LookUp implements Question {
  readonly space: Space
  readonly key: string
  readonly id: string
  readonly exclusive: boolean
  claims: boolean
  seen: Buffer | undefined = undefined
  /** A slower tier's value may be copied into this one only under a ticket taken before it was read. */
  private readonly wantsTicket: boolean
  private first = true
  private bell: Bell | undefined = undefined
  private callStart = 0

  constructor(
    private readonly flight: Flight,
    private readonly store: Store,
    private readonly index: number,
    public time: number,
  ) {
    const { demand } = flight
    this.space = flight.space
    this.key = flight.key
    this.id = flight.id
    // With nothing to store, waiting for each other's loads would only put them in single file.
    this.exclusive = demand !== undefined && demand.policy.singleflight === 'fleet' && demand.policy.ttl !== 0
    this.wantsTicket = demand !== undefined || index < flight.scope.core.stores.length - 1
    this.claims = this.wantsTicket && store.expectsMiss
  }

  get copies(): boolean {
    return this.flight.tickets !== undefined
  }

  ask(): void {
    const { core, writes } = this.flight.scope
    // This process's own invalidations land first. One made after this line has a later revision.
    this.flight.born = core.validity.revision
    const writing = writes.get(this.key)?.done
    if (writing === undefined && core.barrier === undefined) this.send()
    else this.after(Promise.all([writing, core.barrier]), () => this.send())
  }

  replied(reply: Reply): void {
    const { flight, store } = this
    if (this.callStart > 0)
      flight.inCallersContext(() => endCall(flight.scope, store, 'read', this.callStart, !reply.down))
    if (reply.ticket) this.hold(reply.ticket)
    const admitted = reply.entry && admit(flight.scope, store, reply)
    if (admitted instanceof Promise) this.after(admitted, () => this.decide(reply))
    else this.decide(reply)
  }

  private send(): void {
    const { flight } = this
    if (flight.over || !flight.scope.enabled) return this.leave(Infinity)
    this.callStart = startCall(flight.scope)
    this.store.ask(this)
  }

  private decide(reply: Reply): void {
    const { flight } = this
    const { entry } = reply
    const { scope } = flight
    this.time = reply.time ?? now()
    if (flight.over || (entry && this.settles(entry, reply))) return this.leave(Infinity)

    const counters = scope.countersOf(scope.core.memory.length + this.index)
    if (this.first && !(entry && this.time < entry.staleAt)) counters[reply.down ? 'errors' : 'misses']++
    if (reply.down || reply.ticket || !this.wantsTicket) return this.leave(this.index + 1)

    this.first = false
    this.claims = true
    this.seen = reply.seen
    if (reply.busyFor === undefined) this.ask()
    else this.wait(reply.busyFor)
  }

  /** Uses an entry that the tier gave. Gives whether that ends the flight. */
  private settles(entry: Entry, reply: Reply): boolean {
    const { flight, time } = this
    const { scope, demand } = flight
    entry.checked = flight.born
    const fresh = time < entry.staleAt
    const due = demand !== undefined && time >= entry.dueAt(windowOf('refreshAhead', entry, demand.policy))
    const paused = due && scope.backoff.pauses(this.key, time)
    // A reply can be overtaken: Redis answers with v1, a peer deletes the key, and its message arrives first on the
    // other connection. Only a flight that still owns its key may keep what it read.
    if (fresh && flight.owned)
      scope.memory.keep(entry, reply.json, this.id, time, this.store.fleet ? undefined : flight.startedAt)
    if (fresh && (!due || paused)) {
      if (flight.tickets) backfill(flight, new Prepared(entry, reply.json), this.index)
      flight.answer(entry, scope.core.memory.length + this.index, reply.spare)
      return true
    }
    if (demand === undefined || !flight.owned) return false
    if (entry.storedAt >= (flight.old?.storedAt ?? -Infinity) - CLOCK_NOISE) flight.old = entry
    if (!this.store.fleet) scope.core.validity.vouch(entry, flight.startedAt + scope.core.maxLag, time)
    if (!flight.offerOld() || !paused) return false
    flight.answerBare(undefined)
    return true
  }

  private wait(busyFor: number): void {
    const { flight } = this
    flight.contended = !flight.doomed
    flight.miss()
    flight.demand?.source.excuse?.(flight)
    if (this.bell) return this.after(this.bell.wait(busyFor < POLL ? Math.max(1, busyFor) : POLL), () => this.ask())
    // The load may have ended before the bell was hung, so the first wait is only another look.
    this.bell = this.store.fleet?.listen(this.id)
    this.ask()
  }

  private hold(ticket: Ticket): void {
    const { flight } = this
    if (flight.doomed || flight.over) return ticket.release()
    flight.tickets ??= list<Ticket | undefined>(undefined)
    flight.tickets[this.index] = ticket
  }

  private after(waiting: Promise<unknown>, next: () => void): void {
    void waiting.then(() => {
      this.time = now()
      next()
    })
  }

  private leave(next: number): void {
    this.flight.contended = false
    this.bell?.close()
    if (!this.flight.over) proceed(this.flight, next, this.time)
  }
}
