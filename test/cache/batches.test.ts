import fc from 'fast-check'
import { describe, expect, test, vi } from 'vitest'
import type { CacheConfig, Key } from '../../src/index.js'
import { eventually, memoryAndRedis, uniqueName, useRedis } from '../support/caches.js'
import { entryKeys, mostPerTurn, proxiedCache, range, rowsOf, startMember, traffic } from '../support/fleet.js'
import { gate, gatedLoader } from '../support/gate.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()
const rows = (keys: Key[]) => keys.map((key) => `row ${key}`)
const failing = () => Promise.reject(new Error('no database'))

describe.each(['memory', 'memory and Redis', 'Redis', 'custom'])('over %s', (layout) => {
  async function open(config: CacheConfig<any> = {}) {
    const [memory, shared] = memoryAndRedis(redis.server.url, { timeout: '5s' })
    const tiers = { memory: [memory], 'memory and Redis': [memory, shared], Redis: [shared], custom: [mapTier()] }[
      layout
    ]
    return (await redis.fleet(1, { tiers, ...config }))[0]
  }

  test('values come in key order, with duplicates and empty lists', async () => {
    const cache = await open()
    const loader = vi.fn(rowsOf)
    expect([await cache.getMany([]), await cache.getOrSetMany([], loader)]).toEqual([[], []])
    for (const result of [await cache.setMany([]), await cache.deleteMany([])]) expect(result).toEqual({ synced: true })
    await cache.setMany([1, 2, 3, '1'].map((key, index) => [key, index] as const))
    await cache.deleteMany([3, 3, 9])
    expect(await cache.getMany([3, 2, 1, '2'])).toEqual([undefined, 1, 3, 1])
    expect(await cache.getOrSetMany([4, 2, '4', 3, 4], loader)).toEqual(['row 4', 1, 'row 4', 'row 3', 'row 4'])
    expect(loader.mock.calls.map(([keys]) => new Set(keys))).toEqual([new Set([4, 3])])
  })

  test.each(['fleet', 'process', false] as const)(
    'a repeated key loads once, singleflight %s',
    async (singleflight) => {
      const cache = await open({ singleflight })
      const keys = [...range(1500), ...range(1500)]
      const loader = vi.fn((keys: Key[]) => new Map(keys.map((key) => [key, { key }])))
      const values = await cache.getOrSetMany(keys, loader)
      expect(values).toEqual(keys.map((key) => ({ key })))
      expect(values[0]).not.toBe(values[1500])
      expect(loader.mock.calls.map(([keys]) => keys.length)).toEqual([1500])
    },
  )

  test('a key left out is cached as absent, and the Map may spell ids its own way', async () => {
    const cache = await open({ nullTtl: '10s' })
    const found = new Map<any, unknown>().set('1', 'a').set(2, 'b').set(3n, 'c').set(5, undefined).set(99, 'extra')
    const expected = ['a', 'b', 'c', null, undefined, null]
    expect(await cache.getOrSetMany([1, '2', 3, 4, 5, '02'], () => found)).toEqual(expected)
    expect(await cache.getOrSetMany([1, '2', 3, 4, 5, '02'], failing)).toEqual(expected)
    expect((await cache.inspect(4))?.remaining).toBeLessThanOrEqual(10_000)
    expect(await cache.has(99)).toBe(false)
  })

  test('TTL, jitter, tags and the filter apply to each key', async () => {
    const cache = await open({ bloom: { capacity: 1000, keys: () => range(50) } })
    const options = {
      ttl: (row: any) => (row === 'row 0' ? '1m' : '1h'),
      jitter: 0.5,
      tags: (row: any) => [row],
    } as const
    const loader = vi.fn(rowsOf)
    expect(await cache.getOrSetMany(range(51), loader, options)).toEqual([...rows(range(50)), null])
    expect(loader.mock.calls[0][0]).toHaveLength(50)
    const [short, ...long] = await Promise.all(range(50).map(async (key) => (await cache.inspect(key))!.remaining))
    expect(short).toBeLessThanOrEqual(60_000)
    expect(Math.min(...long)).toBeGreaterThan(1_700_000)
    expect(Math.max(...long) - Math.min(...long)).toBeGreaterThan(600_000)
    await cache.deleteByTag('row 1')
    expect(await cache.getMany([0, 1, 2])).toEqual(['row 0', undefined, 'row 2'])
  })

  test('stale keys answer at once, and are refreshed in one call', async () => {
    const cache = await open({ staleWhileRevalidate: '1h' })
    await cache.getOrSetMany([1, 2, 3], rowsOf)
    await Promise.all([cache.expire(1), cache.expire(2)])
    const refreshed = gate<Map<Key, string>>()
    const loader = vi.fn((_keys: Key[], _context: any) => refreshed.passed)
    for (const _ of range(3)) expect(await cache.getOrSetMany([1, 2, 3], loader)).toEqual(rows([1, 2, 3]))
    await eventually(() => expect(loader).toHaveBeenCalled())
    refreshed.open(new Map([1, 2].map((key) => [key, 'new'])))
    await eventually(async () => expect(await cache.getMany([1, 2])).toEqual(['new', 'new']))
    expect(loader.mock.calls.map(([keys, { stale }]) => [keys, stale])).toEqual([[[1, 2], rowsOf([1, 2])]])
  })

  test('a failure rejects with the loader’s error and is not cached, unless old values cover it', async () => {
    const cache = await open({ staleIfError: '1h' })
    await cache.getOrSetMany([1, 2], rowsOf)
    await Promise.all([cache.expire(1), cache.expire(2)])
    const hung = gatedLoader<never>()
    expect(await cache.getOrSetMany([2], hung.load, { softTimeout: 10 })).toEqual(['row 2'])
    expect(await cache.getOrSetMany([1], failing)).toEqual(['row 1'])
    await expect(cache.getOrSetMany([1, 3], failing)).rejects.toThrow('no database')
    await expect(cache.getOrSetMany([3], () => [] as never)).rejects.toThrow(/must return a Map/)
    expect(await cache.getOrSetMany([3], rowsOf)).toEqual(['row 3'])
  })

  test('a hung loader times out and is aborted, and the next call loads', async () => {
    const cache = await open()
    const hung = vi.fn((_keys: Key[], _context: any) => new Promise<never>(() => {}))
    await expect(cache.getOrSetMany([1, 2], hung, { loadTimeout: 200 })).rejects.toMatchObject({ code: 'LOAD_TIMEOUT' })
    expect(hung.mock.calls[0][1].signal.aborted).toBe(true)
    await eventually(async () => expect(await cache.getOrSetMany([1, 2], rowsOf)).toEqual(rows([1, 2])))
  })

  test('a key invalidated during the load is not stored, and the others are', async () => {
    const cache = await open()
    const slow = gatedLoader<Map<Key, string>>()
    const loading = cache.getOrSetMany([1, 2, 3, 4], slow.load, { tags: (row: any) => [row] })
    await slow.began
    await Promise.all([cache.deleteMany([1]), cache.setMany([[2, 'set']]), cache.deleteByTag('row 3')])
    slow.finish(rowsOf([1, 2, 3, 4]))
    expect(await loading).toEqual(rows([1, 2, 3, 4]))
    expect(await cache.getMany([1, 2, 3, 4])).toEqual([undefined, 'set', undefined, 'row 4'])
  })

  test('a batch takes one of maxConcurrentLoads', async () => {
    const cache = await open({ maxConcurrentLoads: 2 })
    const [running, seen] = [new Set(), [] as number[]]
    const loader = async (keys: Key[]) => {
      seen.push(running.add(keys).size)
      await new Promise((resolve) => setTimeout(resolve, 20))
      running.delete(keys)
      return rowsOf(keys)
    }
    await Promise.all(range(6).map((batch) => cache.getOrSetMany(range(5, batch * 5), loader)))
    expect([seen.length, Math.max(...seen)]).toEqual([6, 2])
  })

  test('one bad item does not keep the others from being changed', async () => {
    const cache = await open()
    await cache.getOrSetMany([1, 2, 3], rowsOf)
    await expect(cache.setMany(new Map<Key, unknown>().set(1, rowsOf).set(2, 'new'))).rejects.toThrow(/Cannot set "1"/)
    await expect(cache.deleteMany([null as never, 3])).rejects.toThrow(/A key is a string/)
    expect(await cache.getMany([1, 2, 3])).toEqual([undefined, 'new', undefined])
    await expect(cache.getMany('12' as never)).rejects.toThrow(/Expected an array/)
    await expect(cache.getOrSetMany([Number.NaN], rowsOf)).rejects.toThrow(/not NaN/)
  })

  test('a disabled cache loads each distinct key on every call', async () => {
    const cache = await open({ enabled: false })
    const loader = vi.fn(rowsOf)
    for (const _ of range(2)) expect(await cache.getOrSetMany([1, 2, 1], loader)).toEqual(rows([1, 2, 1]))
    expect(loader.mock.calls.map(([keys]) => keys.length)).toEqual([2, 2])
  })
})

