import { now } from '../runtime/clock.js'
import type { Index, MemoryTier } from '../tiers/memory/memory-tier.js'
import type { Entry } from '../values/entry.js'
import { hasBoxes } from '../values/pack.js'
import { weigh, weighAnything } from '../values/weigh.js'
import type { Scope } from './scope.js'
import type { Validity } from './validity.js'

/** What `hit` gives when it has no value. `undefined` is one. */
export const NO_HIT = Symbol('no hit')

interface Shelf {
  readonly tier: MemoryTier
  readonly index: Index
}

interface Found {
  readonly entry: Entry
  readonly tier: number
}

/** One namespace's view of the memory tiers. */
export class ScopeMemory {
  private readonly shelves: Shelf[]
  private readonly front: Shelf | undefined
  private readonly validity: Validity
  /** Until some entry has `refreshAhead`, a hit need not fetch its label, which is often not in the CPU's cache. */
  private refreshesAhead = false

  constructor(private readonly scope: Scope) {
    const { memory, validity } = scope.core
    this.shelves = memory.map((tier) => ({ tier, index: tier.index(scope.space) }))
    this.front = this.shelves[0]
    this.validity = validity
  }

  /**
   * The hit path: the caller's value, if there is a fresh one about which there is nothing to decide. Everything else
   * is left to `recall`. Unless `opens`, a hit gives `undefined`.
   */
  hit(given: unknown, refreshAhead: number, opens = true): unknown {
    const { front, validity, scope } = this
    if (front === undefined) return NO_HIT
    const key = typeof given === 'number' && Number.isFinite(given) ? `${given}` : (given as string)
    const slot = front.index.get(key)
    if (slot === undefined) return NO_HIT
    const { tier } = front
    const { table } = tier
    const time = now()
    if (!table.isFresh(slot, time) || time >= validity.trustedUntil) return NO_HIT
    const share = refreshAhead || (this.refreshesAhead ? table.label(slot).refreshAhead : 0)
    if (share !== 0 && time >= table.read(slot).dueAt(share)) return NO_HIT
    if (table.checked(slot) !== validity.revision && !tier.review(slot, time)) return NO_HIT
    tier.eviction.touch(slot)
    let value: unknown
    if (opens) value = table.parsesLeft[slot] === 0 ? scope.open(table.values[slot]) : this.openText(tier, slot)
    scope.countHit(0, key)
    return value
  }

  /** The first fresh entry, else the first stale one. It counts nothing. */
  find(key: string, time: number): Found | undefined {
    let found: Found | undefined
    for (let tier = 0; tier < this.shelves.length && !(found && time < found.entry.staleAt); tier++) {
      const entry = this.usable(this.shelves[tier] as Shelf, key, time)
      if (entry && (!found || time < entry.staleAt)) found = { entry, tier }
    }
    return found
  }

  /** `find` for a read: it counts, and copies a fresh entry into faster tiers. */
  recall(key: string, time: number): Entry | undefined {
    const { scope, shelves } = this
    const found = this.find(key, time)
    const missed = found !== undefined && time < found.entry.staleAt ? found.tier : shelves.length
    for (let tier = 0; tier < missed; tier++) scope.countersOf(tier).misses++
    if (found === undefined) return undefined
    const { entry } = found
    const { tier, index } = shelves[found.tier] as Shelf
    // Parsing it may have pushed it out.
    const slot = index.get(key)
    if (slot !== undefined) tier.eviction.touch(slot)
    if (missed === found.tier) {
      if (missed > 0) this.shelve(missed, entry, '', time, entry.goneAt, entry.offline)
      scope.countHit(missed, key)
    }
    return entry
  }

  /**
   * Puts an entry in every memory tier. `asOf` is when it was known to be current, unless it comes from a tier with
   * messages. If no link can vouch for it, that bounds its life.
   *
   * If its text is at hand, that is what is kept at first. Many entries get few hits or none, and a string costs the
   * garbage collector far less than a tree. Parsed objects also share their hidden classes, which makes copying them
   * nearly twice as fast.
   */
  keep(entry: Entry, json: string, id: string, time: number, asOf: number | undefined): void {
    const { shelves, scope } = this
    if (shelves.length === 0) return
    const { maxLag } = scope.core
    const offline = asOf !== undefined && maxLag < Infinity && !this.validity.hears(id, time)
    this.refreshesAhead ||= entry.label.refreshAhead > 0
    this.shelve(shelves.length, entry, scope.shared ? '' : json, time, offline ? asOf + maxLag : Infinity, offline)
  }

  drop(key: string): void {
    for (const { tier, index } of this.shelves) {
      const slot = index.get(key)
      if (slot !== undefined) tier.remove(slot)
    }
  }

  expire(key: string): void {
    for (const { tier, index } of this.shelves) {
      const slot = index.get(key)
      if (slot === undefined) continue
      const entry = tier.table.read(slot)
      entry.expire(now())
      tier.table.writeLife(slot, entry)
    }
  }

  private openText(tier: MemoryTier, slot: number): unknown {
    const { parsesLeft, values } = tier.table
    const left = (parsesLeft[slot] as number) - 1
    if (left === 0) return this.scope.open(tier.parse(slot))
    parsesLeft[slot] = left
    const text = values[slot] as string
    const tree: unknown = JSON.parse(text)
    return hasBoxes(text) ? this.scope.open(tree) : tree
  }

  /** The shelf's entry with its tree, if it may be served. A dead one is dropped. */
  private usable({ tier, index }: Shelf, key: string, time: number): Entry | undefined {
    const slot = index.get(key)
    if (slot === undefined || !tier.review(slot, time)) return undefined
    const entry = tier.table.read(slot)
    if (!this.validity.allows(entry, time)) return undefined
    if (tier.table.parsesLeft[slot] !== 0) entry.value = tier.parse(slot)
    return entry
  }

  /** Puts the entry in the first `count` tiers. */
  private shelve(count: number, entry: Entry, text: string, time: number, limit: number, offline: boolean): void {
    const { label, key, value } = entry
    const size = weigh(key) + (this.scope.shared ? weighAnything(value) : weigh(text || value)) + label.unbilled
    label.unbilled = 0
    for (let at = 0; at < count; at++) {
      const { tier, index } = this.shelves[at] as Shelf
      tier.put(index, entry, text, size, Math.min(entry.goneAtIn(time, tier.settings.maxTtl), limit), offline)
    }
  }
}
