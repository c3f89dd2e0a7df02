import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { BloomOptions, EntryOptions, Key, NamespaceOptions } from '../config/types.js'
import type { BloomInfo } from '../protections/bloom/guard.js'
import type { CacheEvents, LoadInterceptor } from './events.js'
import type { CacheStats } from './stats.js'

/** What a loader is told. */
export interface LoadContext<V = unknown, K extends Key = Key> {
  /** The key, as the caller gave it. */
  readonly key: K
  /** Aborts at `loadTimeout`. */
  readonly signal: AbortSignal
  /** The old value, if the load is a refresh. */
  readonly stale: V | undefined
}

/** What a batch loader is told besides its keys. */
export interface BatchContext<V = unknown, K extends Key = Key> {
  /** Aborts at `loadTimeout`. */
  readonly signal: AbortSignal
  /** The old values of those keys that are being refreshed. */
  readonly stale: ReadonlyMap<K, V>
}

/** The outcome of an invalidation. */
export interface SyncResult {
  /** `false` if a shared tier could not be reached. The invalidation is then held in this process for replay. */
  synced: boolean
}

/** An entry, as `inspect` finds it. Times are in milliseconds, and `Infinity` is for ever. */
export interface EntryInfo<V = unknown> {
  /** The value that the rest describes. */
  value: V
  /** The name of the fastest tier that has it. */
  tier: string
  /** Since it was stored. */
  age: number
  /** Until it is stale; `0` if it is. */
  remaining: number
  /** Whether it is past its TTL, and serves only under the stale options. */
  stale: boolean
  /** What is left of the time, after `remaining`, in which it may serve while it is refreshed. */
  staleWhileRevalidate: number
  /** What is left of the time, after `remaining`, in which it may serve if the loader fails. */
  staleIfError: number
  /** The tags that it was stored with. */
  tags: string[]
}

/** A namespace's Bloom filter. Each method throws if the namespace has none. */
export interface Bloom {
  /** Admits keys that were written behind the cache's back, in every process. */
  add(keys: Iterable<Key>): Promise<SyncResult>
  /** Builds the filter anew from `keys()`, and resolves once it is in force. */
  rebuild(): Promise<void>
  /** Its state, fill and estimated error rate. */
  info(): BloomInfo
}

/** How a function's calls map to entries. */
export interface WrapOptions<Args extends unknown[], T = unknown, This = unknown, WhenArgs extends unknown[] = Args>
  extends EntryOptions<T> {
  /** The key of a call. It must cover all that the result depends on, `this` included. */
  key: (this: This, ...args: Args) => Key
  /** A call for which this gives `false` bypasses the cache. */
  when?: (this: This, ...args: WhenArgs) => boolean
}

/** No value: what a loader gives for a thing that does not exist. */
export type Absent = null | undefined

/** What a read gives when its loader gives `T`: `T` itself, or the cache's value type if it has one. */
export type Loaded<V, T> = unknown extends V ? T : V | Extract<T, Absent>

/** Options that reach every process. */
export interface Everywhere {
  everywhere: true
}

/**
 * A cache, or one namespace of it.
 *
 * @typeParam V - The type of its values.
 * @typeParam Denied - `null` if it has a Bloom filter, which answers so for keys that do not exist.
 */
export interface Cache<V = unknown, out Denied extends null = never> extends AsyncDisposable {
  /**
   * The cached value, else the loader's. However many callers ask at once, in however many processes, one loads.
   * The loader's error reaches every caller waiting in this process, and is not cached.
   *
   * @example const user = await cache.getOrSet(id, () => db.findUser(id), { ttl: '1m' })
   */
  getOrSet<T extends V | Absent, K extends Key = Key>(
    key: K,
    loader: (context: LoadContext<V, K>) => T | PromiseLike<T>,
    options?: EntryOptions<NoInfer<T>>,
  ): Promise<Loaded<V, T> | Denied>

  /**
   * Values in key order. The loader gets only the keys that nobody has or is loading, and returns a `Map`; a key that
   * it leaves out is absent (`null`).
   */
  getOrSetMany<T extends V | Absent, K extends Key = Key>(
    keys: readonly K[],
    loader: (keys: K[], context: BatchContext<V, K>) => ReadonlyMap<Key, T> | PromiseLike<ReadonlyMap<Key, T>>,
    options?: EntryOptions<NoInfer<T> | null>,
  ): Promise<(Loaded<V, T> | null)[]>

