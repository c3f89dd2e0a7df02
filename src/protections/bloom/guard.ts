import type { BloomSettings } from '../../config/namespace-options.js'
import { now } from '../../runtime/clock.js'
import { CacheError, ignore, messageOf } from '../../runtime/errors.js'
import { detached, LONGEST_DELAY, sleep } from '../../runtime/timers.js'
import type { SharedFilter } from '../../tiers/store.js'
import { countBits } from '../../values/hash.js'
import { createFilter, type Filter, type FilterSize, sizeFor } from './filter.js'
import { scanKeys } from './scan.js'

/** How often a process asks whether the shared filter is still there and young enough. */
const POLL = 2000
const SOON = 100
const LONGEST_RETRY = 60_000
/** The estimate of the number of keys is rough, so it has to pass the capacity by this much, and by its own noise. */
const OVER_CAPACITY = 1.05

/** The state of a Bloom filter. */
export interface BloomInfo {
  /** Only a `'ready'` filter refuses keys. `'unsure'` is built, but may have missed keys written elsewhere. */
  state: 'building' | 'ready' | 'unsure'
  /** As configured. */
  capacity: number
  /** The filter's size. */
  bits: number
  /** Bits set for each key. */
  hashes: number
  /** The share of bits that are set. */
  fill: number
  /** How many keys it holds, judging by the fill. */
  estimatedKeys: number
  /** The share of absent keys that it lets through now. */
  estimatedErrorRate: number
  /** Whether it holds more keys than it was sized for, and so lets more through than `errorRate`. */
  overCapacity: boolean
}

export interface GuardOwner {
  readonly name: string
  loadTimeout(): number
  share(size: FilterSize): SharedFilter | undefined
  /** Resolves once the shared tiers have had their chance to connect. */
  connected(): Promise<unknown>
  report(error: CacheError): void
}

/** Keeps one namespace's filter built and complete. Whenever that is in doubt, it refuses nothing. */
export class BloomGuard {
  private readonly size: FilterSize
  private readonly shared: SharedFilter | undefined
  private current: Filter | undefined
  /** Filters being scanned or downloaded. They take every new key too. */
  private readonly coming = new Set<Filter>()
  private build = ''
  private builtAt = 0
  /** The mirror is complete while these two are equal. */
  private doubts = 0
  private settled = -1
  private addedSinceCheck = 0
  private reportedOver = false
  private failures = 0
  private timer: NodeJS.Timeout | undefined
  private state: 'idle' | 'running' | 'closed' = 'idle'
  /** The round that is queued last, until it ends. */
  private latest: Promise<boolean> | undefined

  constructor(
    private readonly settings: BloomSettings,
    private readonly owner: GuardOwner,
  ) {
    this.size = sizeFor(settings.capacity, settings.errorRate)
    this.shared = owner.share(this.size)
  }

  denies(key: string, time: number): boolean {
    return this.sure(time) && !(this.current as Filter).has(key)
  }

  add(key: string): void {
    this.current?.add(key)
    for (const filter of this.coming) filter.add(key)
    if (++this.addedSinceCheck > this.settings.capacity / 20) this.checkCapacity()
  }

  /** Keys may have been added to the shared filter unheard. */
  doubt(): void {
    if (this.shared === undefined) return
    this.doubts++
    this.schedule(0)
  }

  start(): void {
    if (this.state !== 'idle') return
    this.state = 'running'
    void this.enqueue(false)
  }

  async ready(): Promise<void> {
    while (this.state === 'running' && !this.sure(now())) {
      await (this.latest ?? this.enqueue(false))
      if (!this.sure(now())) await sleep(SOON)
    }
  }

  /** Resolves once a build that began after this call is in force. */
  async rebuild(): Promise<void> {
    while (this.state !== 'closed' && !(await this.enqueue(true))) await sleep(SOON)
  }

  info(): BloomInfo {
    const { bits, hashes } = this.size
    const { capacity } = this.settings
    const fill = this.current ? countBits(this.current.bitmap) / bits : 0
    const estimatedKeys = Math.round((-bits / hashes) * Math.log(Math.max(1 - fill, 1 / bits))) || 0
    const state = this.current === undefined ? 'building' : this.sure(now()) ? 'ready' : 'unsure'
    const overCapacity = estimatedKeys > capacity * OVER_CAPACITY + Math.sqrt(capacity)
    return { state, capacity, bits, hashes, fill, estimatedKeys, estimatedErrorRate: fill ** hashes, overCapacity }
  }

  close(): void {
    this.state = 'closed'
    clearTimeout(this.timer)
  }

