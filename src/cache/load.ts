import { now } from '../runtime/clock.js'
import { CacheError, messageOf, quote } from '../runtime/errors.js'
import { hasBoxes } from '../values/pack.js'
import { fill } from './fill.js'
import type { Demand, Flight } from './flight.js'
import { lives, type Prepared, prepare } from './prepare.js'
import type { Scope } from './scope.js'

/** Runs the loader, stores its result wherever the flight still may, and answers. */
export function load(flight: Flight): void {
  const beganAt = now()
  flight.loading = true
  const { validity } = flight.scope.core
  flight.born = validity.revision
  // It may have a tag that the flight does not know of, and a loader that gave it back would revive it.
  if (flight.old && !validity.survives(flight.old)) flight.old = undefined
  if (flight.tickets) for (const ticket of flight.tickets) ticket?.begin()
  ;(flight.demand as Demand).source.load(flight).then(
    (value) => store(flight, value, beganAt),
    (error) => flight.fail(error),
  )
}

function store(flight: Flight, value: unknown, beganAt: number): void {
  if (flight.over) return
  const { scope, key } = flight
  flight.stopClocks()
  scope.backoff.forget(key)

  let prepared: Prepared | undefined
  try {
    prepared = prepare(scope, key, value, (flight.demand as Demand).policy)
    prepared.entry.checked = flight.born
  } catch (error) {
    reportUnstorable(scope, key, error)
  }
  // A result that is not stored still replaces the old value.
  const storable = prepared && lives(prepared) ? prepared : undefined
  fill(flight, storable, (accepted) => {
    if (flight.owned && accepted && storable)
      scope.memory.keep(storable.entry, storable.json, flight.id, now(), beganAt)
    else if (flight.owned) scope.memory.drop(key)
    if (prepared === undefined) return flight.answerBare(value)
    // Memory has kept the text, so a tree without boxes is free to be somebody's value.
    const { entry, json } = prepared
    flight.answer(entry, undefined, json === '' || hasBoxes(json) ? undefined : entry.value)
  })
}

export function reportUnstorable(scope: Scope, key: string, cause: unknown): void {
  const reason = messageOf(cause)
  const message = `The value of ${quote(key)} in ${scope.title} was not cached: ${reason}`
  // The same fault in another element of a list is the same cause.
  scope.core.events.reportFault(
    new CacheError('UNSTORABLE', message, { cause }),
    scope.space,
    reason.replace(/\d+/g, ''),
  )
}
