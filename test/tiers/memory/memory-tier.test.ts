import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import type { MemoryTierOptions } from '../../../src/index.js'
import { MAX_INDEXED } from '../../../src/tiers/memory/memory-tier.js'
import { type TestCache, testCache } from '../../support/caches.js'
import { fakeTime, times } from '../../support/in-step.js'
import { keysUpTo } from '../../support/rig.js'

const create = (...tiers: Partial<MemoryTierOptions>[]) =>
  testCache({ jitter: 0, tiers: tiers.map((tier) => ({ type: 'memory', ...tier })) })
const held = (cache: TestCache) => cache.stats().tiers.memory

it('evicts the least recently used, as a list in order of use would', async () => {
  const step = fc.tuple(fc.constantFrom('set', 'get', 'delete'), fc.constantFrom('a', 'b'), fc.nat(3))
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 4 }),
    fc.array(step, { maxLength: 60, size: 'max' }),
    async (maxEntries, steps) => {
      const cache = create({ maxEntries })
      let model: string[] = []
      for (const [call, name, key] of steps) {
        const [id, namespace] = [name + key, cache.namespace(name)]
        const had = model.includes(id)
        model = model.filter((other) => other !== id)
        if (call === 'set' || (call === 'get' && had)) model = [...model, id].slice(-maxEntries)
        if (call === 'get') expect(await namespace.get(key)).toBe(had ? id : undefined)
        else await (call === 'set' ? namespace.set(key, id) : namespace.delete(key))
        expect(held(cache).entries).toBe(model.length)
      }
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 100 })
})

it('keeps the order of use exact through a long run of hits', async () => {
  const cache = create({ maxEntries: 300 })
  const evicted: string[] = []
  cache.on('evict', ({ key }) => evicted.push(key))
  const keys = keysUpTo(300)
  await cache.setMany(keys.map((key) => [key, 1]))
  await cache.getMany(keys.toReversed())
  await cache.namespace('other').setMany(keys.map((key) => [key, 1]))
  expect(evicted).toEqual(keys.toReversed())
})

it("evicts before one namespace's Map could overflow", async () => {
  const cache = create({ maxEntries: 100 })
  const { index } = (cache as any).scope.memory.front
  Object.defineProperty(index, 'size', { get: () => MAX_INDEXED - 2 + [...index].length })
  for (const key of 'abcc') await cache.set(key, key)
  expect(await cache.getMany(['a', 'b', 'c'])).toEqual([undefined, 'b', 'c'])
})

describe.each(['lru', 's3fifo'] as const)('under %s', (eviction) => {
  it('stays within maxBytes when hits alone make its values grow', async () => {
    const cache = create({ maxBytes: 100_000, eviction })
    const keys = keysUpTo(50)
    const value = times(100, (n) => ({ n }))
    await cache.setMany(keys.map((key) => [key, value]))
    expect(held(cache).entries).toBe(50)
    for (const key of keys) times(3, () => cache.peek(key))
    expect(held(cache).entries).toBeLessThan(50)
    expect(held(cache).bytes).toBeLessThanOrEqual(100_000)
  })

  it('stays within both caps, serves only the last value, and ends with no bytes', async () => {
    const step = fc.tuple(
      fc.constantFrom('set', 'set', 'get', 'delete'),
      fc.nat(12),
      fc.constantFrom(0, 100, 2000, 9000),
    )
    const property = fc.asyncProperty(
      fc.integer({ min: 1, max: 8 }),
      fc.array(step, { maxLength: 80, size: 'max' }),
      async (maxEntries, steps) => {
        const cache = create({ eviction, maxEntries, maxBytes: 5000 })
        const last = new Map<number, string | undefined>()
        for (const [index, [call, key, size]] of steps.entries()) {
          if (call !== 'get') last.set(key, call === 'set' ? `${index}`.padEnd(size) : undefined)
          if (call === 'get') expect([undefined, last.get(key)]).toContain(cache.peek(key))
          else await (call === 'set' ? cache.set(key, last.get(key)) : cache.delete(key))
          if (call === 'set') expect(cache.peek(key)).toBe(size > 5000 ? undefined : last.get(key))
          expect(held(cache).entries).toBeLessThanOrEqual(maxEntries)
          expect(held(cache).bytes).toBeLessThanOrEqual(5000)
        }
        for (const key of last.keys()) await cache.delete(key)
        expect(held(cache)).toMatchObject({ entries: 0, bytes: 0 })
      },
    )
    await fc.assert(property, { seed: 2, numRuns: 100 })
  })

  it('evicts nothing for a value that could never fit', async () => {
    const cache = create({ eviction, maxBytes: '10kB' })
    await cache.set('small', 1)
    await cache.set('huge', 'x'.repeat(20_000))
    expect([cache.peek('small'), cache.peek('huge'), held(cache).evictions]).toEqual([1, undefined, 0])
  })

  it('sweeps out what has expired or been cleared, though nobody reads it', async () => {
    const advance = fakeTime()
    const cache = create({ eviction })
    await Promise.all([
      ...times(5000, (key) => cache.set(key, key, { ttl: 100 })),
      cache.namespace('cleared').set('k', 1),
      cache.namespace('cleared').clear(),
      cache.set('stale', 1, { ttl: 100, staleIfError: '1h' }),
      cache.set('fresh', 1),
    ])
    await advance(5000)
    expect(held(cache)).toMatchObject({ entries: 2, evictions: 0 })
  })
})

