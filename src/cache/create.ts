import type { StandardSchemaV1 } from '@standard-schema/spec'
import { resolveConfig } from '../config/schema.js'
import type { BloomOptions, CacheConfig } from '../config/types.js'
import { Core } from './core.js'
import { Handle } from './handle.js'
import type { Cache } from './types.js'

/** `unknown` if one of the environments has a Bloom filter. */
type Filtered<Environments> = {
  [Name in keyof Environments]: Environments[Name] extends { bloom: object } ? unknown : never
}[keyof Environments]

/** Creates a cache with a Bloom filter, whose loads may resolve `null`. */
export function createCache<V = unknown>(config: CacheConfig<V> & { bloom: BloomOptions }): Cache<V, null>
/** Creates a cache with a Bloom filter in some environment. */
export function createCache<V = unknown, Environments = never>(
  config: CacheConfig<V> & { environments: Environments } & NoInfer<Filtered<Environments>>,
): Cache<V, null>
/** Creates a cache typed by its schema. */
export function createCache<V>(config: CacheConfig<V> & { schema: StandardSchemaV1<unknown, V> }): Cache<V>
/**
 * Creates a cache. It can be used at once, and connects in the background. With no config it is a bounded memory cache.
 *
 * @throws A `CacheError` that names the path, the value and the fix, if the config is invalid.
 * @example const cache = createCache({ name: 'shop', tiers: [{ type: 'memory' }, { type: 'redis', url }], ttl: '5m' })
 */
export function createCache<V = unknown>(config?: CacheConfig<V>): Cache<V>
export function createCache(config: unknown = {}): unknown {
  return new Handle(new Core(resolveConfig(config)).root)
}
