import { afterAll, beforeAll, onTestFinished, vi } from 'vitest'
import { type CacheConfig, type CacheError, createCache, type RedisTierOptions } from '../../src/index.js'
import { RedisServer } from './redis-server.js'

let names = 0

export function uniqueName() {
  return `test${process.pid}x${++names}`
}

/** A cache that is closed after the test, and collects its error events. */
export function testCache(config: CacheConfig<any> = {}) {
  const cache = createCache<any>(config)
  const errors: CacheError[] = []
  cache.on('error', (error) => errors.push(error))
  onTestFinished(() => cache.close())
  return Object.assign(cache, { errors })
}

export type TestCache = ReturnType<typeof testCache>

export function memoryAndRedis(url: string, redis: Partial<RedisTierOptions> = {}) {
  return [{ type: 'memory' }, { type: 'redis', url, ...redis }] as const
}

/** One server for the whole file. Each test keeps apart by its cache's name. */
export function useRedis(...args: string[]) {
  const redis = {
    server: undefined as unknown as RedisServer,
    /** Connected caches of one name, as separate processes would have. A loaded machine is no outage to them. */
    async fleet(size: number, config: CacheConfig<any> = {}) {
      const shared = { name: uniqueName(), tiers: memoryAndRedis(redis.server.url, { timeout: '5s' }), ...config }
      const caches = Array.from({ length: size }, () => testCache(shared))
      await Promise.all(caches.map((cache) => cache.ready()))
      return caches
    },
  }
  beforeAll(async () => {
    redis.server = await RedisServer.start(...args)
  })
  afterAll(() => redis.server.stop())
  return redis
}

/** Retries an assertion until it holds. */
export function eventually<T>(assertion: () => T | Promise<T>, timeout = 10_000) {
  return vi.waitFor(assertion, { timeout, interval: 10 })
}
