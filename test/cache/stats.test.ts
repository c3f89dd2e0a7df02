import { expect, it } from 'vitest'
import { testCache, useRedis } from '../support/caches.js'
import { times } from '../support/in-step.js'

const redis = useRedis()

it('starts at zero', () => {
  expect(testCache().stats()).toMatchObject({
    hits: 0,
    misses: 0,
    hitRatio: 0,
    tiers: { memory: { state: 'up', entries: 0, bytes: 0 } },
  })
})

it('counts each read once, and each tier that was asked', async () => {
  const [a, b] = await redis.fleet(2)
  await a.getOrSet('shared', () => 1)
  await b.get('shared')
  await b.has('shared')
  await Promise.all(times(3, () => b.getOrSet('cold', async () => 1)))
  await b.getOrSet('bad', () => JSON.parse('{')).catch(() => {})
  await Promise.all([b.set('k', 1), b.delete('j'), b.expire('i')])
  expect(b.stats()).toMatchObject({
    hits: 2,
    misses: 4,
    staleHits: 0,
    hitRatio: 2 / 6,
    loads: 2,
    loadErrors: 1,
    sets: 1,
    deletes: 2,
    tiers: {
      memory: { hits: 1, misses: 5, entries: 3 },
      redis: { hits: 1, misses: 2, errors: 0, state: 'up', held: 0 },
    },
  })
  expect(b.stats().loadTime).toBeGreaterThan(0)
})

it('counts a read that falls back on an old value once', async () => {
  const cache = testCache({ staleIfError: '1h' })
  await cache.set('k', 1)
  await cache.expire('k')
  await cache.getOrSet('k', () => JSON.parse('{'))
  expect(cache.stats()).toMatchObject({ hits: 0, misses: 1, staleHits: 1, loadErrors: 1 })
})

it('sums nested namespaces, lists each, and charges an eviction to its victim', async () => {
  const cache = testCache({ tiers: [{ type: 'memory', maxEntries: 2 }] })
  const outer = cache.namespace('__proto__')
  for (const each of [outer.namespace('b'), outer, cache]) await each.getOrSet('k', () => 1)
  const before = cache.stats()
  await outer.get('k')
  expect([before.hits, cache.stats().loads, outer.stats().loads]).toEqual([0, 3, 2])
  expect(
    Object.entries(cache.stats().namespaces).map(([name, { hits, tiers }]) => [name, hits, tiers.memory.evictions]),
  ).toEqual([
    ['', 0, 0],
    ['__proto__', 1, 0],
    ['__proto__/b', 0, 1],
  ])
})
