import { now } from '../../runtime/clock.js'
import { ignore } from '../../runtime/errors.js'
import { detached, later, real } from '../../runtime/timers.js'
import { BEAT } from './scripts/ledger.js'
import type { Shard } from './shard.js'

const FIRST_RETRY = 25

/**
 * A shard's heartbeat and breaker. A beat travels to the shard and back through the subscription, carrying the last
 * token of the shard's feed. If that is the last token heard here, no invalidation before the beat was missed.
 */
export class Pulse {
  /** The breaker: commands fail at once until a beat gets through. */
  broken = true
  /** Commands work, but the last beat did not come back. */
  deaf = true
  private confirmedAt = -Infinity
  private failures = 0
  private beating: Promise<void> | undefined
  private timer: NodeJS.Timeout | undefined

  constructor(private readonly shard: Shard) {}

  get sound(): boolean {
    return !this.broken && !this.deaf
  }

  /** Until then, memory may serve this shard's keys. */
  get trustedUntil(): number {
    const { lag, host } = this.shard.link
    if (lag === Infinity) return Infinity
    return host.maxLag === 0 && !this.sound ? -Infinity : this.confirmedAt + lag
  }

  /** Whether the link is sound and has lately been shown to be. */
  hears(time: number): boolean {
    const { lag, beatEvery } = this.shard.link
    return this.sound && time < this.confirmedAt + Math.min(lag, 5 * beatEvery)
  }

  /** Whether a call made at `time` may believe the shard's entries, which rests on having heard all marks. */
  readable(time: number): boolean {
    return !this.broken && time < this.trustedUntil && this.confirmedAt > -Infinity
  }

  /** Waits for a beat if the only doubt is that none has run, as after a pause or on a new shard. */
  async becomesReadable(time: number): Promise<boolean> {
    const beats = async (): Promise<void> => {
      for (let tries = 0; tries < 2 && !this.readable(time) && this.failures === 0; tries++) await this.check()
    }
    const { watchdog, settings } = this.shard.link
    if (this.failures === 0) await watchdog.atMost(settings.timeout, beats())
    return this.readable(time)
  }

  /** Whether its first beat is still to come. */
  get joining(): boolean {
    return this.broken && this.failures === 0 && !this.shard.retired
  }

  /** Runs a beat now, or joins the one under way. Never rejects. */
  check(): Promise<void> {
    if (this.shard.retired) return Promise.resolve()
    this.beating ??= detached(() => this.beat()).then(() => {
      this.beating = undefined
      const { beatEvery } = this.shard.link
      // Jitter keeps a fleet from reconnecting in step.
      const retry = Math.min(beatEvery, FIRST_RETRY * 2 ** (this.failures - 1)) * (0.5 + Math.random() / 2)
      this.schedule(this.sound ? beatEvery : retry)
    })
    return this.beating
  }

  broke(error: unknown): void {
    this.broken = true
    this.wentDeaf(error)
  }

  wentDeaf(error: unknown): void {
    if (this.shard.retired) return
    this.deaf = true
    this.failures++
    this.shard.link.report(error)
    this.shard.link.review()
    if (this.beating === undefined) this.schedule(this.failures === 1 ? 0 : FIRST_RETRY)
  }

  stop(): void {
    this.broken = true
    this.failures++
    real.clearTimeout(this.timer)
  }

  private schedule(delay: number): void {
    real.clearTimeout(this.timer)
    if (!this.shard.retired) this.timer = later(delay, () => void this.check())
  }

  private async beat(): Promise<void> {
    const { shard } = this
    const { ledger, names, reclaimer, subscriber, topology, backlog, beatEvery } = shard.link
    const token = names.token()
    let unheard: unknown
    try {
      await topology.refresh(beatEvery / 2)
      const [, reason] = await Promise.all([shard.connect(), subscriber.ensure()])
      unheard = reason
    } catch (error) {
      return this.broke(error)
    }
    const sentAt = now()
    const { connection } = shard
    const echo = subscriber.expect(token, shard)
    try {
      const turn = await shard.run(BEAT, () => ({ token, args: [names.inbox, reclaimer.willing ? '1' : '0'] }))
      await ledger.current().catch(ignore)
      // Writes may go ahead even if the subscription is down: the others need to hear of them.
      // On any other connection than the beat's, the witness has not been checked.
      this.broken = shard.connection !== connection || !ledger.loaded
      void backlog.replay()
      if (unheard) throw unheard
      await subscriber.within(echo)
      await ledger.current()
      this.confirm(sentAt)
      if (turn === 1) void reclaimer.run()
    } catch (error) {
      this.wentDeaf(unheard ?? error)
    } finally {
      subscriber.forget(token)
    }
  }

  private confirm(sentAt: number): void {
    const { link } = this.shard
    if (this.broken || !link.subscriber.listening) return
    this.confirmedAt = sentAt
    this.deaf = false
    this.failures = 0
    link.review()
  }
}
