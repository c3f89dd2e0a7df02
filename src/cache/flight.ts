import { AsyncResource } from 'node:async_hooks'
import type { Key } from '../config/types.js'
import { now } from '../runtime/clock.js'
import { CacheError, messageOf, quote } from '../runtime/errors.js'
import { list } from '../runtime/list.js'
import { LONGEST_DELAY } from '../runtime/timers.js'
import type { Ref, Ticket } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import { idOf } from '../values/keys.js'
import type { Label, Space } from '../values/label.js'
import type { Attempt } from './origin.js'
import type { Policy } from './policy.js'
import type { Scope } from './scope.js'
import { countMiss, give, type Patience, serveOld, type Waiter } from './serve.js'

const NOBODY: Waiter[] = []
const NO_DESTROY_HOOK = { requireManualDestroy: true }

/** Where values come from when no tier has them: one caller's loader, or a batch's. */
export interface Source {
  /** Must not throw. */
  load(flight: Flight): Promise<unknown>
  /** A flight has begun on this source's behalf. */
  enlist?(flight: Flight): void
  /** That flight needs no load, at least for now. */
  excuse?(flight: Flight): void
}

/** What makes a read a `getOrSet`. */
export interface Demand {
  readonly given: Key
  readonly policy: Policy
  readonly source: Source
}

/**
 * One trip to the shared tiers and, with a demand, on to the origin, for all the callers who join it. It may store
 * what it finds only while it owns its key, and every invalidation takes that away.
 */
export class Flight implements Ref {
  readonly space: Space
  readonly id: string
  owned = true
  /** It may not store anything, even where a lease would let it. */
  doomed = false
  /** It is waiting for a load elsewhere, and has read nothing that an invalidation could spoil. */
  contended = false
  loading = false
  over = false
  /** The revision of the process's marks when it last began to read or load. */
  born = 0
  /** The best value so far that is not good enough. */
  old: Entry | undefined = undefined
  /** By store. */
  tickets: (Ticket | undefined)[] | undefined = undefined
  attempt: Attempt | undefined = undefined
  /** The context of the caller that started it. A tier's reply comes in somebody else's. */
  private readonly context: AsyncResource | undefined
  private waiters: Waiter[] = NOBODY
  private patience: Patience = 'revalidate'
  private missed = false
  private deadline: NodeJS.Timeout | undefined = undefined
  private softDeadline: NodeJS.Timeout | undefined = undefined

  constructor(
    readonly scope: Scope,
    readonly key: string,
    readonly demand: Demand | undefined,
    readonly startedAt: number,
  ) {
    this.space = scope.space
    this.id = scope.core.stores.length > 0 ? idOf(scope.space.path, key) : ''
    this.born = scope.core.validity.revision
    const needsContext = this.id !== '' && (demand !== undefined || scope.core.events.wants.tierCall)
    this.context = needsContext ? new AsyncResource('tiercache.flight', NO_DESTROY_HOOK) : undefined
  }

  inCallersContext(work: (flight: Flight) => void): void {
    if (this.context) this.context.runInAsyncScope(work, undefined, this)
    else work(this)
  }

  /** The label of its result, as far as that is known before there is one. */
  knownLabel(): Label {
    const policy = this.demand?.policy ?? this.scope.policy
    return this.space.label(policy, this.demand && typeof policy.tags !== 'function' ? policy.tags : [])
  }

  join(waiter: Waiter, policy: Policy | undefined): void {
    if (policy && this.old && serveOld(this.scope, this.old, policy, this.patience, waiter)) return
    waiter.joinedWith = policy
    if (this.waiters === NOBODY) this.waiters = list(waiter)
    else this.waiters.push(waiter)
    if (!this.missed) return
    countMiss(this.scope, this.key)
    this.deadline?.ref()
  }

  /** Takes the key away. Its callers still get its result, but nobody else will. */
  disown(doom: boolean): void {
    this.leave()
    this.old = undefined
    if (!doom || this.contended) return
    this.doomed = true
    this.releaseTickets()
  }

