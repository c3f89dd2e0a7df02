export { createCache } from './cache/create.js'
export type { CacheEvents, KeyEvent, LoadInterceptor } from './cache/events.js'
export type { CacheStats, Counters, TierCounters, TierStats } from './cache/stats.js'
export type {
  Absent,
  BatchContext,
  Bloom,
  Cache,
  EntryInfo,
  Everywhere,
  LoadContext,
  Loaded,
  SyncResult,
  WrapOptions,
} from './cache/types.js'
export { cacheConfigSchema } from './config/schema.js'
export type {
  BloomOptions,
  CacheConfig,
  ClassCodec,
  Constructor,
  Duration,
  EntryOptions,
  EnvironmentConfig,
  Key,
  MemoryTierOptions,
  NamespaceOptions,
  RedisClient,
  RedisTierOptions,
  Size,
  Tier,
} from './config/types.js'
export { cacheEvict, type EvictOptions } from './decorators/cache-evict.js'
export { cachePut } from './decorators/cache-put.js'
export { cached } from './decorators/cached.js'
export type { CacheDecorator, CacheSource } from './decorators/decorate.js'
export type { BloomInfo } from './protections/bloom/guard.js'
export { CacheError, type CacheErrorCode } from './runtime/errors.js'
export { keyOf } from './values/key-of.js'
