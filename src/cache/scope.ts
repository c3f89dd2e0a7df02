import type { StandardSchemaV1 } from '@standard-schema/spec'
import { ENTRY_DEFAULTS, overlay } from '../config/entry-options.js'
import type { BloomSettings, NamespaceSettings } from '../config/namespace-options.js'
import { Backoff } from '../protections/backoff.js'
import { BloomGuard } from '../protections/bloom/guard.js'
import { LoadLimit } from '../protections/load-limit.js'
import { ChurnMap } from '../runtime/churn-map.js'
import { CacheError, quote } from '../runtime/errors.js'
import { childPath } from '../values/keys.js'
import { Space } from '../values/label.js'
import type { Tree } from '../values/pack.js'
import { unpack } from '../values/unpack.js'
import type { Core } from './core.js'
import { Flights } from './flights.js'
import type { PendingWrite } from './pending-write.js'
import { entryOptionsOf, type Policy } from './policy.js'
import { ScopeMemory } from './scope-memory.js'
import type { LongSet } from './set-many.js'
import { newTally, newTierCounters, type TierCounters } from './stats.js'
import { Switch } from './switch.js'

/** The state of one namespace, which every handle on it shares. */
export class Scope {
  readonly space: Space
  readonly memory: ScopeMemory
  readonly switch: Switch
  readonly flights = new Flights()
  /** The last change of each key that has not yet reached every shared tier. */
  readonly writes = new ChurnMap<string, PendingWrite>()
  readonly longSets = new Set<LongSet>()
  readonly backoff = new Backoff()
  readonly tally = newTally()
  readonly tierCounters: TierCounters[]
  readonly children = new Map<string, Scope>()
  /** The options given for it. The fields below add what it inherits. */
  own: NamespaceSettings = {}
  policy: Policy = { ...ENTRY_DEFAULTS, given: {} }
  shared = false
  schema: StandardSchemaV1 | undefined = undefined
  limit: LoadLimit | undefined = undefined
  filter: BloomGuard | undefined = undefined
  enabled = false
  private ownLimit: LoadLimit | undefined = undefined

  constructor(
    readonly core: Core,
    readonly parent: Scope | undefined,
    readonly name: string,
    path: string,
  ) {
    this.space = new Space(path)
    this.tierCounters = core.tierNames.map(newTierCounters)
    this.memory = new ScopeMemory(this)
    this.switch = new Switch(this)
    core.scopes.set(path, this)
  }

  /** For messages. */
  get title(): string {
    return this.parent ? `namespace ${quote(this.name)}` : 'the cache'
  }

  child(name: string): Scope {
    let child = this.children.get(name)
    if (child === undefined) {
      if (typeof name !== 'string' || name === '' || name.length > 256) {
        throw new CacheError('INVALID_ARGUMENT', "A namespace's name is a string of 1 to 256 characters")
      }
      child = new Scope(this.core, this, this.parent ? `${this.name}/${name}` : name, childPath(this.space.path, name))
      this.children.set(name, child)
      child.inherit()
      child.switch.review()
    }
    return child
  }

  /** Itself and all that are nested in it, parents first. */
  *family(): Generator<Scope> {
    yield this
    for (const child of this.children.values()) yield* child.family()
  }

  /** Takes the options that have not been given yet. What belongs to the namespace as a whole cannot change after. */
  define(settings: NamespaceSettings): void {
    for (const name of ['values', 'enabled', 'maxConcurrentLoads'] as const) {
      if (this.own[name] === undefined || settings[name] === undefined || this.own[name] === settings[name]) continue
      throw new CacheError('INVALID_CONFIG', `${name} of ${this.title} is already ${this.own[name]}: give it one value`)
    }
    const { values, enabled, maxConcurrentLoads, schema, bloom } = settings
    const first = Object.keys(this.own).length === 0
    this.own = overlay<NamespaceSettings>(
      first ? settings : { values, enabled, maxConcurrentLoads, schema, bloom },
      this.own,
    )
    if (maxConcurrentLoads !== undefined && maxConcurrentLoads < Infinity)
      this.ownLimit ??= new LoadLimit(maxConcurrentLoads)
    if (bloom !== undefined) this.filter ??= this.createFilter(bloom)
    for (const scope of this.family()) scope.inherit()
    this.switch.review()
  }

  /** The value to hand a caller, from an entry's. */
  open(held: unknown): unknown {
    return this.shared ? held : unpack(held as Tree, this.core.kinds)
  }

  countersOf(tier: number): TierCounters {
    return this.tierCounters[tier] as TierCounters
  }

  countHit(tier: number, key: string): void {
    const { events } = this.core
    this.countersOf(tier).hits++
    if (events.wants.hit)
      events.emit('hit', this.space, { namespace: this.name, key, tier: this.core.tierNames[tier] as string })
  }

  /** Stops the loads and writes under way that a mark made after `revision` covers. */
  overtake(revision: number, own: boolean): void {
    const { validity } = this.core
    if (this.flights.any) {
      for (const flight of this.flights.all()) {
        if (validity.markedSince(flight.knownLabel(), revision)) flight.disown(own || flight.loading)
      }
    }
    if (own) for (const write of this.writes.values()) write.overtake(revision)
  }

  inherit(): void {
    const { own, parent } = this
    const shared = own.values ? own.values === 'shared' : (parent?.shared ?? false)
    // What memory holds is in the other form.
    if (shared !== this.shared && this.enabled) this.core.markHere([this.space.path], true)
    this.shared = shared
    this.policy = overlay<Policy>(parent?.policy ?? { ...ENTRY_DEFAULTS, given: {} }, entryOptionsOf(own))
    this.schema = own.schema ?? parent?.schema
    this.limit = own.maxConcurrentLoads === undefined ? parent?.limit : this.ownLimit
  }

  private createFilter(settings: BloomSettings): BloomGuard {
    const { core, space } = this
    return new BloomGuard(settings, {
      name: this.title,
      loadTimeout: () => this.policy.loadTimeout,
      share: ({ bits, hashes }) => core.fleets[0]?.filter(space.path, bits, hashes),
      connected: () => core.start(),
      report: (error) => core.events.report(error, space),
    })
  }
}
