import { ignore } from '../runtime/errors.js'
import type { Store } from '../tiers/store.js'
import type { Flight } from './flight.js'
import type { Prepared } from './prepare.js'
import { endCall, startCall } from './timed.js'

/**
 * Stores a flight's result under its tickets, fastest tier first. `done` gets `false` if a tier refused, which means that
 * the key was invalidated; then no later tier gets the result either.
 */
export function fill(flight: Flight, prepared: Prepared | undefined, done: (accepted: boolean) => void): void {
  if (flight.tickets === undefined) return done(true)
  const { scope, born } = flight
  const { stores, validity } = scope.core
  if (prepared) prepared.obsolete = () => validity.markedSince(prepared.entry.label, born)
  const tickets = flight.takeTickets()

  const step = (index: number, accepted: boolean): void => {
    if (index >= tickets.length) return done(accepted)
    const ticket = tickets[index]
    const store = stores[index] as Store
    const wanted = accepted && !prepared?.obsolete()
    // A lease fences the fill in Redis itself. Any other tier has only this process's word for it.
    if (ticket === undefined || !wanted || !(store.fleet || flight.owned)) {
      ticket?.release()
      return step(index + 1, wanted)
    }
    const start = startCall(scope)
    ticket.fill(prepared, (stored) => {
      if (start > 0) flight.inCallersContext(() => endCall(scope, store, 'fill', start, store.up))
      step(index + 1, stored)
    })
  }
  step(0, true)
}

/** Copies an entry from the store at `index` into the faster ones, in the background. */
export function backfill(flight: Flight, found: Prepared, index: number): void {
  for (const ticket of flight.tickets?.splice(index) ?? []) ticket?.release()
  fill(flight, found, ignore)
}
