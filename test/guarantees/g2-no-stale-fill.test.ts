import { describe, expect, it, onTestFinished } from 'vitest'
import type { Cache, CacheConfig } from '../../src/index.js'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import { fakeTime, heard, watch } from '../support/in-step.js'
import { mapTier } from '../support/map-tier.js'
import { TcpProxy } from '../support/proxy.js'

const redis = useRedis()
const rows = (cache: Cache<any>) => cache.namespace('rows')

const INVALIDATIONS: Record<string, (cache: Cache<any>) => Promise<unknown>> = {
  set: (cache) => rows(cache).set('k', 'v2'),
  delete: (cache) => rows(cache).delete('k'),
  expire: (cache) => rows(cache).expire('k'),
  deleteByTag: (cache) => cache.deleteByTag('t'),
  clear: (cache) => rows(cache).clear(),
  "the parent's clear": (cache) => cache.clear(),
}
const KINDS = Object.keys(INVALIDATIONS)

/** Each gives the cache that loads, the one that invalidates, and any bystanders. */
const SETUPS: Record<string, (config: CacheConfig) => Promise<Cache<any>[]>> = {
  memory: async (config) => twice(testCache(config)),
  'a custom tier': async (config) =>
    twice(testCache({ ...config, name: 'app', tiers: [{ type: 'memory' }, mapTier()] })),
  'Redis, one process': async (config) => {
    const [a, b] = await redis.fleet(2, config)
    return [a, a, b]
  },
  'Redis, two processes': (config) => redis.fleet(3, config),
}
const twice = (cache: Cache<any>) => [cache, cache]

async function expectNowhere(caches: Cache<any>[], value: string) {
  for (const cache of caches) expect((await rows(cache).inspect('k'))?.value).not.toBe(value)
}

async function begin(cache: Cache<any>, options = {}) {
  const loader = gatedLoader()
  const answer = rows(cache).getOrSet('k', loader.load, options)
  await loader.began
  return (value: string) => {
    loader.finish(value)
    return answer
  }
}

describe.each(Object.keys(SETUPS))('on %s', (setup) => {
  describe.each(['fleet', 'process', false] as const)('with singleflight %s', (singleflight) => {
    async function start(kind: string, config: CacheConfig = {}) {
      const all = await SETUPS[setup]({ singleflight, tags: ['t'], ...config })
      const [a, b] = all
      const invalidate = async () => {
        await INVALIDATIONS[kind](b)
        if (a !== b) await heard(b, a)
      }
      return { a, all, invalidate }
    }

    it.each(KINDS)('a load that began before %s is stored nowhere', async (kind) => {
      const { a, all, invalidate } = await start(kind)
      const finish = await begin(a)
      await invalidate()
      expect(await finish('v1')).toBe('v1')
      await expectNowhere(all, 'v1')
      for (const cache of all) expect(await rows(cache).getOrSet('k', () => 'v2')).toBe('v2')
    })

    it.each(KINDS.slice(1))('a call after %s makes a second load, and only that is stored', async (kind) => {
      const { a, all, invalidate } = await start(kind)
      const finishFirst = await begin(a)
      await invalidate()
      const finishSecond = await begin(a)
      expect(await finishFirst('v1')).toBe('v1')
      await expectNowhere(all, 'v1')
      expect(await finishSecond('v2')).toBe('v2')
      for (const cache of all) expect(await rows(cache).get('k')).toBe('v2')
    })

    it.each(KINDS)('a background refresh that began before %s is stored nowhere', async (kind) => {
      const { a, all, invalidate } = await start(kind, { staleWhileRevalidate: '1h' })
      await rows(a).set('k', 'v0')
      await rows(a).expire('k')
      const finish = await begin(a)
      await invalidate()
      expect(await finish('v1')).toBe('v0')
      await eventually(() => expect(rows(a).stats().loadTime).toBeGreaterThan(0))
      // A write of another key queues behind whatever the refresh has sent.
      await a.set('fence', 1)
      await expectNowhere(all, 'v1')
    })

    it('a tag that only the result reveals stops the fill, and the calls that came after', async () => {
      const { a, all, invalidate } = await start('deleteByTag')
      const options = { tags: (value) => (value === 'v1' ? ['t'] : []) }
      const finish = await begin(a, options)
      await invalidate()
      const later = rows(a).getOrSet('k', () => 'v2', options)
      expect([await finish('v1'), await later]).toEqual(['v1', 'v2'])
      await expectNowhere(all, 'v1')
    })

    it('invalidations of other things leave the load alone', async () => {
      const { a, all } = await start('delete')
      const b = all[1]
      const finish = await begin(a)
      await Promise.all([b.delete('k'), rows(b).delete('other'), b.deleteByTag('other'), b.namespace('row').clear()])
      await finish('v1')
      for (const cache of all) expect(await rows(cache).get('k')).toBe('v1')
    })
  })
})

describe.each(['fleet', 'process', false] as const)(
  'before the message arrives, with singleflight %s',
  (singleflight) => {
    it.each(KINDS)('Redis itself refuses a load that began before %s', async (kind) => {
      const proxy = await TcpProxy.start(redis.server.port)
      onTestFinished(() => proxy.stop())
      const config = { name: uniqueName(), singleflight, tags: ['t'], maxLag: '1min' }
      const [a] = await redis.fleet(1, { ...config, tiers: memoryAndRedis(proxy.url, { timeout: '10s' }) })
      const [b] = await redis.fleet(1, config)
      const finish = await begin(a)
      proxy.subscribers[0].set('hold', 'down')
      await INVALIDATIONS[kind](b)
      const answer = finish('v1')
      await a.set('fence', 1)
      await expectNowhere([b], 'v1')
      proxy.heal()
      expect(await answer).toBe('v1')
      await heard(b, a)
      await expectNowhere([a, b], 'v1')
    })
  },
)

describe('at the edges', () => {
  it.each(KINDS)('holds when %s comes at each microtask after the loader has returned', async (kind) => {
    const [a, b] = await redis.fleet(2, { tags: ['t'] })
    for (let steps = 0; steps < 12; steps++) {
      await rows(a).delete('k')
      const answer = (await begin(a))('v1')
      for (let step = 0; step < steps; step++) await Promise.resolve()
      await Promise.all([INVALIDATIONS[kind](a), answer])
      await heard(a, b)
      for (const cache of [a, b]) expect(await rows(cache).get('k')).toBe(kind === 'set' ? 'v2' : undefined)
    }
  })

  it('holds for a loader that invalidates its own key', async () => {
    const [cache] = await redis.fleet(1)
    expect(await cache.getOrSet('k', () => cache.delete('k').then(() => 'v1'))).toBe('v1')
    expect(await cache.has('k')).toBe(false)
  })

  it('holds for a load that outlived its loadTimeout', async () => {
    const advance = fakeTime()
    const cache = testCache({ loadTimeout: 100 })
    const slow = gatedLoader()
    watch(cache.getOrSet('k', slow.load))
    await advance(100)
    await cache.set('k', 'v2')
    slow.finish('v1')
    await advance()
    expect(await cache.get('k')).toBe('v2')
  })

  it('does not fall back on a value that was deleted during the failing load', async () => {
    const [cache] = await redis.fleet(1, { staleIfError: '1h' })
    await cache.set('k', 'v1')
    await cache.expire('k')
    const slow = gatedLoader()
    const answer = cache.getOrSet('k', slow.load)
    await slow.began
    await cache.delete('k')
    slow.fail(new Error('origin down'))
    await expect(answer).rejects.toThrow('origin down')
  })
})
