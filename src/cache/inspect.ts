import { now } from '../runtime/clock.js'
import type { Reply } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import { idOf } from '../values/keys.js'
import { admit } from './admit.js'
import type { Scope } from './scope.js'
import type { EntryInfo } from './types.js'

function describe(scope: Scope, entry: Entry, tier: string): EntryInfo {
  const time = now()
  const overdue = Math.max(0, time - entry.staleAt)
  return {
    value: scope.open(entry.value),
    tier,
    age: time - entry.storedAt,
    remaining: Math.max(0, entry.staleAt - time),
    stale: time >= entry.staleAt,
    staleWhileRevalidate: Math.max(0, entry.label.staleWhileRevalidate - overdue),
    staleIfError: Math.max(0, entry.label.staleIfError - overdue),
    tags: [...entry.label.tags],
  }
}

/** The first fresh entry in any tier, else the first stale one. */
export async function inspect(scope: Scope, key: string): Promise<EntryInfo | undefined> {
  const { core, space } = scope
  const held = scope.memory.find(key, now())
  let best = held && describe(scope, held.entry, core.tierNames[held.tier] as string)
  for (const store of core.stores) {
    if (best?.stale === false) break
    await Promise.all([scope.writes.get(key)?.done, core.barrier])
    if (!scope.enabled) return undefined
    const question = { space, key, id: idOf(space.path, key), time: now(), claims: false, exclusive: false }
    const reply = await new Promise<Reply>((replied) => store.ask({ ...question, seen: undefined, replied }))
    if (reply.entry) await admit(scope, store, reply)
    if (reply.entry && (best === undefined || now() < reply.entry.staleAt))
      best = describe(scope, reply.entry, store.name)
  }
  return best
}