  private sure(time: number): boolean {
    return this.settled === this.doubts && (this.shared?.hears(time) ?? true)
  }

  private schedule(delay: number): void {
    clearTimeout(this.timer)
    if (this.state !== 'running') return
    this.timer = detached(() => setTimeout(() => void this.enqueue(false), Math.min(delay, LONGEST_DELAY)).unref())
  }

  /** Runs one round of upkeep after those before it. Gives whether it made a new build. */
  private enqueue(force: boolean): Promise<boolean> {
    const before = this.latest?.catch(ignore)
    const round = detached(() => Promise.resolve(before).then(() => this.round(force)))
    const ended = (): void => {
      if (this.latest === round) this.latest = undefined
    }
    this.latest = round
    round.then(ended, ended)
    return round
  }

  private async round(force: boolean): Promise<boolean> {
    if (this.state === 'closed') return false
    const { rebuildEvery } = this.settings
    try {
      const built = this.shared ? await this.keepShared(this.shared, force) : await this.keepLocal(force)
      this.failures = 0
      if (!this.shared) this.schedule(this.builtAt + rebuildEvery - now())
      else this.schedule(this.settled === this.doubts ? Math.min(POLL, rebuildEvery) : 2 * SOON)
      return built
    } catch (cause) {
      const ofTier = cause instanceof CacheError && cause.code === 'TIER_FAILED'
      // A tier reports its own failures, and trying it again costs the origin nothing.
      this.schedule(ofTier ? 5 * SOON : Math.min(1000 * 2 ** this.failures++, LONGEST_RETRY, rebuildEvery))
      if (ofTier) throw cause
      const message = `The Bloom filter of ${this.owner.name} could not be built: ${messageOf(cause)}`
      const error = new CacheError('FILTER_FAILED', message, { cause })
      if ((this.state as string) !== 'closed') this.owner.report(error)
      throw error
    }
  }

  private async keepLocal(force: boolean): Promise<boolean> {
    if (!force && this.current && now() < this.builtAt + this.settings.rebuildEvery) return false
    await this.fillNew(async (filter) => {
      await this.scan(filter)
      this.adopt(filter, this.doubts, '', now())
    })
    return true
  }

  private async keepShared(shared: SharedFilter, force: boolean): Promise<boolean> {
    await this.owner.connected()
    const { age, build } = await this.mirror(shared)
    if (!force && age < this.settings.rebuildEvery) return false
    const scan = (): Promise<Uint8Array> => this.fillNew((filter) => this.scan(filter).then(() => filter.bitmap))
    const built = await shared.build(build, scan)
    if (built) {
      this.builtAt = 0
      this.doubts++
      await this.mirror(shared)
    }
    return built
  }

  /** Brings the mirror up to date with the shared build, and gives that. Its age is `Infinity` if it is of no use. */
  private async mirror(shared: SharedFilter): Promise<{ build: string; age: number }> {
    const { doubts } = this
    const live = await shared.status()
    // A build older than one already seen means that Redis went back, and it lacks whatever came since.
    if (live === undefined || live.builtAt < this.builtAt) return { build: live?.build ?? '', age: Infinity }
    if (live.build === this.build && this.settled === doubts) return live
    const download = async (filter: Filter): Promise<void> => {
      if (await shared.download(live.build, filter.bitmap)) this.adopt(filter, doubts, live.build, live.builtAt)
    }
    await (live.build === this.build ? download(this.current as Filter) : this.fillNew(download))
    return live
  }

  private async fillNew<T>(fill: (filter: Filter) => Promise<T>): Promise<T> {
    const filter = await createFilter(this.size)
    this.coming.add(filter)
    return fill(filter).finally(() => this.coming.delete(filter))
  }

  private scan(filter: Filter): Promise<void> {
    return scanKeys(this.settings.keys, filter, this.owner.loadTimeout(), () => this.state === 'closed')
  }

  private adopt(filter: Filter, doubts: number, build: string, builtAt: number): void {
    this.current = filter
    this.settled = doubts
    this.build = build
    this.builtAt = builtAt
    this.checkCapacity()
  }

  private checkCapacity(): void {
    this.addedSinceCheck = 0
    const { overCapacity, estimatedKeys, capacity, estimatedErrorRate } = this.info()
    if (overCapacity && !this.reportedOver) {
      const share = `${(estimatedErrorRate * 100).toPrecision(2)}%`
      const message = `The Bloom filter of ${this.owner.name} holds about ${estimatedKeys} keys and lets ${share} of absent ones through: raise bloom.capacity from ${capacity}`
      this.owner.report(new CacheError('FILTER_OVER_CAPACITY', message))
    }
    this.reportedOver = overCapacity
  }
}
