import { real } from '../../runtime/timers.js'

/** How fast two clocks may drift apart. */
const DRIFT = 2e-4

/**
 * Bounds on a server's time, narrowed by every reply that carries it. Writers use the lower and readers the upper, so
 * an entry never seems younger than it is, whatever the hosts' own clocks say.
 */
export class ServerClock {
  private low = -Infinity
  private high = Infinity
  private sampledAt = 0

  /** The server read `micros` at some moment between `sentAt` and now. */
  sample(micros: number, sentAt: number): void {
    const time = real.now()
    const slack = (time - this.sampledAt) * DRIFT
    const low = micros / 1000 - time
    const high = micros / 1000 - sentAt
    const jumped = low > this.high + slack || high < this.low - slack
    this.low = jumped ? low : Math.max(low, this.low - slack)
    this.high = jumped ? high : Math.min(high, this.high + slack)
    this.sampledAt = time
  }

  earliest(): number {
    return Math.floor(real.now() + this.low)
  }

  latest(): number {
    return Math.ceil(real.now() + this.high)
  }
}
