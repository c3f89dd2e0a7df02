import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, it, vi } from 'vitest'
import { cached } from '../../src/index.js'
import { testCache, uniqueName, useRedis } from '../support/caches.js'
import { fakeTime } from '../support/in-step.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()

function block(time: number) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time)
}

describe.each([
  ['memory', () => [{ type: 'memory' as const }]],
  ['a custom tier that ignores TTLs', () => [mapTier()]],
])('in %s', (_, tiers) => {
  const create = () => testCache({ name: 'app', tiers: tiers(), jitter: 0 })

  it.each([0, undefined])('ends on the millisecond under fake timers that start at %s', async (start) => {
    const advance = fakeTime(start)
    const cache = create()
    await cache.set('k', 'v', { ttl: '1s' })
    await advance(999)
    expect([await cache.get('k'), await cache.has('k'), await cache.getOrSet('k', () => 'new')]).toEqual([
      'v',
      true,
      'v',
    ])
    await advance(1)
    expect([cache.peek('k'), await cache.get('k'), await cache.has('k')]).toEqual([undefined, undefined, false])
    expect(await cache.getOrSet('k', () => 'new')).toBe('new')
  })

  it('is not fooled by a blocked event loop', async () => {
    const cache = create()
    await cache.set('k', 'v', { ttl: 20 })
    await cache.get('k')
    block(25)
    expect([cache.peek('k'), await cache.get('k')]).toEqual([undefined, undefined])
  })

  it("keeps a 'forever' entry, and one that outlasts Node's longest timer", async () => {
    fakeTime()
    const cache = create()
    await cache.set('always', 1, { ttl: 'forever' })
    await cache.set('long', 2, { ttl: '100 days' })
    vi.setSystemTime(Date.now() + 99 * 86_400_000)
    expect(await cache.get('long')).toBe(2)
    vi.setSystemTime(Date.now() + 86_400_000)
    expect([await cache.get('always'), await cache.get('long')]).toEqual([1, undefined])
  })
})

it('does not lengthen a life when the wall clock is set back', async () => {
  const advance = fakeTime()
  const cache = testCache({ ttl: '1s', jitter: 0 })
  await cache.set('k', 'v')
  vi.setSystemTime(Date.now() - 3_600_000)
  expect(cache.peek('k')).toBe('v')
  await advance(1000)
  expect(cache.peek('k')).toBeUndefined()
})

it('gives a copy from a custom tier only the remaining life', async () => {
  const advance = fakeTime()
  const tiers = [{ type: 'memory' as const }, mapTier()]
  const [a, b] = ['1s', '1h'].map((ttl) => testCache({ name: 'app', tiers, ttl, jitter: 0 }))
  await a.set('k', 'v')
  await advance(800)
  expect([await b.get('k'), b.peek('k')]).toEqual(['v', 'v'])
  await advance(200)
  expect([b.peek('k'), await b.get('k')]).toEqual([undefined, undefined])
})

