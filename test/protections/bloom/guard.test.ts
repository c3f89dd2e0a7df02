import { afterEach, describe, expect, test, vi } from 'vitest'
import { testCache } from '../../support/caches.js'
import { denied, mostPerTurn, range } from '../../support/fleet.js'

afterEach(() => void vi.useRealTimers())

async function filtered(keys: () => any, capacity = 1000, more = {}) {
  const cache = testCache({ bloom: { capacity, keys, ...more } })
  await cache.ready()
  return cache
}

test('a refusal is null, skips the loader, stores nothing and is counted', async () => {
  const cache = await filtered(() => [1, '2'])
  const [loader, heard] = [vi.fn(() => 'row'), vi.fn()]
  cache.on('filtered', heard)
  expect(await cache.getOrSet(3, loader)).toBeNull()
  expect(await cache.get(3)).toBeUndefined()
  expect(loader).not.toHaveBeenCalled()
  expect(heard.mock.calls).toEqual([[{ namespace: '', key: '3' }]])
  expect(cache.stats()).toMatchObject({ filtered: 1, tiers: { memory: { entries: 0 } } })
  expect([await cache.getOrSet('1', loader), await cache.getOrSet(2, loader)]).toEqual(['row', 'row'])
})

test('a filter covers its own namespace alone, and refuses nothing while disabled', async () => {
  const cache = testCache()
  const products = cache.namespace('p', { bloom: { capacity: 100, keys: () => [] } })
  await cache.ready()
  expect(await denied(cache.namespace('p'), [1])).toEqual([1])
  for (const other of [cache, products.namespace('eu')]) expect(await denied(other, [1])).toEqual([])
  expect(() => cache.bloom.info()).toThrow(/no Bloom filter/)
  products.disable()
  expect(await denied(products, [1])).toEqual([])
})

test('add admits rows written behind its back, and rebuild also forgets deleted ones', async () => {
  let rows = [1, 2]
  const cache = await filtered(async () => rows)
  rows = [2, 3, 4]
  expect(await cache.bloom.add([3])).toEqual({ synced: true })
  expect(await denied(cache, [1, 2, 3, 4])).toEqual([4])
  await cache.bloom.rebuild()
  expect(await denied(cache, [1, 2, 3, 4])).toEqual([1])
})

test('it is rebuilt every rebuildEvery, until the cache closes', async () => {
  vi.useFakeTimers()
  const keys = vi.fn(() => [1])
  const cache = await filtered(keys, 100, { rebuildEvery: '10m' })
  keys.mockReturnValue([1, 2])
  await vi.advanceTimersByTimeAsync(599_000)
  expect(await denied(cache, [2])).toEqual([2])
  await vi.advanceTimersByTimeAsync(1000)
  await vi.waitFor(async () => expect(await denied(cache, [2])).toEqual([]))
  await cache.close()
  await vi.advanceTimersByTimeAsync(3_600_000)
  expect(keys).toHaveBeenCalledTimes(2)
})

describe('info', () => {
  test('gives the size, the fill and an error rate that matches the real one', async () => {
    const cache = await filtered(() => range(10_000), 10_000)
    const info = cache.bloom.info()
    expect(info).toMatchObject({ state: 'ready', capacity: 10_000, bits: 95_856, hashes: 7, overCapacity: false })
    expect(info.fill).toBeCloseTo(0.52, 1)
    expect(info.estimatedKeys / 10_000).toBeCloseTo(1, 1)
    const passed = 1 - (await denied(cache, range(50_000, 10_000))).length / 50_000
    expect(Math.abs(passed - info.estimatedErrorRate)).toBeLessThan(0.002)
    expect(cache.errors).toEqual([])
  })

  test('going over capacity is reported once, by a build or by writes, and denies nothing', async () => {
    const [built, written] = [await filtered(() => range(3000)), await filtered(() => [])]
    await written.deleteMany(range(3000))
    for (const cache of [built, written]) {
      expect(cache.errors).toMatchObject([{ code: 'FILTER_OVER_CAPACITY' }])
      expect(cache.errors[0].message).toMatch(/raise bloom.capacity/)
      expect(cache.bloom.info().overCapacity).toBe(true)
      expect(cache.bloom.info().estimatedErrorRate).toBeGreaterThan(0.3)
      expect(await denied(cache, range(3000))).toEqual([])
    }
  })

  test('a small filter that is just full is not reported', async () => {
    for (const size of range(60, 1)) expect((await filtered(() => range(size), size)).errors).toEqual([])
  })
})

describe('keys()', () => {
  test.each([
    [undefined, /an array or another iterable/],
    ['abc', /an array or another iterable/],
    [{ rows: [] }, /an array or another iterable/],
    [[{ id: 1 }], /A key is a string or a finite number, not object/],
  ])('giving %j fails the build with the reason', async (listing, reason) => {
    await expect(filtered(() => listing)).rejects.toThrow(reason)
  })

  test('that is slow and never waits leaves the event loop its turns', async () => {
    let listed = 0
    function* keys() {
      for (; listed < 400; listed++) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1)
        yield listed
      }
    }
    const most = await mostPerTurn(
      () => listed,
      () => filtered(keys),
    )
    expect(listed).toBe(400)
    expect(most).toBeLessThan(40)
  })

  test('is ended when the cache closes, so that its cursor is freed', async () => {
    const state = { listed: 0, ended: false }
    async function* keys() {
      try {
        for (;;) yield await new Promise<number>((resolve) => setTimeout(resolve, 20, state.listed++))
      } finally {
        state.ended = true
      }
    }
    const cache = testCache({ bloom: { capacity: 10, keys } })
    await vi.waitUntil(() => state.listed > 0, 10_000)
    await cache.close()
    await vi.waitUntil(() => state.ended, 10_000)
    expect(cache.errors).toEqual([])
  })
})
