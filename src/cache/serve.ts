import { now } from '../runtime/clock.js'
import type { Entry } from '../values/entry.js'
import type { CacheEvents } from './events.js'
import { type Policy, windowOf } from './policy.js'
import type { Scope } from './scope.js'

/** One caller of one key. */
export interface Waiter {
  /** There is no entry for a miss. */
  resolve(value: unknown, entry?: Entry): void
  reject(error: unknown): void
  /** Its own options, if it joined another caller's flight. They decide whether an old value will do for it. */
  joinedWith?: Policy | undefined
  /** Set if it joined a flight that began before the latest marks. */
  late?: { readonly revision: number; retry(): void } | undefined
}

/** A caller of a plain read. */
export class Reading implements Waiter {
  constructor(
    readonly resolve: Waiter['resolve'],
    readonly reject: Waiter['reject'],
  ) {}
}

/** Why an old value would do: `'revalidate'` allows only `staleWhileRevalidate`, the others `staleIfError` too. */
export type Patience = CacheEvents['stale']['reason']

/** Hands a waiter its own value. */
export function give(scope: Scope, entry: Entry, waiter: Waiter): void {
  let value: unknown
  try {
    value = scope.open(entry.value)
  } catch (error) {
    return waiter.reject(error)
  }
  waiter.resolve(value, entry)
}

/** Answers with an entry that is due for a refresh, if its windows allow. */
export function serveOld(scope: Scope, old: Entry, policy: Policy, patience: Patience, waiter: Waiter): boolean {
  const { core, space, name } = scope
  const time = now()
  if (!core.validity.allows(old, time)) return false
  const overdue = time - old.staleAt
  const revalidating = overdue < windowOf('staleWhileRevalidate', old, policy)
  const paused = patience === 'revalidate' && scope.backoff.pauses(old.key, time)
  if (!revalidating && !((patience !== 'revalidate' || paused) && overdue < windowOf('staleIfError', old, policy)))
    return false
  if (overdue < 0) {
    // Fresh, and only refreshed ahead. Memory counts its own hits, so this is the first shared tier's, if any.
    scope.countHit(core.stores.length > 0 ? core.memory.length : 0, old.key)
  } else {
    scope.tally.staleHits++
    const reason = revalidating ? 'revalidate' : paused ? 'error' : patience
    if (core.events.wants.stale) core.events.emit('stale', space, { namespace: name, key: old.key, reason })
  }
  give(scope, old, waiter)
  return true
}

export function countMiss(scope: Scope, key: string): void {
  const { events } = scope.core
  scope.tally.misses++
  if (events.wants.miss) events.emit('miss', scope.space, { namespace: scope.name, key })
}