describe('with Redis', () => {
  it('gives a copy in memory only the remaining life, whatever the default of the reader', async () => {
    const [a, b] = await redis.fleet(2, { ttl: '1h', jitter: 0 })
    await a.getOrSet('k', () => 'v', { ttl: '2s' })
    const over = sleep(2005)
    await sleep(500)
    expect([await b.get('k'), b.peek('k')]).toEqual(['v', 'v'])
    await over
    expect([b.peek('k'), await b.get('k'), await a.get('k')]).toEqual([undefined, undefined, undefined])
  })

  it('gives one TTL the same life in every tier, by config, by call and by decorator', async () => {
    const name = uniqueName()
    const [configured] = await redis.fleet(1, { name, ttl: '90s', jitter: 0 })
    const [plain, reader] = await redis.fleet(2, { name, jitter: 0 })
    class Rows {
      @cached(plain, { key: () => 'decorator', ttl: '1.5 min' })
      async find() {
        return 1
      }
    }
    await configured.getOrSet('config', () => 1)
    await plain.getOrSet('call', () => 1, { ttl: 90_000 })
    await new Rows().find()
    for (const key of ['config', 'call', 'decorator']) {
      const copies = [await (key === 'config' ? configured : plain).inspect(key), await reader.inspect(key)]
      expect(copies.map((copy) => [copy?.tier, copy!.age + copy!.remaining])).toEqual([
        ['memory', 90_000],
        ['redis', 90_000],
      ])
      const left = await redis.server.admin.pttl(`${name}:/:${key}`)
      expect(left).toBeGreaterThan(75_000)
      expect(left).toBeLessThanOrEqual(90_000)
    }
  })

  it('does not serve as fresh what Redis still holds for its stale window', async () => {
    const name = uniqueName()
    const [a, b] = await redis.fleet(2, { name, staleIfError: '1h' })
    await a.set('k', 'v', { ttl: 30 })
    await sleep(35)
    expect(await redis.server.admin.exists(`${name}:/:k`)).toBe(1)
    expect([await b.get('k'), await b.has('k'), await b.getOrSet('k', () => 'new')]).toEqual([undefined, false, 'new'])
  })

  it('does not serve a reply that expired while the event loop was blocked', async () => {
    const [a, b] = await redis.fleet(2)
    await a.set('k', 'v', { ttl: 200 })
    const reading = b.get('k')
    await new Promise((resolve) => process.nextTick(resolve))
    block(210)
    expect(await reading).toBeUndefined()
  })

  it.each([
    { ttl: 0 },
    { ttl: '0s' },
    { ttl: () => 0 },
    { ttl: 0, staleWhileRevalidate: '1h', jitter: { add: [5, 9] as const } },
  ])('stores nothing under %o, and drops the old value', async (options) => {
    const name = uniqueName()
    const [cache] = await redis.fleet(1, { name })
    await cache.set('set', 'old')
    await cache.set('set', 'new', options)
    expect(await cache.getOrSet('loaded', () => 1, options)).toBe(1)
    expect(await cache.getOrSet('loaded', () => 2, options)).toBe(2)
    expect(await redis.server.admin.keys(`${name}:/:*`)).toEqual([])
    expect(cache.stats().tiers.memory.entries).toBe(0)
  })

  it("goes to Redis, not to the loader, after memory's maxTtl", async () => {
    const [cache] = await redis.fleet(1, {
      tiers: [
        { type: 'memory', maxTtl: 50 },
        { type: 'redis', url: redis.server.url, timeout: '5s' },
      ],
    })
    await cache.set('k', 'v', { ttl: '60s' })
    await sleep(55)
    expect(await cache.getOrSet('k', () => 'loaded')).toBe('v')
    expect(cache.stats().tiers).toMatchObject({ memory: { hits: 0 }, redis: { hits: 1 } })
  })

  it.each([
    [{ ttl: '1h', staleIfError: '1m' }, undefined, 3_660_000],
    [{ ttl: '1h', staleIfError: '1m', staleWhileRevalidate: '2m' }, undefined, 3_720_000],
    [{ ttl: '1h', staleWhileRevalidate: 'forever' }, undefined, -1],
    [{ ttl: 'forever' }, undefined, -1],
    [{ ttl: 'forever' }, '1m', 60_000],
  ])('keeps %o under maxTtl %s in Redis for %i ms', async (options, maxTtl, life) => {
    const name = uniqueName()
    const tiers = [{ type: 'redis' as const, url: redis.server.url, timeout: '5s', maxTtl }]
    const [cache] = await redis.fleet(1, { name, tiers, jitter: 0, ...options })
    await cache.set('set', 1)
    await cache.getOrSet('loaded', () => 1)
    for (const key of ['set', 'loaded']) {
      const left = await redis.server.admin.pttl(`${name}:/:${key}`)
      expect(left).toBeLessThanOrEqual(life)
      expect(left).toBeGreaterThanOrEqual(Math.max(-1, life - 15_000))
    }
  })

  it('expires memory under fake timers, and keeps talking to Redis', async () => {
    const [cache] = await redis.fleet(1, { ttl: '1s', jitter: 0 })
    const advance = fakeTime()
    await cache.set('k', 'v')
    await advance(1000)
    expect(cache.peek('k')).toBeUndefined()
    expect([await cache.set('k', 'new'), await cache.getOrSet('other', () => 1)]).toEqual([{ synced: true }, 1])
    expect([await cache.get('k'), cache.errors]).toEqual(['new', []])
  })
})
