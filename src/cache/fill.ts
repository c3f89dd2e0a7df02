import type { Item, Store, Ticket } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import { pack } from '../values/pack.js'
import type { Flight } from './flight.js'
import { jsonOf, type Prepared } from './prepare.js'
import { timed } from './timed.js'

/**
 * Stores a flight's result under its tickets, fastest tier first. Gives `false` if a tier refused, which means that the
 * key was invalidated; then no later tier gets it either.
 */
export async function fill(
  flight: Flight,
  prepared: Prepared | undefined,
  owns = (): boolean => flight.owned,
): Promise<boolean> {
  const { scope, born } = flight
  const { stores, validity } = scope.core
  const overtaken = (): boolean => prepared !== undefined && validity.markedSince(prepared.entry.label, born)
  const item: Item | undefined = prepared && { entry: prepared.entry, json: prepared.json, obsolete: overtaken }
  const tickets = flight.takeTickets()
  let accepted = true
  for (let index = 0; index < tickets.length; index++) {
    const ticket = tickets[index]
    const store = stores[index] as Store
    accepted &&= !overtaken()
    // A lease fences the fill in Redis itself. Any other tier has only this process's word for it.
    if (ticket && accepted && (store.fleet || owns())) accepted = await timed(scope, store, 'fill', ticket.fill(item))
    else ticket?.release()
  }
  return accepted
}

/** Copies an entry from the store at `index` into the faster ones, in the background. */
export function backfill(flight: Flight, entry: Entry, index: number): void {
  const { scope, owned } = flight
  const tickets = flight.tickets as (Ticket | undefined)[]
  for (const ticket of tickets.splice(index)) ticket?.release()
  if (!tickets.some(Boolean)) return
  try {
    const tree = scope.shared ? pack(entry.value, scope.core.kinds, scope.core.maxValueBytes) : entry.value
    // The flight is about to end, and nothing can disown it after that. So only the fill that starts now may rely on it.
    let starting = owned
    void fill(flight, { entry, json: jsonOf(scope, tree) }, () => starting)
    starting = false
  } catch {
    // It is over this process's size limit, and stays where it is.
  }
}