  /** Answers whoever can make do with the old value. Gives whether nobody is left waiting. */
  offerOld(patience = this.patience): boolean {
    const { old, demand, scope } = this
    if (old && demand) {
      // A listener may join meanwhile.
      const { waiters } = this
      this.waiters = []
      for (const waiter of waiters) {
        if (!serveOld(scope, old, waiter.joinedWith ?? demand.policy, patience, waiter)) this.waiters.push(waiter)
      }
    }
    if (this.waiters.length === 0) this.deadline?.unref()
    return this.waiters.length === 0
  }

  /** No tier has the answer. Starts the clocks that bound the wait for one. */
  miss(): void {
    if (this.missed) return
    this.missed = true
    for (let count = 0; count < this.waiters.length; count++) countMiss(this.scope, this.key)
    if (this.demand === undefined) return
    const { loadTimeout, softTimeout } = this.demand.policy
    if (loadTimeout < Infinity)
      this.deadline = setTimeout(() => this.timeOut(loadTimeout), Math.min(loadTimeout, LONGEST_DELAY))
    if (this.waiters.length === 0) this.deadline?.unref()
    if (this.old === undefined || softTimeout > LONGEST_DELAY) return
    this.softDeadline = setTimeout(() => {
      this.patience = 'timeout'
      this.offerOld()
    }, softTimeout).unref()
  }

  /** Ends with an entry, from the tier given or else from the loader. `spare` is a value that nobody else holds. */
  answer(entry: Entry, tier?: number, spare?: unknown): void {
    const { scope, born } = this
    for (const waiter of this.finish()) {
      // It joined after a `deleteByTag` that only the result could show to concern it.
      if (waiter.late && waiter.late.revision > born && scope.core.validity.markedSince(entry.label, born)) {
        waiter.late.retry()
        continue
      }
      if (tier !== undefined && !this.missed) scope.countHit(tier, this.key)
      if (spare === undefined) give(scope, entry, waiter)
      else waiter.resolve(spare, entry)
      spare = undefined
    }
  }

  /** Ends with something that is not cached: a plain miss, or a value that cannot be stored. */
  answerBare(value: unknown): void {
    for (const waiter of this.finish()) {
      if (value !== undefined && waiter.late && waiter.late.revision > this.born) waiter.late.retry()
      else waiter.resolve(value)
    }
  }

  fail(error: unknown): void {
    if (this.over) return
    const { scope, key } = this
    this.releaseTickets()
    if (this.old) scope.backoff.failed(key, now())
    const unheard = this.offerOld('error')
    for (const waiter of this.finish()) waiter.reject(error)
    if (!unheard) return
    const message = `Refreshing ${quote(key)} in ${scope.title} failed: ${messageOf(error)}`
    scope.core.events.report(new CacheError('LOAD_FAILED', message, { cause: error }), this.space)
  }

  /** Takes the tickets out of the flight's care. */
  takeTickets(): (Ticket | undefined)[] {
    const { tickets = [] } = this
    this.tickets = undefined
    return tickets
  }

  releaseTickets(): void {
    if (this.tickets) for (const ticket of this.takeTickets()) ticket?.release()
  }

  /** The loader has answered in time. */
  stopClocks(): void {
    if (this.deadline) clearTimeout(this.deadline)
    if (this.softDeadline) clearTimeout(this.softDeadline)
  }

  private timeOut(limit: number): void {
    const message = `Loading ${quote(this.key)} in ${this.scope.title} took over ${limit} ms (loadTimeout)`
    const error = new CacheError('LOAD_TIMEOUT', message)
    this.fail(error)
    this.attempt?.abort(error)
  }

  private leave(): void {
    if (this.owned) this.scope.flights.remove(this)
    this.owned = false
  }

  private finish(): Waiter[] {
    const { waiters } = this
    this.over = true
    this.leave()
    this.stopClocks()
    this.releaseTickets()
    this.demand?.source.excuse?.(this)
    return waiters
  }
}
