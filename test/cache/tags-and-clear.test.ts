import { describe, expect, test, vi } from 'vitest'
import type { CacheConfig } from '../../src/index.js'
import { MAX_MARKS } from '../../src/tiers/marks.js'
import { eventually, memoryAndRedis, type TestCache, testCache, uniqueName, useRedis } from '../support/caches.js'
import { proxiedCache, range, startMember, traffic } from '../support/fleet.js'
import { gatedLoader } from '../support/gate.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()
const standard = () => memoryAndRedis(redis.server.url, { timeout: '5s' })
const LAYOUTS: Record<string, () => CacheConfig['tiers']> = {
  memory: () => [{ type: 'memory' }],
  Redis: () => [standard()[1]],
  'memory and Redis': standard,
  custom: () => [mapTier()],
  'memory and custom': () => [{ type: 'memory' }, mapTier()],
  'memory, Redis and custom': () => [...standard(), mapTier()],
}
const INVALIDATIONS = {
  deleteByTag: (cache: TestCache) => cache.deleteByTag('t'),
  clear: (cache: TestCache) => cache.clear(),
}
const HOWS = ['deleteByTag', 'clear'] as const
const computed = { tags: (value: any) => [value.tag] }

describe.each(Object.keys(LAYOUTS))('over %s', (layout) => {
  /** `open` gives a new process on the same tiers. */
  async function setUp() {
    const config = { name: uniqueName(), tiers: LAYOUTS[layout]() }
    const open = async () => (await redis.fleet(1, config))[0]
    const cache = await open()
    return { cache, views: async () => (layout === 'memory' ? [cache] : [cache, await open()]) }
  }

  test('a tag spans namespaces, and any of an entry’s tags deletes it', async () => {
    const { cache, views } = await setUp()
    await cache.set('a', 1, { tags: ['x', 'y'] })
    await cache.namespace('p').getOrSet('a', () => ({ tag: 'z' }), computed)
    await cache.set('b', 2, { tags: ['x'] })
    await cache.set('c', 3)
    expect(await cache.namespace('other').deleteByTag(['y', 'z', 'unused'])).toEqual({ synced: true })
    for (const view of await views()) {
      expect(await view.getMany(['a', 'b', 'c'])).toEqual([undefined, 2, 3])
      expect(await view.namespace('p').get('a')).toBeUndefined()
    }
  })

  test('clear covers nested namespaces, and no others', async () => {
    const { cache, views } = await setUp()
    const paths = [['a'], ['a', 'b'], ['a', 'b', 'c'], [], ['ab'], ['a/b'], ['b', 'a']]
    const at = (root: TestCache, path: string[]) => path.reduce((space: any, name) => space.namespace(name), root)
    const left = (view: TestCache) => Promise.all(paths.map((path) => at(view, path).has('k')))
    for (const path of paths) await at(cache, path).set('k', 1)
    await cache.namespace('a').namespace('b').clear()
    for (const view of await views()) expect(await left(view)).toEqual([true, false, false, true, true, true, true])
    await cache.clear()
    for (const view of await views()) expect(await left(view)).not.toContain(true)
  })

  test.each(HOWS)('%s leaves no stale fallback', async (how) => {
    const { cache, views } = await setUp()
    const options = { tags: ['t'], staleWhileRevalidate: 'forever', staleIfError: '1h' } as const
    for (const key of ['fresh', 'stale']) await cache.set(key, 'old', options)
    await cache.expire('stale')
    await INVALIDATIONS[how](cache)
    for (const view of await views()) {
      for (const key of ['fresh', 'stale']) {
        expect([await view.has(key), await view.get(key), await view.inspect(key)]).toEqual([
          false,
          undefined,
          undefined,
        ])
        const loading = view.getOrSet(key, ({ stale }) => Promise.reject(new Error(`saw ${stale}`)), options)
        await expect(loading).rejects.toThrow('saw undefined')
      }
    }
  })

  test.each(HOWS)('%s keeps its order among writes that nobody awaited', async (how) => {
    const { cache, views } = await setUp()
    const set = (key: string) => cache.set(key, key, { tags: ['t'] })
    const invalidate = () => INVALIDATIONS[how](cache)
    await Promise.all([set('a'), set('c'), invalidate(), set('b'), invalidate(), set('c'), set('d')])
    for (const view of await views())
      expect(await view.getMany(['a', 'b', 'c', 'd'])).toEqual([undefined, undefined, 'c', 'd'])
  })

  test.each(HOWS)('a load that %s overtook is not stored or joined, though its tags were unknown', async (how) => {
    const { cache, views } = await setUp()
    const slow = gatedLoader<object>()
    const early = cache.getOrSet('k', slow.load, computed)
    const alone = cache.getOrSet('alone', slow.load, computed)
    await eventually(() => expect(slow.calls).toBe(2))
    await INVALIDATIONS[how](cache)
    const fresh = vi.fn(() => ({ tag: 't', version: 2 }))
    const late = range(3).map(() => cache.getOrSet('k', fresh, computed))
    slow.finish({ tag: 't', version: 1 })
    expect((await Promise.all([early, alone, ...late])).map((row: any) => row.version)).toEqual([1, 1, 2, 2, 2])
    expect(fresh).toHaveBeenCalledTimes(1)
    for (const view of await views())
      expect(await view.getMany(['k', 'alone'])).toEqual([{ tag: 't', version: 2 }, undefined])
  })

  test('deleting some other tag costs a load nothing', async () => {
    const { cache, views } = await setUp()
    const slow = gatedLoader<object>()
    const early = cache.getOrSet('k', slow.load, computed)
    await slow.began
    await cache.deleteByTag('other')
    const late = cache.getOrSet('k', slow.load, computed)
    slow.finish({ tag: 't' })
    await Promise.all([early, late])
    expect(slow.calls).toBe(1)
    for (const view of await views()) expect(await view.get('k')).toEqual({ tag: 't' })
  })

  test('tags are only text', async () => {
    const { cache, views } = await setUp()
    const tags = [
      '/',
      '/p',
      'epoch',
      'a\nb',
      'a',
      '%0a',
      '\n',
      '{x}',
      '\ud800',
      '\ud801',
      'x'.repeat(99),
      'x'.repeat(98),
    ]
    for (const [key, tag] of tags.entries()) await cache.namespace('p').set(key, tag, { tags: [tag] })
    for (const [key, tag] of tags.entries()) {
      await cache.deleteByTag(tag)
      const left = tags.map((tag, index) => (index > key ? tag : undefined))
      for (const view of await views()) expect(await view.namespace('p').getMany(range(tags.length))).toEqual(left)
    }
  })
})

