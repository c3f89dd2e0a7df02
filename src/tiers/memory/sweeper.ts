import { now } from '../../runtime/clock.js'
import { detached } from '../../runtime/timers.js'
import type { MemoryTier } from './memory-tier.js'

const SLICE = 2000
const SLICE_PAUSE = 5

/** Drops dead entries that nobody reads, a slice at a time. It runs only while the tier holds something. */
export class Sweeper {
  private timer: NodeJS.Timeout | undefined
  private pass: Iterator<number, undefined> | undefined
  /** Entries that this pass may still visit, so that a stream of new ones cannot keep it going. */
  private left = 0

  constructor(private readonly tier: MemoryTier) {}

  start(): void {
    if (this.timer === undefined) this.schedule(Math.max(1000, this.tier.entries / 100))
  }

  stop(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    this.pass = undefined
  }

  private schedule(delay: number): void {
    this.timer = sweepLater(new WeakRef(this), delay)
  }

  sweep(): void {
    const { tier } = this
    const time = now()
    this.timer = undefined
    if (this.pass === undefined) this.left = tier.entries
    this.pass ??= tier.slots()
    for (let count = 0; count < SLICE; count++) {
      const slot = this.left-- > 0 ? this.pass.next().value : undefined
      if (slot === undefined) {
        this.pass = undefined
        if (tier.entries > 0) this.start()
        return
      }
      tier.review(slot, time)
    }
    this.schedule(SLICE_PAUSE)
  }
}

/** Holds the sweeper weakly, so that a cache which was never closed can still be collected. */
function sweepLater(sweeper: WeakRef<Sweeper>, delay: number): NodeJS.Timeout {
  return detached(() => setTimeout(() => sweeper.deref()?.sweep(), delay).unref())
}
