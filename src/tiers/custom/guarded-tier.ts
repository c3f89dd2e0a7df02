import type { Tier } from '../../config/types.js'
import { ignore } from '../../runtime/errors.js'
import { type Job, Lane } from '../lane.js'
import { Watchdog } from '../watchdog.js'

const FAILURES_TO_OPEN = 3
/** A round of replays ends after this many failures in a row. */
const MOST_REFUSALS = 32
const SINGLY = { chunk: 1, window: 32 }
const BATCHED = { chunk: 128, window: 512 }

interface KeyJob<Result> extends Job<Result> {
  key: string
}

interface SetJob extends KeyJob<true> {
  value: Buffer
  ttl: number
}

export interface TierObserver {
  failed(error: unknown): void
  opened(): void
  /** A `set` outlived its deadline, and may still land. `ended` resolves when it no longer can. */
  abandoned(key: string, bytes: Buffer, ended: Promise<void>): void
}

function toBuffer(found: unknown): Buffer | null {
  if (found === undefined || found === null) return null
  if (!ArrayBuffer.isView(found)) throw new Error(`get returned a ${typeof found}: return the bytes that set was given`)
  return Buffer.from(found.buffer, found.byteOffset, found.byteLength)
}

/** A user's tier behind a deadline and a breaker, with the calls of a tick batched where it can take batches. */
export class GuardedTier {
  /** While it is open, every call fails at once. */
  open = false
  private failures = 0
  private refusals = 0
  private readonly watchdog: Watchdog
  private readonly gets: Lane<KeyJob<Buffer | null>, Buffer | null>
  private readonly sets: Lane<SetJob, true>
  private readonly deletes: Lane<KeyJob<true>, true>
  private readonly replays = new Lane<KeyJob<boolean>, boolean>((jobs) => this.replay(jobs), SINGLY)

  constructor(
    private readonly tier: Tier,
    private readonly timeout: number,
    private readonly observer: TierObserver,
  ) {
    this.watchdog = new Watchdog(timeout)
    this.gets = new Lane((jobs) => this.guard(() => this.fetch(jobs)), tier.getMany ? BATCHED : SINGLY)
    this.sets = new Lane(
      (jobs) =>
        this.guard(
          () => this.store(jobs),
          (ended) => jobs.forEach((job) => observer.abandoned(job.key, job.value, ended)),
        ),
      tier.setMany ? BATCHED : SINGLY,
    )
    this.deletes = new Lane((jobs) => this.guard(() => this.erase(jobs)), tier.deleteMany ? BATCHED : SINGLY)
  }

  /** `null` is a miss. Here and below, `undefined` is a failure. */
  get(key: string): Promise<Buffer | null | undefined> {
    return new Promise((done) => this.gets.add({ key, done }))
  }

  set(key: string, value: Buffer, ttl: number): Promise<true | undefined> {
    return new Promise((done) => this.sets.add({ key, value, ttl, bytes: value.length, done }))
  }

  delete(key: string): Promise<true | undefined> {
    return new Promise((done) => this.deletes.add({ key, done }))
  }

  /**
   * `delete` for a held key; `false` if the tier refused it. The key may be one that the tier will never take, so it goes
   * alone, and does not count towards the breaker.
   */
  deleteAgain(key: string): Promise<boolean | undefined> {
    return new Promise((done) => this.replays.add({ key, done }))
  }

  /** Reads `key` even through an open breaker, and closes it if that works. */
  async probe(key: string): Promise<boolean> {
    const answered = (await this.attempt(() => this.fetch([{ key, done: ignore }]))).length > 0
    if (answered) this.open = false
    this.refusals = 0
    return answered
  }

  private async fetch(jobs: KeyJob<Buffer | null>[]): Promise<(Buffer | null)[]> {
    const keys = jobs.map((job) => job.key)
    const found = keys.length > 1 ? await this.tier.getMany?.(keys) : [await this.tier.get(keys[0] as string)]
    if (found?.length !== keys.length) throw new Error('getMany must return one result for each key, in key order')
    return Array.from(found, toBuffer)
  }

  private async store(jobs: SetJob[]): Promise<true[]> {
    const entries = jobs.map(({ key, value, ttl }): [string, Buffer, number] => [key, value, ttl])
    await (jobs.length > 1 ? this.tier.setMany?.(entries) : this.tier.set(...(entries[0] as [string, Buffer, number])))
    return jobs.map(() => true)
  }

  private async replay(jobs: KeyJob<boolean>[]): Promise<boolean[]> {
    if (this.open || this.refusals >= MOST_REFUSALS) return []
    const done = (await this.attempt(() => this.erase(jobs), undefined, 0)).length > 0
    this.refusals = done ? 0 : this.refusals + 1
    return [done]
  }

  private async erase(jobs: { key: string }[]): Promise<true[]> {
    const keys = jobs.map((job) => job.key)
    await (keys.length > 1 ? this.tier.deleteMany?.(keys) : this.tier.delete(keys[0] as string))
    return jobs.map(() => true)
  }

  private guard<T>(call: () => Promise<T[]>, onTimeout?: (ended: Promise<void>) => void): Promise<T[]> {
    return this.open ? Promise.resolve([]) : this.attempt(call, onTimeout)
  }

  private attempt<T>(call: () => Promise<T[]>, onTimeout?: (ended: Promise<void>) => void, weight = 1): Promise<T[]> {
    return new Promise((resolve) => {
      let late = false
      const watch = this.watchdog.watch(this.timeout, () => {
        late = true
        onTimeout?.(ended)
        this.fail(new Error(`no answer within ${this.timeout} ms`), FAILURES_TO_OPEN)
        resolve([])
      })
      const ended = call()
        .then(
          (results) => {
            if (!late) this.failures = 0
            return results
          },
          (error) => {
            if (!late) this.fail(error, weight)
            return []
          },
        )
        .then((results) => {
          this.watchdog.cancel(watch)
          resolve(results)
        })
    })
  }

  private fail(error: unknown, weight: number): void {
    this.observer.failed(error)
    this.failures += weight
    if (this.open || this.failures < FAILURES_TO_OPEN) return
    this.open = true
    this.observer.opened()
  }
}