  /** The fresh value, or `undefined`. A cached absence comes back as it was stored. */
  get<T extends V = V>(key: Key): Promise<T | Absent>
  /** `get` for many keys, in key order. */
  getMany<T extends V = V>(keys: readonly Key[]): Promise<(T | Absent)[]>
  /** Whether there is a fresh entry. A cached absence is one. */
  has(key: Key): Promise<boolean>
  /** The fresh value if memory has it, without waiting. */
  peek<T extends V = V>(key: Key): T | Absent
  /** Describes an entry, fresh or stale. It loads nothing, copies nothing between tiers, and is not counted. */
  inspect<T extends V = V>(key: Key): Promise<EntryInfo<T | Absent> | undefined>

  /** Stores a value in every tier. If the value cannot be stored it rejects, and the old value is gone all the same. */
  set<T extends V | Absent>(key: Key, value: T, options?: EntryOptions<NoInfer<T>>): Promise<SyncResult>
  /** `set` for many keys. One that is refused does not stop the others. */
  setMany<T extends V | Absent>(
    entries: Iterable<readonly [Key, T]>,
    options?: EntryOptions<NoInfer<T>>,
  ): Promise<SyncResult>
  /** Removes a value, also as a stale fallback. A load of it that is under way is not stored. */
  delete(key: Key): Promise<SyncResult>
  /** `delete` for many keys. */
  deleteMany(keys: Iterable<Key>): Promise<SyncResult>
  /** Removes every entry that has one of these tags, in all namespaces, in constant time. */
  deleteByTag(tags: string | readonly string[]): Promise<SyncResult>
  /** Removes every entry of this namespace and those nested in it, in constant time. */
  clear(): Promise<SyncResult>
  /** Marks a value stale. It may still serve under the stale options. */
  expire(key: Key): Promise<SyncResult>

  /**
   * A cached version of `fn`.
   *
   * @example const findUser = cache.wrap(db.findUser, { key: (id) => id })
   */
  wrap<Args extends unknown[], T extends V | Absent, This = unknown>(
    fn: (this: This, ...args: Args) => T | PromiseLike<T>,
    options: WrapOptions<NoInfer<Args>, NoInfer<T>, NoInfer<This>>,
  ): (this: This, ...args: Args) => Promise<Loaded<V, T> | Denied>

  /** A namespace with a Bloom filter, typed by its schema or by `T`. Its loads may resolve `null`. */
  namespace<T extends V = V>(name: string, options: NamespaceOptions<T> & { bloom: BloomOptions }): Cache<T, null>
  /** A namespace typed by its schema. */
  namespace<T extends V>(
    name: string,
    options: NamespaceOptions<T> & { schema: StandardSchemaV1<unknown, T> },
  ): Cache<T>
  /**
   * A part of the cache with its own keys, defaults and switch. The first options given for a name define it, and
   * asking again gives the same entries, loads and switch.
   */
  namespace<T extends V = V>(name: string, options?: NamespaceOptions<T>): Cache<T>

  /** Whether values are read and stored here now. */
  readonly enabled: boolean
  /** Turns caching on in this process. */
  enable(): void
  /** Lifts a `disable` in every process. */
  enable(options: Everywhere): Promise<SyncResult>
  /** Turns caching off in this process: every call loads. Invalidations still reach shared tiers. */
  disable(): void
  /** Turns caching off in every process, those that start later included. */
  disable(options: Everywhere): Promise<SyncResult>

  /** This namespace's Bloom filter. */
  readonly bloom: Bloom

  /** Counters of this namespace and those nested in it, and the state of each tier. */
  stats(): CacheStats
  /** Listens to this namespace, those nested in it, and the tiers. Returns a function that stops listening. */
  on<Name extends keyof CacheEvents>(event: Name, listener: (payload: CacheEvents[Name]) => unknown): () => void
  /** Runs every load of this namespace and those nested in it through `interceptor`, as for tracing. Returns its undo. */
  intercept(interceptor: LoadInterceptor): () => void

  /** Resolves once connections and filters are up, and rejects with the cause if they cannot be. Optional. */
  ready(): Promise<void>
  /** Closes the whole cache, promptly even if a tier is frozen. Later reads go to their loaders. */
  close(): Promise<void>
}
