import { describe, expect, it, vi } from 'vitest'
import type { CacheConfig } from '../../src/index.js'
import { eventually, testCache, useRedis } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import { fakeTime, heard, never, times, watch } from '../support/in-step.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()
const failing = () => vi.fn(() => Promise.reject(new Error('origin down')))

it('answers with the fresh entry that was evicted while it is refreshed ahead', async () => {
  const advance = fakeTime()
  const cache = testCache({ ttl: 1000, jitter: 0, refreshAhead: 0.5, tiers: [{ type: 'memory', maxEntries: 1 }] })
  const refresh = gatedLoader()
  await cache.set('k', 'old')
  await advance(600)
  await cache.getOrSet('k', refresh.load)
  await cache.set('other', 1)
  expect([await cache.getOrSet('k', refresh.load), refresh.calls, cache.stats().hits]).toEqual(['old', 1, 2])
})

describe.each([
  ['memory', () => [{ type: 'memory' as const }]],
  ['a shared tier', () => [mapTier()]],
])('from %s', (_, tiers) => {
  /** A cache that holds 'old' for one second. `advance` also lets background work end. */
  async function primed(config: CacheConfig) {
    const tick = fakeTime()
    const cache = testCache({ name: 'app', tiers: tiers(), ttl: 1000, jitter: 0, ...config })
    const advance = async (time = 0) => {
      await tick(time)
      for (let turn = 0; turn < 8; turn++) await tick()
    }
    await cache.set('k', 'old')
    return { cache, advance }
  }

  describe('staleWhileRevalidate', () => {
    it('answers 100 reads at once, with one refresh', async () => {
      const { cache, advance } = await primed({ staleWhileRevalidate: 500 })
      await advance(1499)
      const refresh = gatedLoader()
      expect(await Promise.all(times(100, () => cache.getOrSet('k', refresh.load)))).toEqual(times(100, () => 'old'))
      expect(await cache.get('k')).toBeUndefined()
      refresh.finish('new')
      await advance()
      expect([await cache.get('k'), refresh.calls, cache.stats().staleHits]).toEqual(['new', 1, 100])
    })

    it('makes a caller wait once the window ends, for the refresh under way', async () => {
      const { cache, advance } = await primed({ staleWhileRevalidate: 500 })
      await advance(1000)
      const refresh = gatedLoader()
      await cache.getOrSet('k', refresh.load)
      await advance(500)
      const late = cache.getOrSet('k', refresh.load)
      refresh.finish('new')
      expect([await late, refresh.calls]).toEqual(['new', 1])
    })

    it("never ends under 'forever', unless a call says otherwise", async () => {
      const { cache } = await primed({ staleWhileRevalidate: 'forever' })
      vi.setSystemTime(Date.now() + 1e11)
      const refresh = gatedLoader()
      expect(await cache.getOrSet('k', refresh.load)).toBe('old')
      const strict = cache.getOrSet('k', refresh.load, { staleWhileRevalidate: 0 })
      refresh.finish('new')
      expect(await strict).toBe('new')
    })

    it.each([
      ['fails', failing()],
      ['hangs', never],
    ])('keeps serving if the refresh %s, and refreshes again later', async (_, load) => {
      const { cache, advance } = await primed({ staleWhileRevalidate: '1h', loadTimeout: 50 })
      await advance(1000)
      expect(await cache.getOrSet('k', load)).toBe('old')
      await advance()
      await advance(200)
      expect(cache.errors.map(({ code }) => code)).toEqual(['LOAD_FAILED'])
      expect(await cache.getOrSet('k', () => 'new')).toBe('old')
      await advance()
      expect(await cache.get('k')).toBe('new')
    })

    it('gives way to absence', async () => {
      const { cache, advance } = await primed({ staleWhileRevalidate: 'forever' })
      await advance(1000)
      await cache.getOrSet('k', () => null)
      await advance()
      expect(await cache.get('k')).toBeNull()
      await advance(1000)
      expect(await cache.inspect('k')).toBeUndefined()
    })
  })

  describe('refreshAhead', () => {
    it.each([
      ['the config', { refreshAhead: 0.8 }, undefined],
      ['the call', {}, { refreshAhead: 0.8 }],
    ])('from %s starts one refresh past its share', async (_, config, options) => {
      const { cache, advance } = await primed(config)
      const refresh = gatedLoader()
      const read = () => Promise.all(times(3, () => cache.getOrSet('k', refresh.load, options)))
      await advance(799)
      await read()
      await advance(1)
      expect([await cache.get('k'), refresh.calls]).toEqual(['old', 0])
      expect(await read()).toEqual(['old', 'old', 'old'])
      refresh.finish('new')
      await advance()
      expect(await cache.inspect('k')).toMatchObject({ value: 'new', remaining: 1000 })
      expect(cache.stats()).toMatchObject({ loads: 1, staleHits: 0, misses: 0, hits: 7 })
    })

    it('does not take an entry that a listener has just expired for a fresh one', async () => {
      const { cache, advance } = await primed({ refreshAhead: 0.5, staleIfError: '1m' })
      const refresh = gatedLoader()
      await advance(600)
      const stop = cache.on('hit', () => cache.expire('k'))
      expect(await cache.getOrSet('k', refresh.load)).toBe('old')
      stop()
      const reading = cache.getOrSet('k', refresh.load)
      refresh.finish('new')
      await advance()
      expect(await reading).toBe('new')
    })

    it.each([
      ['by default', {}, undefined],
      ['for a call that says so', { refreshAhead: 0.5 }, { refreshAhead: false as const }],
    ])('is off %s', async (_, config, options) => {
      const { cache, advance } = await primed(config)
      await advance(999)
      await cache.getOrSet('k', () => 'new', options)
      await advance()
      expect(cache.stats().loads).toBe(0)
    })
  })

  describe('staleIfError', () => {
    it('follows the TTL, and does not replace it', async () => {
      const { cache, advance } = await primed({ ttl: '1h', staleIfError: '1m' })
      const load = failing()
      vi.setSystemTime(Date.now() + 3_599_999)
      expect([await cache.getOrSet('k', load), load.mock.calls.length]).toEqual(['old', 0])
      await advance(60_000)
      expect([await cache.getOrSet('k', load), load.mock.calls.length]).toEqual(['old', 1])
      await advance(1)
      await expect(cache.getOrSet('k', load)).rejects.toThrow('origin down')
    })

    it('is off by default', async () => {
      const { cache, advance } = await primed({})
      await advance(1000)
      await expect(cache.getOrSet('k', failing())).rejects.toThrow('origin down')
    })

    it('backs off while the origin fails, and takes its first answer after', async () => {
      const { cache, advance } = await primed({ staleIfError: '1h' })
      await advance(1000)
      const load = failing()
      for (let read = 0; read < 62; read++) {
        expect(await cache.getOrSet('k', load)).toBe('old')
        await advance(50)
      }
      // At 0, 100, 300, 700 and 1,500 ms.
      expect(load).toHaveBeenCalledTimes(5)
      expect(await cache.getOrSet('k', () => 'new')).toBe('new')
    })

    it('covers a loadTimeout, but not one that ends after the window', async () => {
      const { cache, advance } = await primed({ staleIfError: 500, loadTimeout: 200 })
      const outcomes: unknown[] = []
      await advance(800)
      for (let round = 0; round < 2; round++) {
        await advance(200)
        const call = watch(cache.getOrSet('k', never))
        await advance()
        await advance(200)
        outcomes.push(call.value ?? call.error.code)
      }
      expect(outcomes).toEqual(['old', 'LOAD_TIMEOUT'])
    })

    it('is refused by a call that turns it off, even one that joins a load', async () => {
      const { cache, advance } = await primed({ staleIfError: '1h' })
      await advance(1000)
      const slow = gatedLoader()
      const calls = [undefined, { staleIfError: 0 }].map((options) => watch(cache.getOrSet('k', slow.load, options)))
      await slow.began
      slow.fail('origin down')
      await advance()
      expect(calls).toEqual([{ value: 'old' }, { error: 'origin down' }])
    })

    it('serves a call that joins the load of one that turned it off', async () => {
      const { cache, advance } = await primed({ staleIfError: '1h' })
      await advance(1000)
      const slow = gatedLoader()
      const calls = [{ staleIfError: 0 }, undefined].map((options) => watch(cache.getOrSet('k', slow.load, options)))
      await slow.began
      slow.fail('origin down')
      await advance()
      expect(calls).toEqual([{ error: 'origin down' }, { value: 'old' }])
    })
  })

  describe('softTimeout', () => {
    it('answers with the old value after so long, and the load goes on', async () => {
      const { cache, advance } = await primed({ staleIfError: '1h', softTimeout: 100 })
      await advance(1000)
      const slow = gatedLoader()
      const first = watch(cache.getOrSet('k', slow.load))
      await slow.began
      await advance(99)
      expect(first).toEqual({})
      await advance(1)
      expect([first.value, await cache.getOrSet('k', slow.load)]).toEqual(['old', 'old'])
      slow.finish('new')
      await advance()
      expect([await cache.get('k'), slow.calls]).toEqual(['new', 1])
    })

    it.each([
      ['without an old value', 'other', {}],
      ['for a call that turns it off', 'k', { softTimeout: false as const }],
    ])('does nothing %s', async (_, key, options) => {
      const { cache, advance } = await primed({ staleIfError: '1h', softTimeout: 100 })
      await advance(1000)
      const slow = gatedLoader()
      const answer = cache.getOrSet(key, slow.load, options)
      await slow.began
      await advance(5000)
      slow.finish('new')
      expect(await answer).toBe('new')
    })
  })
})

describe('across processes', () => {
  it('the old value serves after softTimeout while another process loads', async () => {
    const [a, b] = await redis.fleet(2, { staleIfError: '1h' })
    await a.set('k', 'old')
    await a.expire('k')
    await heard(a, b)
    const slow = gatedLoader()
    watch(a.getOrSet('k', slow.load))
    await slow.began
    expect([await b.getOrSet('k', slow.load, { softTimeout: 10 }), slow.calls]).toEqual(['old', 1])
  })

  it('one refreshes ahead, and the others take its result', async () => {
    const fleet = await redis.fleet(3)
    await fleet[0].getOrSet('k', () => 'old', { ttl: '1h', refreshAhead: 1e-6 })
    const load = vi.fn(() => 'new')
    await eventually(async () =>
      expect(await Promise.all(fleet.map((cache) => cache.getOrSet('k', load)))).toEqual(['new', 'new', 'new']),
    )
    expect(load).toHaveBeenCalledOnce()
  })
})
