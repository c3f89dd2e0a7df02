import type { MemorySettings } from '../../config/tier-options.js'
import type { Entry } from '../../values/entry.js'
import type { Space } from '../../values/label.js'
import { type Eviction, Queue } from './queue.js'
import { S3Fifo } from './s3fifo.js'
import { Sweeper } from './sweeper.js'

/** What an entry costs beyond its key and value, as `npm run bench -- memory` measures it. */
const OVERHEAD = { lru: 220, s3fifo: 350 }

export interface MemoryOwner {
  /** Whether an entry may still be served, if only as a stale one. */
  alive(entry: Entry, time: number): boolean
  evicted(entry: Entry, tier: MemoryTier): void
}

/** One bounded pool of entries, with an index for each namespace. */
export class MemoryTier {
  readonly eviction: Eviction
  entries = 0
  bytes = 0
  private readonly shelves = new Map<Space, Map<string, Entry>>()
  private readonly sweeper: Sweeper

  constructor(
    readonly name: string,
    readonly settings: MemorySettings,
    readonly owner: MemoryOwner,
  ) {
    this.eviction = settings.eviction === 'lru' ? new Queue(settings.maxEntries) : new S3Fifo(settings.maxEntries)
    this.sweeper = new Sweeper(this)
  }

  shelf(space: Space): Map<string, Entry> {
    let shelf = this.shelves.get(space)
    if (shelf === undefined) {
      shelf = new Map()
      this.shelves.set(space, shelf)
    }
    return shelf
  }

  /** Takes the entry, in place of any other of its key. */
  put(shelf: Map<string, Entry>, entry: Entry): void {
    const { maxEntries, maxBytes } = this.settings
    let old = shelf.get(entry.key)
    if (this.cost(entry) > maxBytes) {
      if (old !== undefined) this.remove(old)
      return
    }
    while (this.entries + (old ? 0 : 1) > maxEntries || this.bytes + this.cost(entry) - this.cost(old) > maxBytes) {
      const victim = this.takeVictim()
      if (victim === old) old = undefined
      else this.owner.evicted(victim, this)
    }
    this.eviction.add(entry, old)
    shelf.set(entry.key, entry)
    this.bytes += this.cost(entry) - this.cost(old)
    if (old === undefined && ++this.entries === 1) this.sweeper.start()
  }

  /** The entry's value has changed its form. */
  grow(entry: Entry, bytes: number): void {
    entry.size += bytes
    this.bytes += bytes
    if (this.cost(entry) > this.settings.maxBytes) this.remove(entry)
    while (this.bytes > this.settings.maxBytes) this.owner.evicted(this.takeVictim(), this)
  }

  remove(entry: Entry): void {
    this.eviction.remove(entry)
    this.unshelve(entry)
  }

  *all(): Generator<Entry, undefined> {
    for (const shelf of this.shelves.values()) yield* shelf.values()
  }

  close(): void {
    this.sweeper.stop()
    for (const entry of this.all()) this.remove(entry)
  }

  private cost(entry: Entry | undefined): number {
    return entry === undefined ? 0 : entry.size + OVERHEAD[this.settings.eviction]
  }

  private takeVictim(): Entry {
    const victim = this.eviction.victim() as Entry
    this.unshelve(victim)
    return victim
  }

  private unshelve(entry: Entry): void {
    this.shelf(entry.label.space).delete(entry.key)
    this.entries--
    this.bytes -= this.cost(entry)
  }
}
