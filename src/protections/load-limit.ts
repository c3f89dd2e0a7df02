import { AsyncLocalStorage } from 'node:async_hooks'

class Semaphore {
  private queue: (() => void)[] = []
  private head = 0

  constructor(private free: number) {}

  /** A promise only if it has to wait. */
  acquire(): Promise<void> | undefined {
    if (this.free === 0) return new Promise((resolve) => this.queue.push(resolve))
    this.free--
    return undefined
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

  constructor(most: number) {
    this.slots = new Semaphore(most)
  }

  async run<T>(attempt: Abortable, load: () => Promise<T>): Promise<T> {
    const outer = currentSlot.getStore()
    let lender = outer
    while (lender !== undefined && !(lender.limit === this && lender.open)) lender = lender.outer
    const source = lender?.inner ?? this.slots
    const waiting = source.acquire()
    if (waiting) await waiting

    const slot: Slot = { limit: this, inner: new Semaphore(1), outer, open: true }
    const leave = (): void => {
      if (!slot.open) return
      slot.open = false
      const lent = slot.inner.acquire()
      if (lent) void lent.then(() => source.release())
      else source.release()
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
}
