import { LRUCache } from 'lru-cache'

type Internals = ReturnType<typeof LRUCache.unsafeExposeInternals<{}, {}>>

const ONLY_KEY = 0

/**
 * Numbered slots in order of last use; without `touch`, in order of arrival. Each slot holds a key and an item.
 *
 * This is lru-cache's list without its index. Each namespace has an index of its own, so that a hit builds no string,
 * and a second one would cost up to 110 bytes an entry. Slots are among its internals, so its version is pinned.
 */
export class Queue<Key, Item> {
  readonly keys: Key[]
  readonly items: Item[]
  private readonly order: LRUCache<{}, {}>
  private readonly list: Internals

  constructor(capacity: number) {
    this.order = new LRUCache({ max: capacity })
    this.list = LRUCache.unsafeExposeInternals(this.order)
    this.keys = this.list.keyList as Key[]
    this.items = this.list.valList as Item[]
  }

  get size(): number {
    return this.order.size
  }

  get oldest(): number {
    return this.list.head
  }

  /** Gives a new slot. There must be room. */
  add(): number {
    this.order.set(ONLY_KEY, true)
    this.index(undefined)
    return this.list.tail
  }

  touch(slot: number): void {
    this.list.moveToTail(slot)
  }

  remove(slot: number): void {
    // lru-cache wipes all of its slots when `delete` removes the last one; `pop` does not.
    if (this.order.size === 1) return void this.order.pop()
    this.index(slot)
    this.order.delete(ONLY_KEY)
  }

  private index(slot: number | undefined): void {
    ;(this.list.keyMap as Map<unknown, number | undefined>).set(ONLY_KEY, slot)
  }
}
