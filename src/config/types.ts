import type { StandardSchemaV1 } from '@standard-schema/spec'

/** A string or a finite number. `1` and `'1'` are the same key. Make one from anything else with `keyOf`. */
export type Key = string | number

/** Milliseconds as a number, a string with a unit (`'30s'`, `'1.5h'`, `'2 days'`), or `'forever'`. */
export type Duration = number | string

/** Bytes as a number, or a string with a unit (`'512kB'`, `'64 MiB'`). Units are powers of 1,024. */
export type Size = number | string

/** How entries live and load. Accepted by a call, a namespace, an environment and the config, in that precedence. */
export interface EntryOptions<T = unknown> {
  /** The longest that a value counts as fresh. `0` stores nothing. Default `'5m'`. */
  ttl?: Duration | ((value: T) => Duration)
  /** Shortens each TTL by a random share up to this; `{ add: [min, max] }` lengthens it instead. Default `0.1`. */
  jitter?: number | { add: readonly [Duration, Duration] }
  /** Life of a `null` or `undefined` result, at most `ttl`. `0` is off. Default `'30s'`. */
  nullTtl?: Duration
  /** For this long after `ttl`, answer at once with the old value while one refresh runs. Default `0`. */
  staleWhileRevalidate?: Duration
  /** A read past this share of the TTL (say `0.8`) starts a background refresh. Default off. */
  refreshAhead?: number | false
  /** For this long after `ttl`, serve the old value if the loader fails. Default `0`. */
  staleIfError?: Duration
  /** With a `staleIfError` value at hand, wait only this long for the loader. Default off. */
  softTimeout?: Duration | false
  /** After this long waiters reject, the loader's `signal` aborts, and the next call may load. Default `'60s'`. */
  loadTimeout?: Duration
  /** Labels for `deleteByTag`. They replace the tags of outer levels. */
  tags?: readonly string[] | ((value: T) => readonly string[])
  /** Who shares one load: all processes, this process, or nobody. Default `'fleet'`. */
  singleflight?: 'fleet' | 'process' | false
}

/** A Bloom filter of the keys that exist. `getOrSet` resolves `null` for any other key without loading. */
export interface BloomOptions {
  /** How many keys the filter is sized for. */
  capacity: number
  /** The share of absent keys that still reach the loader, at capacity. Default `0.01`. */
  errorRate?: number
  /** Lists every key that exists in the origin. */
  keys: () => Iterable<Key> | AsyncIterable<Key> | PromiseLike<Iterable<Key> | AsyncIterable<Key>>
  /** How often the filter is rebuilt, which picks up rows written behind the cache's back. Default `'1h'`. */
  rebuildEvery?: Duration
}

/** What a namespace may set, and the config for the cache as a whole. */
export interface NamespaceOptions<T = unknown> extends EntryOptions<T> {
  /** When `false`, nothing is read or stored, but invalidations still reach shared tiers. Default `true`. */
  enabled?: boolean
  /** `'copy'` gives every caller its own value; `'shared'` hands out one object by reference. Default `'copy'`. */
  values?: 'copy' | 'shared'
  /** A Standard Schema (zod, …). It types the cache; a value from a shared tier that fails it is a miss. */
  schema?: StandardSchemaV1<unknown, T>
  /** A Bloom filter for this namespace's own keys; nested namespaces do not inherit it. */
  bloom?: BloomOptions
  /** Further loads queue, within `loadTimeout`. `false`, the default, is no cap. */
  maxConcurrentLoads?: number | false
}

/** An in-process tier. */
export interface MemoryTierOptions {
  type: 'memory'
  /** Its name in stats and events. Default `'memory'`. */
  name?: string
  /** Default 10,000. */
  maxEntries?: number
  /** A cap on the estimated heap held. Default 64 MiB. */
  maxBytes?: Size
  /** `'s3fifo'` keeps hot keys through scans. Default `'lru'`. */
  eviction?: 'lru' | 's3fifo'
  /** The longest that this tier keeps an entry. */
  maxTtl?: Duration
}

/** An ioredis 5 or 6 client, standalone, Sentinel or Cluster. It is duplicated, never changed or closed. */
export interface RedisClient {
  readonly options: object
  duplicate(...args: never[]): unknown
}

