import { describe, expect, it, vi } from 'vitest'
import { createCache } from '../../src/index.js'
import { testCache, useRedis } from '../support/caches.js'
import { fakeTime, never, times, watch } from '../support/in-step.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()
const memory = { type: 'memory' } as const
const remote = (db = 0) => ({ type: 'redis', url: `${redis.server.url}/${db}`, timeout: '5s' }) as const
const SYNCED = { synced: true }

const LAYOUTS = {
  memory: () => [memory],
  'Redis alone': () => [remote()],
  'memory and Redis': () => [memory, remote()],
  'a custom tier': () => [mapTier()],
  'memory, Redis and a custom tier': () => [memory, remote(), mapTier()],
  'a custom tier before Redis': () => [mapTier(), remote()],
  'two Redis databases': () => [remote(1), remote(2)],
}

describe.each(Object.keys(LAYOUTS))('on %s', (layout) => {
  const create = async (config = {}) => (await redis.fleet(1, { tiers: LAYOUTS[layout](), ...config }))[0]

  it('sets, reads, replaces and deletes', async () => {
    const cache = await create()
    const read = async () => [await cache.get('k'), await cache.has('k'), (await cache.inspect('k'))?.value]
    expect(await read()).toEqual([undefined, false, undefined])
    for (const value of ['first', 'second']) {
      expect(await cache.set('k', value)).toEqual(SYNCED)
      expect(await read()).toEqual([value, true, value])
      expect(cache.peek('k')).toBe(layout.startsWith('memory') ? value : undefined)
    }
    expect([await cache.delete('k'), await cache.delete('k'), await cache.expire('k')]).toEqual([
      SYNCED,
      SYNCED,
      SYNCED,
    ])
    expect([await read(), cache.errors]).toEqual([[undefined, false, undefined], []])
  })

  it('loads once, and tells the loader the key as it was given', async () => {
    const cache = await create()
    const load = vi.fn(({ key, stale, signal }) => [key, stale, signal.aborted])
    expect(await Promise.all([7, '7'].map((key) => cache.getOrSet(key, load)))).toEqual(
      times(2, () => [7, undefined, false]),
    )
    await cache.getOrSet(7, load)
    expect(load).toHaveBeenCalledOnce()
  })

  it('keeps an expired value as a fallback, and a deleted one not', async () => {
    const cache = await create({ staleIfError: '1h' })
    const fail = vi.fn((_context) => Promise.reject(new Error('origin down')))
    await cache.set('k', 'old', { tags: ['t'] })
    await cache.expire('k')
    expect([await cache.get('k'), await cache.has('k')]).toEqual([undefined, false])
    expect(await cache.inspect('k')).toMatchObject({ value: 'old', stale: true, remaining: 0, tags: ['t'] })
    expect(await cache.getOrSet('k', fail)).toBe('old')
    expect(fail.mock.calls[0][0].stale).toBe('old')
    await cache.delete('k')
    await expect(cache.getOrSet('k', fail)).rejects.toThrow('origin down')
  })

  it('drops the old value when a reload may not be stored', async () => {
    const cache = await create({ staleIfError: '1h', nullTtl: 0 })
    await cache.set('k', 'old')
    await cache.expire('k')
    expect([await cache.getOrSet('k', () => null), await cache.inspect('k')]).toEqual([null, undefined])
  })
})

it('works before it has connected', async () => {
  const cache = testCache({ name: 'early', tiers: [memory, remote()] })
  expect(await Promise.all([cache.set('a', 1), cache.getOrSet('b', () => 2), cache.get('c')])).toEqual([
    SYNCED,
    2,
    undefined,
  ])
  const [other] = await redis.fleet(1, { name: 'early' })
  expect([await other.get('a'), await other.get('b')]).toEqual([1, 2])
})

