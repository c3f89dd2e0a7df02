import { now } from '../runtime/clock.js'
import type { Bell, Reply, Store } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import { admit, type Admitted } from './admit.js'
import { backfill } from './fill.js'
import type { Flight } from './flight.js'
import { windowOf } from './policy.js'
import { timed } from './timed.js'

/** How often a waiting flight asks again in case its wake-up message was lost. */
const POLL = 1000

/**
 * Asks each shared tier in turn. The flight is over if one had a fresh value. Otherwise it holds a ticket for each tier
 * that could give one, having waited for any load elsewhere that held the key.
 */
export async function lookUp(flight: Flight): Promise<void> {
  const { scope, demand } = flight
  const { core } = scope
  // With nothing to store, waiting for each other's loads would only put them in single file.
  const exclusive = demand?.policy.singleflight === 'fleet' && demand.policy.ttl !== 0
  for (let index = 0; index < core.stores.length; index++) {
    const store = core.stores[index] as Store
    const tier = core.memory.length + index
    // A slower tier's value may be copied into this one only under a ticket taken before it was read.
    const wantsTicket = demand !== undefined || index < core.stores.length - 1
    let reply: Reply | undefined
    let bell: Bell | undefined
    try {
      for (;;) {
        // This process's own invalidations land first. One made after this line has a later revision.
        flight.born = core.validity.revision
        const writing = scope.writes.size > 0 ? scope.writes.get(flight.key)?.done : undefined
        if (writing ?? core.barrier) await Promise.all([writing, core.barrier])
        if (!scope.enabled || flight.over) return

        const first = reply === undefined
        const claims = wantsTicket && (!first || store.expectsMiss)
        const seen: Buffer | undefined = reply?.seen
        reply = await timed(scope, store, 'read', claims ? store.claim(flight, seen, exclusive) : store.read(flight))
        if (reply.ticket) hold(flight, index, reply)
        const admitting = reply.entry && admit(scope, store, reply)
        const found = admitting instanceof Promise ? await admitting : admitting
        if (flight.over || (found && settles(flight, found, store, index))) return

        if (first && !(found && now() < found.entry.staleAt)) scope.countersOf(tier)[reply.down ? 'errors' : 'misses']++
        if (reply.down || reply.ticket || !wantsTicket) break
        if (reply.busyFor === undefined) continue
        flight.contended = !flight.doomed
        flight.miss()
        demand?.source.excuse?.(flight)
        // The load may have ended before the bell was hung, so the first wait is only another look.
        if (bell === undefined) bell = store.fleet?.listen(flight.id)
        else await bell.wait(reply.busyFor < POLL ? Math.max(1, reply.busyFor) : POLL)
      }
    } finally {
      flight.contended = false
      bell?.close()
    }
  }
}

function hold(flight: Flight, index: number, { ticket }: Reply): void {
  if (flight.doomed || flight.over) return ticket?.release()
  flight.tickets ??= []
  flight.tickets[index] = ticket
}

/** Uses an entry that a tier gave. Gives whether that ends the flight. */
function settles(flight: Flight, { entry, spare }: Admitted, store: Store, index: number): boolean {
  const { scope, demand, key } = flight
  const time = now()
  entry.checked = flight.born
  const goodUntil = demand ? entry.dueAt(windowOf('refreshAhead', entry, demand.policy)) : entry.staleAt
  const paused = demand !== undefined && scope.backoff.pauses(key, time)
  if (time < goodUntil || (paused && time < entry.staleAt)) {
    // A reply can be overtaken: Redis answers with v1, a peer deletes the key, and its message arrives first on the
    // other connection. Only a flight that still owns its key may keep what it read.
    if (flight.owned) keep(flight, entry, store)
    if (flight.tickets) backfill(flight, entry, index)
    flight.answer(entry, scope.core.memory.length + index, spare)
    return true
  }
  if (demand === undefined || !flight.owned) return false
  if (entry.storedAt >= (flight.old?.storedAt ?? -Infinity) - POLL) flight.old = entry
  if (time < entry.staleAt) keep(flight, entry, store)
  if (!flight.offerOld() || !paused) return false
  flight.answerBare(undefined)
  return true
}

function keep(flight: Flight, entry: Entry, store: Store): void {
  flight.scope.memory.keep(entry, flight.id, store.fleet ? undefined : flight.startedAt)
}
