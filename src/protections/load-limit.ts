import { AsyncLocalStorage } from 'node:async_hooks'

class Semaphore {
  private queue: (() => void)[] = []
  private head = 0

  constructor(private free: number) {}

  /** Takes a slot if one is free. */
  take(): boolean {
    if (this.free === 0) return false
    this.free--
    return true
  }

  acquire(granted: () => void): void {
    if (this.take()) granted()
    else this.queue.push(granted)
  }

  release(): void {
    const next = this.queue[this.head]
    if (next === undefined) {
      this.free++
      return
    }
    if (++this.head * 2 >= this.queue.length) {
      this.queue = this.queue.slice(this.head)
      this.head = 0
    }
    next()
  }
}

interface Slot {
  readonly limit: LoadLimit
  /** Lends the slot to the loads that its own loader makes, one at a time. */
  readonly inner: Semaphore
  readonly outer: Slot | undefined
  open: boolean
}

const currentSlot = new AsyncLocalStorage<Slot>()

/** A load that may be given up on. */
export interface Abortable {
  readonly reason: Error | undefined
  onAbort: (() => void) | undefined
}

/** Caps concurrent loads. A loader that reads through the cache does not queue behind itself. */
export class LoadLimit {
  private readonly slots: Semaphore
  /** By flight: the slots on offer to it or, once it is queued, what takes an offer. */
  private readonly offers = new WeakMap<object, Semaphore[] | ((source: Semaphore) => void)>()

  constructor(most: number) {
    this.slots = new Semaphore(most)
  }

  /** The caller is joining `flight`. If it is a loader, the flight may use its slot: it may be queued behind it. */
  lendTo(flight: object): void {
    const source = this.lent()
    if (source === undefined) return
    const offers = this.offers.get(flight)
    if (typeof offers === 'function') offers(source)
    else if (offers) offers.push(source)
    else this.offers.set(flight, [source])
  }

  /** Runs `load`, on behalf of `flights`, once it has a slot. */
  async run<T>(attempt: Abortable, load: () => Promise<T>, flights: readonly object[]): Promise<T> {
    const outer = currentSlot.getStore()
    let source = this.lent() ?? this.slots
    if (!source.take()) source = await this.queue(source, flights)

    const slot: Slot = { limit: this, inner: new Semaphore(1), outer, open: true }
    const leave = (): void => {
      if (!slot.open) return
      slot.open = false
      slot.inner.acquire(() => source.release())
    }
    // A loader that hangs must not keep its slot for good.
    attempt.onAbort = leave
    try {
      if (attempt.reason) throw attempt.reason
      return await currentSlot.run(slot, load)
    } finally {
      leave()
    }
  }

  /** The slot of the loader that is calling, if one is. */
  private lent(): Semaphore | undefined {
    let slot = currentSlot.getStore()
    while (slot !== undefined && !(slot.limit === this && slot.open)) slot = slot.outer
    return slot?.inner
  }

  /** Whichever gives a slot first: `own`, or a loader that joins one of the flights. */
  private queue(own: Semaphore, flights: readonly object[]): Promise<Semaphore> {
    return new Promise((resolve) => {
      let served = false
      const ask = (source: Semaphore): void => {
        if (served) return
        source.acquire(() => {
          // Later, so that a run of places which are no longer needed does not deepen the stack.
          if (served) return void Promise.resolve().then(() => source.release())
          served = true
          resolve(source)
        })
      }
      ask(own)
      for (const flight of flights) {
        const offers = this.offers.get(flight)
        if (Array.isArray(offers)) offers.forEach(ask)
        this.offers.set(flight, ask)
      }
    })
  }
}