it.each([
  ['copy', 'a Buffer', () => Buffer.alloc(10_000)],
  ['shared', 'a Buffer', () => Buffer.alloc(10_000)],
  ['shared', 'a Map', () => new Map([[1, 'x'.repeat(10_000)]])],
  ['copy', 'rows', () => times(100, (id) => ({ id, name: `${id}`.padEnd(50) }))],
] as const)('counts the bytes under %s of %s', async (values, _, make) => {
  const cache = testCache({ values, tiers: [{ type: 'memory', maxBytes: 100_000 }] })
  for (let key = 0; key < 30; key++) {
    await cache.set(key, make())
    // A value takes its full size once it has had a few hits.
    times(3, () => cache.peek(key))
  }
  expect(held(cache).entries).toBeGreaterThan(4)
  expect(held(cache).entries).toBeLessThan(11)
})

describe('s3fifo', () => {
  const read = async (cache: TestCache, keys: (number | string)[], value: unknown = 1) => {
    for (const key of keys) await cache.getOrSet(key, () => value)
  }

  it.each([
    ['a scan', 'row'],
    ['a flood of absent ids', null],
  ])('keeps its hot keys through %s, which LRU does not', async (_, value) => {
    const hot = times(100, (key) => key)
    const kept: number[] = []
    for (const eviction of ['s3fifo', 'lru'] as const) {
      const cache = create({ eviction, maxEntries: 200 })
      await read(cache, [...hot, ...hot, ...hot])
      await read(
        cache,
        times(3000, (key) => `once${key}`),
        value,
      )
      kept.push(hot.filter((key) => cache.peek(key)).length)
    }
    expect(kept).toEqual([100, 0])
  })

  it('beats LRU on a skewed workload, and follows it when it moves', async () => {
    const draws = fc.sample(fc.noBias(fc.nat(1e6)), { seed: 1, numRuns: 20_000 })
    // Zipf with an exponent of 1, over 10,000 keys; a new set of keys for the second half.
    const keys = draws.map((draw, index) => Math.floor(10_000 ** (draw / 1e6)) * (index < 10_000 ? 1 : -1))
    const [s3fifo, lru] = [create({ eviction: 's3fifo', maxEntries: 200 }), create({ maxEntries: 200 })]
    for (const cache of [s3fifo, lru]) await read(cache, keys)
    expect(s3fifo.stats().hitRatio).toBeGreaterThan(lru.stats().hitRatio + 0.05)
  })
})

describe('several memory tiers', () => {
  it('copy a hit in the second into the first, with its remaining life', async () => {
    const advance = fakeTime()
    const cache = create({ maxEntries: 1 }, {})
    await cache.set('a', 1, { ttl: 1000 })
    await cache.set('b', 2)
    await advance(600)
    expect(await cache.inspect('a')).toMatchObject({ tier: 'memory-2' })
    expect(await cache.get('a')).toBe(1)
    expect(await cache.inspect('a')).toMatchObject({ tier: 'memory', remaining: 400 })
    await advance(400)
    expect(await cache.get('a')).toBeUndefined()
  })

  it.each(['delete', 'expire', 'clear'] as const)('all obey %s', async (call) => {
    const cache = create({}, {})
    await cache.set('k', 1)
    await cache[call]('k')
    expect(await cache.get('k')).toBeUndefined()
  })

  it('each keep to their own maxTtl, which caps stale windows too', async () => {
    const advance = fakeTime()
    const cache = create({ name: 'near', maxTtl: '1s' }, { name: 'far', maxTtl: '10s' })
    await cache.set('k', 1, { ttl: '5s', staleWhileRevalidate: 'forever' })
    await advance(1000)
    expect(await cache.get('k')).toBe(1)
    expect(cache.stats().tiers).toMatchObject({ near: { hits: 0 }, far: { hits: 1 } })
    await advance(9000)
    expect(await cache.getOrSet('k', () => 2)).toBe(2)
  })
})

it('with no tier at all, stores nothing and still shares loads', async () => {
  const cache = create()
  expect(await Promise.all([1, 2].map((value) => cache.getOrSet('k', async () => value)))).toEqual([1, 1])
  expect([await cache.set('k', 3), await cache.get('k')]).toEqual([{ synced: true }, undefined])
})