/** A Redis or Valkey tier. Give exactly one of `url`, `cluster`, `sentinel` and `client`. */
export interface RedisTierOptions {
  type: 'redis'
  /** Its name in stats and events. Default `'redis'`. */
  name?: string
  /** `redis://user:password@host:port/db`, or `rediss://` for TLS. */
  url?: string | undefined
  /** URLs of some nodes of a Redis Cluster. The first one's credentials serve for all nodes. */
  cluster?: readonly (string | undefined)[] | undefined
  /** The master's name and the sentinels' URLs; `username`, `password` and `db` are the master's. */
  sentinel?:
    | {
        name: string | undefined
        urls: readonly (string | undefined)[] | undefined
        username?: string | undefined
        password?: string | undefined
        db?: number
      }
    | undefined
  /** Your own client. */
  client?: RedisClient | undefined
  /** Options for `tls.connect`, such as a private `ca`. Turns TLS on. Not with `client`, which has its own. */
  tls?: object
  /** The longest that one command may take. Default 250 ms, and at least 1 s for connecting. */
  timeout?: Duration
  /** How soon another process takes over a load whose process died. Default `'5s'`. */
  lease?: Duration
  /** Values whose encoding is larger than this are compressed, off the event loop. `false` is never. */
  compressAbove?: Size | false
  /** The longest that this tier keeps an entry. */
  maxTtl?: Duration
}

type MaybeAsync<T> = T | PromiseLike<T>

/** A store of your own. Deadlines, the breaker, expiry and encoding are the library's job. */
export interface Tier {
  /** Its name in stats and events. */
  readonly name: string
  /** The longest that one call may take. Default 250 ms. */
  readonly timeout?: Duration
  /** The longest that this tier keeps an entry. */
  readonly maxTtl?: Duration
  /** The bytes last set, or `undefined` or `null` for a miss. */
  get(key: string): MaybeAsync<Uint8Array | null | undefined>
  /** Keeps opaque bytes for `ttlMs`: a positive whole number, or `Infinity` for no expiry. */
  set(key: string, bytes: Uint8Array, ttlMs: number): MaybeAsync<unknown>
  /** Removes a key; one that is missing is no error. */
  delete(key: string): MaybeAsync<unknown>
  /** `get` for several keys, in key order. */
  getMany?(keys: string[]): MaybeAsync<readonly (Uint8Array | null | undefined)[]>
  /** `set` for several keys. */
  setMany?(entries: [key: string, bytes: Uint8Array, ttlMs: number][]): MaybeAsync<unknown>
  /** `delete` for several keys. */
  deleteMany?(keys: string[]): MaybeAsync<unknown>
  /** Called once, by `cache.close()`. */
  close?(): MaybeAsync<unknown>
}

/** Any class, whatever its constructor takes. */
export type Constructor<T = object> = abstract new (...args: never[]) => T

/** How to store instances of a class whose state is not in its public fields. */
export interface ClassCodec<T = any, Data = any> {
  class: Constructor<T>
  /** Turns an instance into something that the cache can store. */
  encode(instance: T): Data
  /** Rebuilds the instance. */
  decode(data: Data): T
}

/** What an environment may override. */
export interface EnvironmentConfig<T = unknown> extends NamespaceOptions<T> {
  /** Prefix of every key and channel. Required with a Redis or custom tier. */
  name?: string
  /** Fastest first. Default one memory tier. */
  tiers?: readonly (MemoryTierOptions | RedisTierOptions | Tier)[]
  /** Classes that may be cached, each under the name that is stored with its instances. */
  classes?: Record<string, Constructor | ClassCodec>
  /** The longest that a process serves a value after another invalidated it. Default `'5s'`. */
  maxLag?: Duration
  /** The largest encoded value. Default 16 MiB. */
  maxValueBytes?: Size
}

interface BloomOverride {
  /** A Bloom filter in place of the config's, or `false` for none. */
  bloom?: BloomOptions | false
}

/** The argument of `createCache`. */
export interface CacheConfig<T = unknown> extends EnvironmentConfig<T> {
  /** Overrides by environment name. */
  environments?: Record<string, Omit<EnvironmentConfig<T>, 'bloom'> & BloomOverride>
  /** The environment in force. Default `NODE_ENV`. */
  environment?: string | undefined
}
