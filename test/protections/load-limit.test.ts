import { describe, expect, it, vi } from 'vitest'
import { testCache, useRedis } from '../support/caches.js'
import { gate, gatedLoader } from '../support/gate.js'
import { fakeTime, never, times, watch } from '../support/in-step.js'

const redis = useRedis()

/** An origin that records how many calls it served at once. */
function meteredOrigin() {
  const origin = {
    running: 0,
    peak: 0,
    order: [] as unknown[],
    load: async ({ key }) => {
      origin.order.push(key)
      origin.peak = Math.max(origin.peak, ++origin.running)
      await new Promise(setImmediate)
      origin.running--
      return key
    },
  }
  return origin
}

it.each([
  [3, 3],
  [undefined, 40],
  [Infinity, 40],
  [false, 40],
] as const)('under a cap of %s, runs %i of 40 loads at once, in order', async (maxConcurrentLoads, peak) => {
  const cache = testCache({ maxConcurrentLoads })
  const origin = meteredOrigin()
  const keys = times(40, (key) => key)
  expect(await Promise.all(keys.map((key) => cache.getOrSet(key, origin.load)))).toEqual(keys)
  expect(origin).toMatchObject({ peak, order: keys })
})

it("shares the cache's cap among namespaces, except one with its own", async () => {
  const cache = testCache({ maxConcurrentLoads: 2 })
  const [shared, own] = [meteredOrigin(), meteredOrigin()]
  await Promise.all([
    ...times(12, (key) => cache.namespace(`n${key % 3}`).getOrSet(key, shared.load)),
    ...times(12, (key) => cache.namespace('own', { maxConcurrentLoads: 5 }).getOrSet(key, own.load)),
  ])
  expect([shared.peak, own.peak]).toEqual([2, 5])
})

it('frees the slot of a loader that fails or hangs', async () => {
  const advance = fakeTime()
  const cache = testCache({ maxConcurrentLoads: 1 })
  watch(cache.getOrSet('throws', () => JSON.parse('{')))
  watch(cache.getOrSet('hangs', never, { loadTimeout: 100 }))
  const next = watch(cache.getOrSet('next', () => 'v'))
  await advance(99)
  expect(next).toEqual({})
  await advance(1)
  expect(next).toEqual({ value: 'v' })
})

it('counts the queue against loadTimeout, and never runs a load that gave up there', async () => {
  const advance = fakeTime()
  const cache = testCache({ maxConcurrentLoads: 1 })
  const [slow, late] = [gatedLoader(), vi.fn()]
  watch(cache.getOrSet('slow', slow.load))
  const queued = watch(cache.getOrSet('late', late, { loadTimeout: 100 }))
  await advance(100)
  expect(queued.error.code).toBe('LOAD_TIMEOUT')
  slow.finish('v')
  expect(await cache.getOrSet('next', () => 'v')).toBe('v')
  expect(late).not.toHaveBeenCalled()
})

describe.each(['memory', 'Redis'])('a loader that reads through the cache, on %s,', (kind) => {
  async function create(maxConcurrentLoads: number) {
    const config = { maxConcurrentLoads, loadTimeout: '5s' }
    return kind === 'Redis' ? (await redis.fleet(1, config))[0] : testCache(config)
  }

  it('does not queue behind itself, and stays within the cap', async () => {
    const cache = await create(2)
    const origin = meteredOrigin()
    const tree = (key: string) =>
      cache.getOrSet(key, key.length === 3 ? origin.load : () => Promise.all(times(3, (n) => tree(key + n))))
    const leaves = (await Promise.all(times(4, (n) => tree(`${n}`)))).flat(2)
    expect(new Set(leaves).size).toBe(36)
    expect(origin.peak).toBeLessThanOrEqual(2)
  })

  it('leaves the cap whole when it does not wait for what it started', async () => {
    const cache = await create(1)
    const origin = meteredOrigin()
    const started: Promise<unknown>[] = []
    await cache.getOrSet('parent', () => started.push(...times(5, (n) => cache.getOrSet(`child${n}`, origin.load))))
    await Promise.all([...started, ...times(5, (key) => cache.getOrSet(key, origin.load))])
    expect(origin.peak).toBe(1)
  })

  it.each(['before', 'after'])('lends its slot to a load that it joins %s that has reached the queue', async (when) => {
    const cache = await create(1)
    const [began, go] = [gate(), gate()]
    const category = vi.fn(() => 'tools')
    const product = cache.getOrSet('product', async () => {
      began.open()
      await go.passed
      return `in ${await cache.getOrSet('category', category)}`
    })
    await began.passed
    const direct = cache.getOrSet('category', category)
    if (when === 'after') await cache.get('a round trip').then(() => cache.get('and another'))
    go.open()
    expect(await Promise.all([product, direct])).toEqual(['in tools', 'tools'])
    expect(category).toHaveBeenCalledOnce()

    const origin = meteredOrigin()
    await Promise.all(times(5, (key) => cache.getOrSet(key, origin.load)))
    expect(origin.peak).toBe(1)
  })

  it('lends its slot to a queued batch that it joins', async () => {
    const cache = await create(1)
    const [began, go] = [gate(), gate()]
    const product = cache.getOrSet('product', async () => {
      began.open()
      await go.passed
      return cache.getOrSet('b', () => 'loaded twice')
    })
    await began.passed
    const batch = cache.getOrSetMany(['a', 'b'], (keys) => new Map(keys.map((key) => [key, key])))
    await cache.get('a round trip').then(() => new Promise(setImmediate))
    go.open()
    expect(await Promise.all([product, batch])).toEqual(['b', ['a', 'b']])
  })
})
