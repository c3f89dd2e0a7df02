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

type Internals = ReturnType<typeof LRUCache.unsafeExposeInternals<number, Entry>>

/**
 * Entries in order of last use; without `touch`, in order of arrival. On its own it is the LRU policy.
 *
 * Each namespace has its own index, so that a hit builds no string, and each entry knows its slot here, so that a hit
 * makes no second lookup. Slots are among lru-cache's internals, which is why its version is pinned.
 */
export class Queue implements Eviction {
  private readonly order: LRUCache<number, Entry>
  private readonly slots: Internals
  private serial = 0

  constructor(capacity: number) {
    this.order = new LRUCache({ max: capacity })
    this.slots = LRUCache.unsafeExposeInternals(this.order)
  }

  get size(): number {
    return this.order.size
  }

  has(entry: Entry): boolean {
    return this.slots.valList[entry.slot] === entry
  }

  add(entry: Entry, replaced?: Entry): void {
    if (replaced === undefined) {
      this.order.set(++this.serial, entry)
      entry.slot = this.slots.tail
    } else {
      entry.slot = replaced.slot
      this.slots.valList[entry.slot] = entry
      this.touch(entry)
    }
  }

  touch(entry: Entry): void {
    this.slots.moveToTail(entry.slot)
  }

  remove(entry: Entry): void {
    // lru-cache wipes all of its slots when `delete` removes the last entry; `pop` does not.
    if (this.order.size === 1) this.victim()
    else this.order.delete(this.slots.keyList[entry.slot] as number)
  }

  victim(): Entry | undefined {
    return this.order.pop()
  }
}
