import { LRUCache } from 'lru-cache'

type Internals = ReturnType<typeof LRUCache.unsafeExposeInternals<{}, {}>>

const ONLY_KEY = 0
const TOUCHES_AT_ONCE = 128

/**
 * Numbered slots in order of last use. Each slot holds a key and an item.
 *
 * This is lru-cache's list without its index. Each namespace has an index of its own, so that a hit builds no string,
 * and a second one would cost up to 110 bytes an entry. Slots are among its internals, so its version is pinned.
 */
export class Queue<Key, Item> {
  readonly keys: Key[]
  readonly items: Item[]
  private readonly order: LRUCache<{}, {}>
  private readonly list: Internals
  /** Slots that have yet to move. Moved together, their waits for the CPU's cache overlap. */
  private readonly touched = new Int32Array(TOUCHES_AT_ONCE)
  private touches = 0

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
    this.catchUp()
    return this.list.head
  }

  /** Gives a new slot. There must be room. */
  add(): number {
    this.catchUp()
    this.order.set(ONLY_KEY, true)
    this.index(undefined)
    return this.list.tail
  }

  touch(slot: number): void {
    this.touched[this.touches] = slot
    if (++this.touches === TOUCHES_AT_ONCE) this.catchUp()
  }

  remove(slot: number): void {
    this.catchUp()
    // lru-cache wipes all of its slots when `delete` removes the last one; `pop` does not.
    if (this.order.size === 1) return void this.order.pop()
    this.index(slot)
    this.order.delete(ONLY_KEY)
  }

  private catchUp(): void {
    for (let at = 0; at < this.touches; at++) this.list.moveToTail(this.touched[at] as number)
    this.touches = 0
  }

  private index(slot: number | undefined): void {
    ;(this.list.keyMap as Map<unknown, number | undefined>).set(ONLY_KEY, slot)
  }
}
