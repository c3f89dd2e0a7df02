import { ignore } from '../runtime/errors.js'
import { detached, real } from '../runtime/timers.js'

const STEPS = 10
/** Bytes in one step that show a transfer to be under way. */
const FLOWING = 16 * 1024

export interface Watch {
  steps: number
  expire: () => void
}

/**
 * Deadlines on one timer. Time is counted in steps of that timer, with I/O between them, so a blocked event loop uses
 * up one step and is not mistaken for an outage.
 */
export class Watchdog {
  /** Whether a deadline keeps the process alive. Needless beside a socket that does. */
  holdsProcess = true
  private readonly watches = new Set<Watch>()
  private readonly step: number
  private timer: NodeJS.Timeout | undefined
  private received = 0

  /** While `bytesReceived` grows quickly nothing ages: a large reply is no outage either. */
  constructor(
    timeout: number,
    private readonly bytesReceived?: () => number,
  ) {
    this.step = Math.max(1, Math.floor(timeout / STEPS))
  }

  watch(limit: number, expire: () => void): Watch {
    const watch = { steps: Math.max(2, Math.floor(limit / this.step)), expire }
    this.watches.add(watch)
    this.timer ??= detached(() => real.setInterval(() => this.tick(), this.step).unref())
    if (this.holdsProcess) this.timer.ref()
    return watch
  }

  cancel(watch: Watch): void {
    this.watches.delete(watch)
    // The Set's discarded tables may still point to it, and would keep a whole reply alive until a full collection.
    watch.expire = ignore
    if (this.holdsProcess && this.watches.size === 0) this.timer?.unref()
  }

  expireAll(): void {
    for (const watch of this.watches) this.expire(watch)
  }

  /** Waits for `work`, however it ends, but no longer than `limit`. */
  atMost(limit: number, work: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => {
      const watch = this.watch(limit, resolve)
      const done = (): void => {
        this.cancel(watch)
        resolve()
      }
      work.then(done, done)
    })
  }

  private tick(): void {
    if (this.watches.size === 0) {
      real.clearInterval(this.timer)
      this.timer = undefined
    }
    const before = this.received
    this.received = this.bytesReceived?.() ?? 0
    if (this.received - before >= FLOWING) return
    for (const watch of this.watches) if (--watch.steps <= 0) this.expire(watch)
  }

  private expire(watch: Watch): void {
    const { expire } = watch
    this.cancel(watch)
    expire()
  }
}
