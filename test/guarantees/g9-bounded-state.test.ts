import { afterEach, describe, expect, test, vi } from 'vitest'
import { eventually, testCache, uniqueName, useRedis } from '../support/caches.js'
import { startChild } from '../support/child.js'
import { entryKeys, range, rowsOf } from '../support/fleet.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()
afterEach(() => void vi.useRealTimers())

describe('in the process', () => {
  test.each(['memory', 'Redis'])(
    'the heap does not grow with the keys that have passed through: %s',
    async (layout) => {
      const url = layout === 'Redis' ? redis.server.url : ''
      const child = await startChild(new URL('../support/churn.ts', import.meta.url), url, uniqueName())
      // The first keys fill every bounded table.
      const before = await child.call('churn', 18_000)
      const after = await child.call('churn', 12_000)
      // Anything kept for each key would take 40 bytes at the least.
      expect((after - before) / 12_000).toBeLessThan(30)
    },
    112_000,
  )

  test('expired and invalidated entries go without being read, and then no timer is left', async () => {
    vi.useFakeTimers()
    const cache = testCache()
    await cache.getOrSetMany(range(3000), rowsOf, { ttl: '1s' })
    await cache.getOrSetMany(range(3000, 3000), rowsOf, { ttl: 'forever', tags: ['t'] })
    await cache.namespace('p').getOrSetMany(range(3000), rowsOf, { ttl: 'forever' })
    await Promise.all([cache.deleteByTag('t'), cache.namespace('p').clear()])
    expect(cache.stats().tiers.memory.entries).toBe(9000)
    await vi.advanceTimersByTimeAsync(3000)
    expect(cache.stats().tiers.memory).toMatchObject({ entries: 0, bytes: 0 })
    expect(vi.getTimerCount()).toBe(0)
  })
})

describe('in shared tiers', () => {
  test('short-lived tagged keys leave nothing behind in Redis', async () => {
    const { admin } = redis.server
    const name = uniqueName()
    const bloom = { capacity: 1000, keys: () => [] }
    const [cache] = await redis.fleet(1, { name, bloom, ttl: 50, nullTtl: 50, tags: (row: any) => ['all', `${row}`] })
    const footprint = async (from: number) => {
      await cache.setMany(rowsOf(range(5000, from)))
      await cache.getOrSetMany(range(5000, from + 5000), rowsOf)
      await eventually(async () => expect(await entryKeys(redis.server, name)).toEqual([]))
      const sizes = await Promise.all((await admin.keys(`${name}:*`)).map((key) => admin.memory('USAGE', key)))
      return sizes.reduce((sum: number, size) => sum + (size ?? 0), 0)
    }
    const first = await footprint(0)
    expect(first).toBeLessThan(10_000)
    expect((await footprint(10_000)) - first).toBeLessThan(200)
  })

  test('a process that has closed leaves no key of its own, and a filter that nobody uses expires', async () => {
    const { admin } = redis.server
    const name = uniqueName()
    for (const capacity of [100, 200, 300]) {
      const [cache] = await redis.fleet(1, { name, bloom: { capacity, keys: () => [1] } })
      await cache.delete(2)
      await cache.close()
    }
    const keys = await admin.keys(`${name}:*`)
    const lives = await Promise.all(keys.map((key) => admin.pttl(key)))
    const lasting = keys.filter((_, index) => lives[index] === -1).sort()
    expect(lasting).toEqual([`${name}:/#{0}feed`, `${name}:/#{0}ledger`])
    expect(keys.filter((key) => key.includes('witness'))).toEqual([])
  })

  test('tags leave a bounded number of markers in a custom tier', async () => {
    const tier = mapTier()
    const cache = testCache({ name: uniqueName(), tiers: [tier] })
    for (const round of range(400)) await cache.set('k', 1, { tags: range(250, round * 250).map(String) })
    expect(tier.data.size).toBeGreaterThan(1)
    expect(tier.data.size).toBeLessThanOrEqual(65_536 + 2)
  })
})