describe('in a fleet', () => {
  test('overlapping batches and single calls load each key once', async () => {
    const caches = await redis.fleet(3, { maxConcurrentLoads: 1 })
    const call = fc.record({ who: fc.nat(2), keys: fc.array(fc.nat(15)), single: fc.boolean(), after: fc.nat(3) })
    const property = fc.asyncProperty(fc.array(call, { minLength: 3, maxLength: 10 }), async (calls) => {
      const name = uniqueName()
      const loaded: Key[] = []
      const loader = async (keys: Key[]) => {
        loaded.push(...keys)
        await new Promise((resolve) => setTimeout(resolve, keys.length % 3))
        return rowsOf(keys)
      }
      const run = async ({ who, keys, single, after }: (typeof calls)[number]) => {
        for (const _ of range(after)) await new Promise(setImmediate)
        const cache = caches[who].namespace(name)
        if (!single) return cache.getOrSetMany(keys, loader)
        return Promise.all(keys.map((key) => cache.getOrSet(key, async () => (await loader([key])).get(key))))
      }
      expect(await Promise.all(calls.map(run))).toEqual(calls.map(({ keys }) => rows(keys)))
      expect(loaded.map(String).sort()).toEqual([...new Set(calls.flatMap(({ keys }) => keys))].map(String).sort())
    })
    await fc.assert(property, { seed: 3, numRuns: 60 })
  })

  test('so do real processes, whose batches run in opposite orders', async () => {
    const name = uniqueName()
    const members = await Promise.all(range(4).map(() => startMember(redis.server, name)))
    const asks = members.map(async (member, index) => {
      const keys = index % 2 ? range(3000) : range(3000).reverse()
      const [batches, singles] = [[keys.slice(0, 2200), keys.slice(800)], keys.filter((key) => key % 50 === index)]
      const { values, loaded } = await member.call('load', batches, singles)
      expect(values).toEqual([...batches, singles].map(rows))
      return loaded as number[]
    })
    expect((await Promise.all(asks)).flat().sort((a, b) => a - b)).toEqual(range(3000))
  }, 60_000)

  test('a batch loads its own keys first, then those whose load elsewhere failed', async () => {
    const [a, b] = await redis.fleet(2)
    const slow = gatedLoader<never>()
    const doomed = expect(a.getOrSetMany([1, 2, 3], slow.load)).rejects.toThrow('no')
    await slow.began
    const loader = vi.fn(rowsOf)
    const waiting = b.getOrSetMany([1, 2, 3, 4], loader)
    await eventually(async () => expect(await a.get(4)).toBe('row 4'))
    slow.fail(new Error('no'))
    await doomed
    expect(await waiting).toEqual(rows([1, 2, 3, 4]))
    expect(loader.mock.calls.map(([keys]) => keys.join())).toEqual(['4', '1,2,3'])
  })

  test('stale keys in memory answer without waiting for Redis', async () => {
    const { cache, proxy } = await proxiedCache(redis.server, { name: uniqueName(), staleWhileRevalidate: '1h' })
    await cache.set(1, 'old')
    await cache.expire(1)
    proxy.set('hold')
    expect(await Promise.race([cache.getOrSetMany([1], rowsOf), new Promise(setImmediate)])).toEqual(['old'])
    proxy.heal()
    await eventually(() => expect(cache.peek(1)).toBe('row 1'))
  })

  test('an outage makes changes unsynced, and leaves reads to the loader', async () => {
    const { cache, proxy } = await proxiedCache(redis.server, { name: uniqueName() })
    proxy.cut()
    await eventually(() => expect(cache.stats().tiers.redis.state).toBe('down'))
    for (const change of [cache.setMany([[1, 1]]), cache.deleteMany([2])])
      expect(await change).toEqual({ synced: false })
    const loader = vi.fn(rowsOf)
    expect(await cache.getOrSetMany(range(2500, 2), loader)).toEqual(rows(range(2500, 2)))
    expect(loader).toHaveBeenCalledTimes(1)
  })

  test('100,000 keys go in chunks, and are no outage under the default timeout', async () => {
    const name = uniqueName()
    const [cache] = await redis.fleet(1, { name, tiers: memoryAndRedis(redis.server.url) })
    const keys = range(100_000)
    const progress = () => {
      const { sets, deletes, tiers } = cache.stats()
      return sets + deletes + tiers.memory.misses + tiers.memory.hits + tiers.memory.evictions
    }
    async function chunked(work: () => Promise<unknown>) {
      const { calls } = await traffic(redis.server, async () => {
        expect(await mostPerTurn(progress, work)).toBeLessThan(10_000)
      })
      const commands = (calls.evalsha ?? 0) + (calls.mget ?? 0)
      expect(commands).toBeGreaterThan(200)
      expect(commands).toBeLessThan(10_000)
    }
    const loader = vi.fn(async (keys: Key[]) => {
      // Renewing this many leases every few seconds would leave no time for anything else.
      expect(await redis.server.admin.pttl(`${name}:/:99999`)).toBeGreaterThan(10_000)
      return rowsOf(keys)
    })
    await chunked(async () => expect(await cache.getOrSetMany(keys, loader)).toEqual(rows(keys)))
    expect(loader).toHaveBeenCalledTimes(1)
    expect(await entryKeys(redis.server, name)).toHaveLength(keys.length)
    await chunked(async () =>
      expect(await cache.setMany(keys.map((key) => [key, key] as const))).toEqual({ synced: true }),
    )
    await chunked(async () => expect(await cache.getMany(keys)).toEqual(keys))
    await chunked(async () => expect(await cache.deleteMany(keys)).toEqual({ synced: true }))
    expect(await entryKeys(redis.server, name)).toEqual([])
    expect(cache.errors).toEqual([])
  }, 120_000)
})
