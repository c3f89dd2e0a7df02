import type { Settings } from '../config/schema.js'
import { customSettings, isCustom } from '../config/tier-options.js'
import type { CacheError } from '../runtime/errors.js'
import { CustomStore } from '../tiers/custom/custom-store.js'
import { type MemoryOwner, MemoryTier } from '../tiers/memory/memory-tier.js'
import { RedisStore } from '../tiers/redis/redis-store.js'
import type { Fleet, Host, Store } from '../tiers/store.js'
import { Watchdog } from '../tiers/watchdog.js'
import type { Entry } from '../values/entry.js'
import { keyOfId, pathOfId, prefixOf, ROOT_PATH } from '../values/keys.js'
import { Kinds } from '../values/kinds.js'
import type { Space } from '../values/label.js'
import { Events } from './events.js'
import { Scope } from './scope.js'
import { Validity } from './validity.js'

/** How long `close` waits for the next of the invalidations that are under way to land. */
const DRAIN_TIME = 1000

/** What all namespaces of a cache share: its tiers, and what those tell it. */
export class Core implements Host, MemoryOwner {
  readonly prefix: string
  readonly maxLag: number
  readonly maxValueBytes: number
  readonly kinds: Kinds
  readonly events = new Events()
  readonly memory: MemoryTier[] = []
  readonly stores: Store[] = []
  readonly fleets: Fleet[] = []
  readonly validity = new Validity(this.fleets)
  readonly scopes = new Map<string, Scope>()
  /** Paths that are disabled everywhere, whether or not this process has asked for them yet. */
  readonly switchedOff = new Set<string>()
  /** Changes of many keys that are under way. While `close` waits for them, keys can still be invalidated. */
  readonly batches = new Set<Promise<unknown>>()
  readonly root: Scope
  /** Calls to shared tiers wait for this: the first connection, or this process's own `clear` or `deleteByTag`. */
  barrier: Promise<unknown> | undefined = undefined
  /** A shared tier has taken an invalidation since `close` last looked. */
  progressed = false
  holdsProcess = false
  closed = false
  private started: Promise<unknown> | undefined = undefined
  private closing: Promise<void> | undefined = undefined

  constructor(readonly settings: Settings) {
    this.prefix = prefixOf(settings.name ?? '')
    this.maxLag = settings.maxLag
    this.maxValueBytes = settings.maxValueBytes
    this.kinds = new Kinds(settings.classes)
    for (const tier of settings.tiers) {
      if (isCustom(tier)) {
        const { name, ...limits } = customSettings(tier)
        this.stores.push(new CustomStore(this.freeName(name), tier, limits, this))
      } else if (tier.type === 'redis')
        this.stores.push(new RedisStore(this.freeName(tier.name ?? 'redis'), tier, this))
      else this.memory.push(new MemoryTier(this.freeName(tier.name ?? 'memory'), tier, this))
    }
    this.stores.forEach((faster, index) => this.stores[index + 1]?.backlog.standBehind(faster.backlog))
    this.fleets.push(...this.stores.flatMap((store) => store.fleet ?? []))
    this.validity.reviewTrust()
    this.root = new Scope(this, undefined, '', ROOT_PATH)
    this.root.define(settings)
  }

  /** Memory tiers first, as they are asked. */
  get tierNames(): string[] {
    return [...this.memory, ...this.stores].map((tier) => tier.name)
  }

  /** Connects the shared tiers, once. A cache that starts disabled calls this only when it has to invalidate. */
  start(): Promise<unknown> {
    if (this.started === undefined) {
      this.started = Promise.all(this.closed ? [] : this.stores.map((store) => store.start()))
      if (this.fleets.length > 0) this.raiseBarrier(this.started)
    }
    return this.started
  }

  raiseBarrier(until: Promise<unknown>): void {
    const barrier: Promise<void> = Promise.all([this.barrier, until]).then(() => {
      if (this.barrier === barrier) this.barrier = undefined
    })
    this.barrier = barrier
  }

