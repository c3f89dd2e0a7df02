import { AsyncResource } from 'node:async_hooks'
import { now } from '../runtime/clock.js'
import type { Entry } from '../values/entry.js'
import { type Demand, Flight } from './flight.js'
import { proceed } from './look-up.js'
import { windowOf } from './policy.js'
import type { Scope } from './scope.js'
import { countMiss, give, serveOld, type Waiter } from './serve.js'

/** Under `maxLag: 0`, how old a load may be and still be joined while the link is in doubt. */
const LEAST_JOIN_TIME = 250

/**
 * The read path, for single keys and batches alike, once the hit path has not answered:
 * memory, the Bloom filter, a flight that is under way, and else a new one (`look-up.ts`, then `load.ts`).
 */
export function read(scope: Scope, key: string, waiter: Waiter, demand?: Demand): void {
  const { core } = scope
  const time = now()
  const entry = scope.memory.recall(key, time)
  if (entry !== undefined && time < entry.staleAt) {
    give(scope, entry, waiter)
    if (demand && time >= entry.dueAt(windowOf('refreshAhead', entry, demand.policy))) refresh(scope, key, demand, time)
    return
  }
  if (demand === undefined) {
    if (core.stores.length > 0) return board(scope, key, waiter, undefined, undefined, time)
    countMiss(scope, key)
    return waiter.resolve(undefined)
  }
  if (entry !== undefined && serveOld(scope, entry, demand.policy, 'revalidate', waiter))
    return refresh(scope, key, demand, time)
  if (entry === undefined && scope.filter?.denies(key, time)) {
    scope.tally.filtered++
    if (core.events.wants.filtered) core.events.emit('filtered', scope.space, { namespace: scope.name, key })
    return waiter.resolve(null)
  }
  board(scope, key, waiter, demand, entry, time)
}

/** Starts a flight that nobody waits for. */
function refresh(scope: Scope, key: string, demand: Demand, time: number): void {
  if (scope.flights.find(key, true) || scope.backoff.pauses(key, time)) return
  // A listener for the hit may have changed the entry.
  const old = scope.memory.find(key, time)?.entry
  if (old) proceed(prepare(scope, key, demand, old, time, false), 0, time)
}

function board(
  scope: Scope,
  key: string,
  waiter: Waiter,
  demand: Demand | undefined,
  old: Entry | undefined,
  time: number,
): void {
  const { validity, maxLag } = scope.core
  let flight = scope.flights.find(key, demand !== undefined)
  // A process that is cut off cannot know whether a load this old has been overtaken.
  if (
    flight &&
    time - flight.startedAt >= (maxLag || LEAST_JOIN_TIME) &&
    !validity.trusts(scope.space.path, key, time)
  ) {
    flight.disown(false)
    flight = undefined
  }
  if (flight === undefined || demand?.policy.singleflight === false) {
    const own = prepare(scope, key, demand, old, time, flight !== undefined)
    own.join(waiter, undefined)
    return proceed(own, 0, time)
  }
  const { revision } = validity
  // The retry comes in the context of the flight's first caller, and may run this one's loader.
  if (revision !== flight.born)
    waiter.late = { revision, retry: AsyncResource.bind(() => read(scope, key, waiter, demand)) }
  if (demand) scope.limit?.lendTo(flight)
  flight.join(waiter, demand?.policy)
}

function prepare(
  scope: Scope,
  key: string,
  demand: Demand | undefined,
  old: Entry | undefined,
  time: number,
  beside: boolean,
): Flight {
  const flight = new Flight(scope, key, demand, time)
  flight.old = old
  scope.flights.add(flight, beside)
  demand?.source.enlist?.(flight)
  // It can get here by a retry after the cache was disabled.
  if (!scope.enabled) flight.disown(true)
  return flight
}
