import { now } from '../runtime/clock.js'
import type { MemoryTier } from '../tiers/memory/memory-tier.js'
import type { Eviction } from '../tiers/memory/queue.js'
import { Entry, Unparsed } from '../values/entry.js'
import { weigh, weighAnything } from '../values/weigh.js'
import type { Scope } from './scope.js'
import type { Validity } from './validity.js'

interface Shelf {
  readonly tier: MemoryTier
  readonly entries: Map<string, Entry>
}

/** One namespace's view of the memory tiers. */
export class ScopeMemory {
  private readonly shelves: Shelf[]
  private readonly front: Map<string, Entry>
  private readonly eviction: Eviction | undefined
  private readonly validity: Validity
  /** Until some entry has `refreshAhead`, a hit need not fetch its label, which is often not in the CPU's cache. */
  private refreshesAhead = false

  constructor(private readonly scope: Scope) {
    const { memory, validity } = scope.core
    this.shelves = memory.map((tier) => ({ tier, entries: tier.shelf(scope.space) }))
    this.front = this.shelves[0]?.entries ?? new Map()
    this.eviction = memory[0]?.eviction
    this.validity = validity
  }

  /** The hit path: a fresh entry about which there is nothing to decide. Everything else is left to `recall`. */
  hit(given: unknown, refreshAhead: number): Entry | undefined {
    const key = typeof given === 'number' && Number.isFinite(given) ? `${given}` : (given as string)
    const entry = this.front.get(key)
    if (entry === undefined) return undefined
    const { validity } = this
    const time = now()
    const share = refreshAhead || (this.refreshesAhead ? entry.label.refreshAhead : 0)
    if (time >= entry.dueAt(share) || time >= entry.goneAt) return undefined
    if (time >= validity.trustedUntil || entry.value instanceof Unparsed) return undefined
    if (entry.checked !== validity.revision && !validity.survives(entry)) return undefined
    this.eviction?.touch(entry)
    this.scope.countHit(0, key)
    return entry
  }

  /** The first fresh entry, else the first stale one. It counts nothing. */
  find(key: string, time: number): { entry: Entry; tier: number } | undefined {
    let found: { entry: Entry; tier: number } | undefined
    for (let tier = 0; tier < this.shelves.length && !(found && time < found.entry.staleAt); tier++) {
      const entry = this.shelves[tier]?.entries.get(key)
      if (entry && this.validity.allows(entry, time) && (!found || time < entry.staleAt)) found = { entry, tier }
    }
    if (found?.entry.value instanceof Unparsed) this.parse(found.entry, (this.shelves[found.tier] as Shelf).tier)
    return found
  }

  /** `find` for a read: it counts, copies a fresh entry into faster tiers, and drops dead ones. */
  recall(key: string, time: number): Entry | undefined {
    const { scope, shelves } = this
    const found = this.find(key, time)
    const missed = found !== undefined && time < found.entry.staleAt ? found.tier : shelves.length
    for (let index = 0; index < missed; index++) {
      const { tier, entries } = shelves[index] as Shelf
      const entry = entries.get(key)
      if (entry !== undefined && !scope.core.alive(entry, time)) tier.remove(entry)
      scope.countersOf(index).misses++
    }
    if (found === undefined) return undefined
    const { entry, tier } = found
    // Parsing it may have pushed it out.
    if (shelves[tier]?.entries.get(key) === entry) shelves[tier]?.tier.eviction.touch(entry)
    if (missed === tier) {
      for (const shelf of shelves.slice(0, tier))
        this.shelve(shelf, copyOf(entry, entry.value, entry.size), time, entry.goneAt, this.validity.offline.has(entry))
      scope.countHit(tier, key)
    }
    return entry
  }

  /**
   * Puts an entry in every memory tier. `asOf` is when it was known to be current, unless it comes from a tier with
   * messages. If no link can vouch for it, that bounds its life.
   *
   * If its text is at hand, that is what is kept until the first hit. Many entries never get one, and a string costs the
   * garbage collector far less than a tree. Parsed objects also share their hidden classes, which makes copying them
   * nearly twice as fast.
   */
  keep(entry: Entry, json: string, id: string, time: number, asOf: number | undefined): void {
    const { shelves, scope } = this
    if (shelves.length === 0) return
    const { fleets, maxLag } = scope.core
    const offline = asOf !== undefined && maxLag < Infinity && !fleets.every((fleet) => fleet.hears(id, time))
    const { label, key } = entry
    const value = json === '' || scope.shared ? entry.value : new Unparsed(json)
    const size = weigh(key) + (scope.shared ? weighAnything(value) : weigh(value)) + label.unbilled
    label.unbilled = 0
    this.refreshesAhead ||= label.refreshAhead > 0
    for (const shelf of shelves) {
      this.shelve(shelf, copyOf(entry, value, size), time, offline ? asOf + maxLag : Infinity, offline)
    }
  }

  drop(key: string): void {
    for (const { tier, entries } of this.shelves) {
      const entry = entries.get(key)
      if (entry !== undefined) tier.remove(entry)
    }
  }

  expire(key: string): void {
    for (const { entries } of this.shelves) entries.get(key)?.expire(now())
  }

  private parse(entry: Entry, tier: MemoryTier): void {
    const { json } = entry.value as Unparsed
    const before = weigh(entry.value)
    entry.value = JSON.parse(json)
    tier.grow(entry, weigh(entry.value) - before)
  }

  private shelve({ tier, entries }: Shelf, entry: Entry, time: number, limit: number, offline: boolean): void {
    entry.goneAt = Math.min(entry.goneAtIn(time, tier.settings.maxTtl), limit)
    if (offline) this.validity.offline.add(entry)
    tier.put(entries, entry)
  }
}

function copyOf(entry: Entry, value: unknown, size: number): Entry {
  // They are whole already. `trunc` makes V8 store them in the entry, rather than each in a box of its own.
  const storedAt = Math.trunc(entry.storedAt)
  const staleAt = Math.trunc(entry.staleAt)
  const copy = new Entry(entry.key, value, entry.label, storedAt, staleAt, entry.goneAt)
  copy.checked = entry.checked
  copy.size = size
  return copy
}