  async ready(): Promise<void> {
    if (!this.holdsProcess || this.closed) return
    await Promise.all(this.stores.map((store) => store.ready()))
    await Promise.all([this.start(), ...[...this.scopes.values()].map(async (scope) => scope.filter?.ready())])
  }

  close(): Promise<void> {
    this.closing ??= this.shutDown()
    return this.closing
  }

  /** Invalidates namespaces and tags in this process. `own` is false for those heard from others. */
  markHere(marks: readonly string[], own: boolean): void {
    const before = this.validity.revision
    this.validity.mark(marks)
    for (const scope of this.scopes.values()) scope.overtake(before, own)
  }

  marked(marks: readonly string[]): void {
    for (const store of this.stores) store.doubt?.()
    this.markHere(marks, false)
  }

  gap(): void {
    for (const store of this.stores) store.doubt?.()
    this.validity.gap()
    for (const scope of this.scopes.values()) {
      for (const flight of scope.flights.all()) flight.disown(false)
      scope.filter?.doubt()
    }
  }

  hasFilter(path: string): boolean {
    return this.scopes.get(path)?.filter !== undefined
  }

  keyChanged(id: string): void {
    const scope = this.scopes.get(pathOfId(id))
    if (scope === undefined) return
    const key = keyOfId(id)
    scope.flights.disown(key, false)
    scope.memory.drop(key)
    for (const batch of scope.longSets) batch.notice(key, false)
    scope.filter?.add(key)
  }

  keyAdmitted(id: string): void {
    this.scopes.get(pathOfId(id))?.filter?.add(keyOfId(id))
  }

  filterRebuilt(path: string): void {
    this.scopes.get(path)?.filter?.doubt()
  }

  trustChanged(): void {
    this.validity.reviewTrust()
  }

  switched(path: string, on: boolean, news: boolean): void {
    if (on) this.switchedOff.delete(path)
    else this.switchedOff.add(path)
    if (news || !on) this.scopes.get(path)?.switch.followFleet(on)
  }

  stateChanged({ name, up }: Store): void {
    this.events.emit('tierState', undefined, { tier: name, state: up ? 'up' : 'down' })
  }

  report(error: CacheError): void {
    this.events.report(error)
  }

  alive(entry: Entry, time: number): boolean {
    return time < entry.goneAt && this.validity.survives(entry)
  }

  evicted(space: Space, key: string, tier: MemoryTier): void {
    const scope = this.scopes.get(space.path) as Scope
    scope.countersOf(this.memory.indexOf(tier)).evictions++
    if (!this.events.wants.evict) return
    // The tier is in the middle of a change, and a listener may write to it.
    const event = { namespace: scope.name, key, tier: tier.name }
    void Promise.resolve().then(() => this.events.emit('evict', space, event))
  }

  private freeName(wanted: string): string {
    let name = wanted
    for (let number = 2; this.tierNames.includes(name); number++) name = `${wanted}-${number}`
    return name
  }

  private async shutDown(): Promise<void> {
    this.closed = true
    const underWay = [Promise.resolve(this.barrier), ...this.batches]
    for (const scope of this.scopes.values()) {
      scope.enabled = false
      scope.filter?.close()
      for (const flight of scope.flights.all()) flight.disown(true)
      for (const write of scope.writes.values()) underWay.push(write.done)
    }
    for (const tier of this.memory) tier.close()
    if (this.stores.length === 0) return
    const drained = Promise.allSettled(underWay)
    const watchdog = new Watchdog(DRAIN_TIME)
    do {
      this.progressed = false
      await watchdog.atMost(DRAIN_TIME, drained)
    } while (this.progressed)
    this.batches.clear()
    // What a slower tier replays as it closes is passed on to the faster ones.
    for (const store of this.stores.toReversed()) await store.close()
  }
}