describe.each(HOWS)('%s in a fleet', (how) => {
  test('takes the same commands for 10 entries as for 20,000', async () => {
    const [few, many] = await Promise.all(
      [10, 20_000].map(async (size) => {
        const name = uniqueName()
        const [cache] = await redis.fleet(1, { name, tags: ['t'], maxLag: '1m' })
        await cache.setMany(range(size).map((key) => [key, 1] as const))
        return cache
      }),
    )
    // A heartbeat or the background scan may fall into a count, and then it is made again.
    await eventually(async () => {
      const { calls } = await traffic(redis.server, () => INVALIDATIONS[how](many))
      expect(calls).toEqual((await traffic(redis.server, () => INVALIDATIONS[how](few))).calls)
      expect(calls).toMatchObject({ publish: 1 })
      expect([calls.scan, calls.keys, calls.del, calls.flushdb].filter(Boolean)).toEqual([])
    })
    expect((await many.getMany(range(20_000))).filter(Boolean)).toEqual([])
  })

  test.each([
    ['heard', 'pass'],
    ['not heard', 'hold'],
  ] as const)('keeps out a load elsewhere with computed tags, which has %s of it', async (_, flow) => {
    const name = uniqueName()
    const [a] = await redis.fleet(1, { name })
    const { cache: b, proxy } = await proxiedCache(redis.server, { name })
    const slow = gatedLoader<object>()
    const loading = b.getOrSet('k', slow.load, computed)
    await slow.began
    await b.set('witness', 1, { tags: ['t'] })
    proxy.subscribers[0].set(flow, 'down')
    await INVALIDATIONS[how](a)
    if (flow === 'pass') await eventually(() => expect(b.peek('witness')).toBeUndefined())
    const late = a.getOrSet('k', () => 'new', { ttl: 0 })
    slow.finish({ tag: 't' })
    expect([await loading, await late]).toEqual([{ tag: 't' }, 'new'])
    expect(await a.get('k')).toBeUndefined()
    proxy.heal()
    await eventually(() => expect(b.peek('witness')).toBeUndefined())
    expect(await b.get('k')).toBeUndefined()
  })

  test.each(['evicted', 'overwritten'])('is not undone when the ledger is %s', async (fate) => {
    const name = uniqueName()
    const [a] = await redis.fleet(1, { name, tags: ['t'] })
    await a.set('k', 'old')
    await INVALIDATIONS[how](a)
    await a.close()
    const ledger = `${name}:/#{0}ledger`
    expect(await redis.server.admin.del(ledger)).toBe(1)
    if (fate === 'overwritten') await redis.server.admin.set(ledger, 'garbage')
    const [b, c] = await redis.fleet(2, { name, tags: ['t'] })
    expect(await b.getOrSet('k', () => 'new')).toBe('new')
    expect(await c.get('k')).toBe('new')
  })

  test('reaches a custom tier behind Redis, as every process sees it', async () => {
    const [a, b] = await redis.fleet(2, { tiers: [...standard(), mapTier()], tags: ['t'] })
    await a.set('k', 'old')
    await b.set('own', 'old')
    expect(await b.get('k')).toBe('old')
    await INVALIDATIONS[how](a)
    await eventually(() => expect(b.peek('own')).toBeUndefined())
    for (const cache of [b, a]) expect(await cache.getMany(['k', 'own'])).toEqual([undefined, undefined])
  })

  test('is not undone when a custom tier loses its markers', async () => {
    const tier = mapTier()
    const config = { name: uniqueName(), tiers: [tier], tags: ['t'] }
    const first = testCache(config)
    await first.set('k', 'old')
    await INVALIDATIONS[how](first)
    await first.set('other', 1)
    for (const key of tier.data.keys()) if (key.includes('#mark')) tier.data.delete(key)
    const restarted = testCache(config)
    await restarted.set('other', 2)
    expect(await restarted.getMany(['k', 'other'])).toEqual([undefined, 2])
  })
})

