import type { MemorySettings } from '../../config/tier-options.js'
import type { Entry } from '../../values/entry.js'
import type { Space } from '../../values/label.js'
import { weigh } from '../../values/weigh.js'
import { type Eviction, Lru } from './eviction.js'
import { S3Fifo } from './s3fifo.js'
import { Sweeper } from './sweeper.js'
import { Table } from './table.js'

/** What an entry costs beyond its key and value, as `npm run bench -- memory` measures it. */
const OVERHEAD = { lru: 150, s3fifo: 163 }

/** V8 throws when a Map with more keys than this has turned over. */
export const MAX_INDEXED = 2 ** 23

/** One namespace's slots, by key. */
export type Index = Map<string, number>

export interface MemoryOwner {
  /** Whether an entry may still be served, if only as a stale one. */
  alive(entry: Entry, time: number): boolean
  evicted(space: Space, key: string, tier: MemoryTier): void
}

/** One bounded pool of entries, with an index for each namespace. */
export class MemoryTier {
  readonly table: Table
  readonly eviction: Eviction
  bytes = 0
  private readonly overhead: number
  private readonly indexes = new Map<Space, Index>()
  private readonly sweeper: Sweeper

  constructor(
    readonly name: string,
    readonly settings: MemorySettings,
    private readonly owner: MemoryOwner,
  ) {
    this.table = new Table(settings.maxEntries)
    this.eviction = settings.eviction === 'lru' ? new Lru(this.table) : new S3Fifo(this.table)
    this.overhead = OVERHEAD[settings.eviction]
    this.sweeper = new Sweeper(this)
  }

  get entries(): number {
    return this.table.order.size
  }

  index(space: Space): Index {
    let index = this.indexes.get(space)
    if (index === undefined) {
      index = new Map()
      this.indexes.set(space, index)
    }
    return index
  }

  /** Takes the entry, as `text` unless that is empty, in place of any other of its key. It lets go by `limit`. */
  put(index: Index, entry: Entry, text: string, size: number, limit: number, offline: boolean): void {
    const { table, eviction } = this
    const { maxBytes } = this.settings
    const cost = size + this.overhead
    let old = index.get(entry.key)
    if (cost > maxBytes) return old === undefined ? undefined : this.remove(old)
    while (this.bytes + cost - this.cost(old) > maxBytes || (old === undefined && index.size >= MAX_INDEXED)) {
      if (this.evict(old) === old) old = undefined
    }
    const slot = old ?? this.vacancy()
    this.bytes += cost - this.cost(old)
    table.costs[slot] = cost
    table.write(slot, entry, text, limit, offline)
    if (old !== undefined) return eviction.touch(slot)
    index.set(entry.key, slot)
    eviction.admit(slot)
  }

  /** Turns a slot's text into a tree for good, and gives that. Its new size may push out any entry, even this one. */
  parse(slot: number): unknown {
    const { table } = this
    const { maxBytes } = this.settings
    const text = table.values[slot] as string
    const tree: unknown = JSON.parse(text)
    const growth = weigh(tree) - weigh(text)
    table.values[slot] = tree
    table.parsesLeft[slot] = 0
    table.costs[slot] = this.cost(slot) + growth
    this.bytes += growth
    if (this.cost(slot) > maxBytes) this.remove(slot)
    while (this.bytes > maxBytes) this.evict()
    return tree
  }

  /** Removes the entry unless it may still be served. Gives whether it stays. */
  review(slot: number, time: number): boolean {
    const entry = this.table.read(slot)
    const alive = this.owner.alive(entry, time)
    if (alive) this.table.writeLife(slot, entry)
    else this.remove(slot)
    return alive
  }

  remove(slot: number): void {
    this.eviction.forget(slot)
    this.unindex(slot, false)
    this.table.free(slot)
  }

  *slots(): Generator<number, undefined> {
    for (const index of this.indexes.values()) yield* index.values()
  }

  close(): void {
    this.sweeper.stop()
    for (const slot of this.slots()) this.remove(slot)
  }

  private cost(slot: number | undefined): number {
    return slot === undefined ? 0 : (this.table.costs[slot] as number)
  }

  /** Frees the policy's victim, and gives its slot. An entry that is being `replaced` does not count as evicted. */
  private evict(replaced?: number): number {
    const victim = this.eviction.victim()
    this.unindex(victim, victim !== replaced)
    this.table.free(victim)
    return victim
  }

  /** A slot for a new key. In a full tier it is the victim's own. */
  private vacancy(): number {
    const { order, capacity } = this.table
    if (order.size === 0) this.sweeper.start()
    if (order.size < capacity) return order.add()
    const victim = this.eviction.victim()
    this.unindex(victim, true)
    order.touch(victim)
    return victim
  }

  private unindex(slot: number, evicted: boolean): void {
    const key = this.table.key(slot)
    const { space } = this.table.label(slot)
    this.index(space).delete(key)
    this.bytes -= this.cost(slot)
    if (evicted) this.owner.evicted(space, key, this)
  }
}