it('describes an entry without counting or moving it', async () => {
  const advance = fakeTime()
  const tiers = [memory, mapTier()]
  const [a, b] = times(2, () => testCache({ name: 'app', tiers, jitter: 0 }))
  await a.set('k', 'v', { ttl: 1000, staleWhileRevalidate: 500, staleIfError: 'forever', tags: ['t'] })
  await advance(300)
  const fresh = {
    value: 'v',
    age: 300,
    remaining: 700,
    stale: false,
    staleWhileRevalidate: 500,
    staleIfError: Infinity,
    tags: ['t'],
  }
  expect([await a.inspect('k'), await b.inspect('k')]).toEqual([
    { ...fresh, tier: 'memory' },
    { ...fresh, tier: 'map' },
  ])
  expect(b.stats()).toMatchObject({ hits: 0, misses: 0, tiers: { memory: { entries: 0 } } })
  await advance(900)
  expect(await a.inspect('k')).toMatchObject({ age: 1200, remaining: 0, stale: true, staleWhileRevalidate: 300 })
})

it('rejects, and never throws, for a bad loader', async () => {
  const cache = createCache()
  await expect(cache.getOrSet('k', Promise.resolve(1) as never)).rejects.toThrow('The loader must be a function')
  await expect(cache.getOrSet('k', () => JSON.parse('{'))).rejects.toBeInstanceOf(SyntaxError)
})

it("times a load out after 60 s by default, and never under 'forever'", async () => {
  const advance = fakeTime()
  const cache = createCache()
  const calls = [undefined, '30 days', 'forever'].map((loadTimeout, key) =>
    watch(cache.getOrSet(key, never, { loadTimeout })),
  )
  await advance(59_999)
  expect(calls).toEqual([{}, {}, {}])
  await advance(1)
  expect(calls.map(({ error }) => error?.code)).toEqual(['LOAD_TIMEOUT', undefined, undefined])
})

describe('namespaces', () => {
  it('keep their keys apart, however their names and keys are cut', async () => {
    const caches = await redis.fleet(2)
    const places = (cache) => [
      [cache, 'a:b:k'],
      [cache, '/a:b:k'],
      [cache.namespace('a'), 'b:k'],
      [cache.namespace('a:b'), 'k'],
      [cache.namespace('a/b'), 'k'],
      [cache.namespace('a').namespace('b'), 'k'],
    ]
    for (const [index, [place, key]] of places(caches[0]).entries()) await place.set(key, index)
    for (const cache of caches) {
      expect(await Promise.all(places(cache).map(([place, key]) => place.get(key)))).toEqual([0, 1, 2, 3, 4, 5])
    }
  })

  it('inherit options, and replace tags', async () => {
    fakeTime()
    const inner = testCache({ jitter: 0, tags: ['root'] })
      .namespace('a', { ttl: 50 })
      .namespace('b', { tags: ['b'] })
    await inner.set('k', 1)
    expect(await inner.inspect('k')).toMatchObject({ remaining: 50, tags: ['b'] })
  })

  it('are defined by their first options; later ones hold for their own handle', async () => {
    fakeTime()
    const cache = testCache({ jitter: 0 })
    const handles = [
      cache.namespace('p'),
      cache.namespace('p', { ttl: 10 }),
      cache.namespace('p', { ttl: 20 }),
      cache.namespace('p'),
    ]
    await Promise.all(handles.map((handle, key) => handle.set(key, 1)))
    const entries = await Promise.all(times(4, (key) => handles[0].inspect(key)))
    expect(entries.map((entry) => entry?.remaining)).toEqual([10, 10, 20, 10])
  })

  it('refuse a second value for what belongs to all their handles', () => {
    const cache = testCache()
    cache.namespace('p', { values: 'shared', maxConcurrentLoads: 1 })
    expect(() => cache.namespace('p', { values: 'copy' })).toThrow('values of namespace "p" is already shared')
    expect(() => cache.namespace('p', { maxConcurrentLoads: 2 })).toThrow('already 1')
  })

  it("never hand out the stored form when 'shared' comes after first use", async () => {
    const cache = testCache()
    await cache.namespace('p').set('k', new Date(1))
    expect(await cache.namespace('p', { values: 'shared' }).getOrSet('k', () => new Date(1))).toEqual(new Date(1))
  })

  it.each(['', undefined, 7, 'x'.repeat(257)])('refuse the name %j', (name) => {
    expect(() => testCache().namespace(name as string)).toThrow('1 to 256 characters')
  })
})
