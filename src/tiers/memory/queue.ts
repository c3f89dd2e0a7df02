import { LRUCache } from 'lru-cache'
import type { Entry } from '../../values/entry.js'

/** Decides which entry leaves a full memory tier. */
export interface Eviction {
  /** `replaced` is the entry of the same key that it takes over from. */
  add(entry: Entry, replaced: Entry | undefined): void
  touch(entry: Entry): void
  remove(entry: Entry): void
  /** Removes and returns the entry to evict. */
  victim(): Entry | undefined
}

/** Entries in order of last use; without `touch`, in order of arrival. On its own it is the LRU policy. */
export class Queue implements Eviction {
  // Keyed by the entry itself: each namespace has its own index, so a hit builds no string.
  private readonly order: LRUCache<Entry, Entry>

  constructor(capacity: number) {
    this.order = new LRUCache({ max: capacity })
  }

  get size(): number {
    return this.order.size
  }

  has(entry: Entry): boolean {
    return this.order.has(entry)
  }

  add(entry: Entry, replaced?: Entry): void {
    if (replaced !== undefined) this.remove(replaced)
    this.order.set(entry, entry)
  }

  touch(entry: Entry): void {
    this.order.get(entry)
  }

  remove(entry: Entry): void {
    // lru-cache wipes all of its slots when `delete` removes the last entry; `pop` does not.
    if (this.order.size !== 1) this.order.delete(entry)
    else if (this.order.has(entry)) this.order.pop()
  }

  victim(): Entry | undefined {
    return this.order.pop()
  }
}
