import { now } from '../runtime/clock.js'
import { CacheError, messageOf, quote } from '../runtime/errors.js'
import { fill } from './fill.js'
import type { Demand, Flight } from './flight.js'
import { lives, type Prepared, prepare } from './prepare.js'
import type { Scope } from './scope.js'

/** Runs the loader, stores its result wherever the flight still may, and answers. */
export async function load(flight: Flight, { source, policy }: Demand): Promise<void> {
  const { scope, key } = flight
  const beganAt = now()
  flight.loading = true
  flight.born = scope.core.validity.revision
  if (flight.tickets) for (const ticket of flight.tickets) ticket?.begin()

  const value = await source.load(flight)
  if (flight.over) return
  flight.stopClocks()
  scope.backoff.forget(key)

  let prepared: Prepared | undefined
  try {
    prepared = prepare(scope, key, value, policy)
    prepared.entry.checked = flight.born
  } catch (error) {
    reportUnstorable(scope, key, error)
  }
  // A result that is not stored still replaces the old value.
  const storable = prepared && lives(prepared) ? prepared : undefined
  const accepted = flight.tickets === undefined || (await fill(flight, storable))
  if (flight.owned && accepted && storable) scope.memory.keep(storable.entry, flight.id, beganAt)
  else if (flight.owned) scope.memory.drop(key)

  if (prepared) flight.answer(prepared.entry)
  else flight.answerBare(value)
}

export function reportUnstorable(scope: Scope, key: string, cause: unknown): void {
  const reason = messageOf(cause)
  const error = new CacheError('UNSTORABLE', `The value of ${quote(key)} in ${scope.title} was not cached: ${reason}`, {
    cause,
  })
  // The same fault in another element of a list is the same cause.
  scope.core.events.reportFault(error, scope.space, reason.replace(/\d+/g, ''))
}