test('a real process loses the namespace that another clears and the tag that it deletes, and keeps the rest', async () => {
  const name = uniqueName()
  const [[a], b] = await Promise.all([redis.fleet(1, { name }), startMember(redis.server, name)])
  for (const space of ['x', 'y', 'z']) await b.call('run', space, 'set', 'k', space, { tags: [space] })
  await a.namespace('x').clear()
  await a.deleteByTag('z')
  await eventually(async () => expect(await b.call('run', 'z', 'get', 'k')).toBeUndefined())
  expect([await b.call('run', 'x', 'get', 'k'), await b.call('run', 'y', 'peek', 'k')]).toEqual([undefined, 'y'])
})

test('a tagged memory hit needs no round trip, also after another tag was deleted', async () => {
  const name = uniqueName()
  const [other] = await redis.fleet(1, { name })
  const { cache, proxy } = await proxiedCache(redis.server, { name })
  await cache.set('k', 1, { tags: ['t'] })
  await cache.set('witness', 1, { tags: ['u'] })
  await other.deleteByTag('u')
  await eventually(() => expect(cache.peek('witness')).toBeUndefined())
  proxy.set('hold')
  expect(await Promise.race([cache.getOrSet('k', () => 2, { tags: ['t'] }), new Promise(setImmediate)])).toBe(1)
  proxy.heal()
})

test.each(['memory', 'memory and Redis'])('marks that make way for newer ones revive nothing: %s', async (layout) => {
  const config = { name: uniqueName(), tiers: LAYOUTS[layout]() }
  const [cache] = await redis.fleet(1, config)
  // Nothing but the floor can then stand between a read and the old entries.
  await redis.server.admin.zadd(`${config.name}:/#{0}ledger`, -(2 ** 50), 'reclaimed')
  await cache.set('tagged', 1, { tags: ['t'] })
  await cache.set('plain', 1)
  await cache.deleteByTag('t')
  await cache.deleteByTag(range(MAX_MARKS + 500).map(String))
  await cache.set('later', 1, { tags: ['t'] })
  for (const view of layout === 'memory' ? [cache] : [cache, ...(await redis.fleet(1, config))])
    expect(await view.getMany(['tagged', 'plain', 'later'])).toEqual([undefined, 1, 1])
  if (layout !== 'memory')
    expect(await redis.server.admin.zcount(`${config.name}:/#{0}ledger`, 0, '+inf')).toBe(MAX_MARKS)
})

test.each([undefined, '', 42, [['t']], new Set(['t'])])('deleteByTag(%j) is refused', async (tags) => {
  await expect(testCache().deleteByTag(tags as never)).rejects.toThrow(/a tag or an array of tags/)
})
