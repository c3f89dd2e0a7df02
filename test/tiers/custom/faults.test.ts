import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import { MAX_HELD } from '../../../src/tiers/backlog.js'
import { eventually, testCache } from '../../support/caches.js'
import { damaged } from '../../support/damage.js'
import { faultyTier } from '../../support/faulty-tier.js'
import { gate, gatedLoader } from '../../support/gate.js'
import { mapTier } from '../../support/map-tier.js'
import {
  blockEventLoop,
  elapsed,
  isImmediate,
  keysUpTo,
  leap,
  messagesOf,
  ONE_TIMEOUT,
  recovered,
} from '../../support/rig.js'

const never = () => new Promise(() => {})

/** A cache with no memory, so that every read reaches the tier, and others that reach the same data with no faults. */
function setUp(config = {}) {
  const store = mapTier()
  const tier = faultyTier(store)
  const cache = testCache({ name: 'app', tiers: [tier], ...config })
  return { tier, cache, other: () => testCache({ name: 'app', tiers: [store] }) }
}

/** Stalls the next matching call until the test lets it take effect, and then lets it be answered. */
function stall(tier: ReturnType<typeof faultyTier>, wanted: string, ending: string) {
  const [began, answer] = [gate<() => unknown>(), gate()]
  tier.fault = (method, key, work) => {
    if (method !== wanted || !key.endsWith(ending)) return work()
    tier.fault = undefined
    began.open(work)
    return answer.passed
  }
  return { began: began.passed, land: async () => (await began.passed)(), answer: answer.open }
}

const failures = {
  throws: () => {
    throw new Error('broken')
  },
  rejects: () => Promise.reject(new Error('broken')),
  'rejects with nothing': () => Promise.reject(),
  hangs: never,
}

describe.each(Object.keys(failures))('a tier that %s', (name) => {
  it('costs a call one timeout, then is left alone until it works again', async () => {
    const { tier, cache, other } = setUp()
    tier.fault = failures[name]
    const everyCall = () =>
      Promise.all([
        cache.getOrSet('a', () => 'loaded'),
        cache.get('b'),
        cache.set('c', 1),
        cache.delete('d'),
        cache.expire('e'),
      ])
    const first = everyCall()
    expect(await elapsed(() => first)).toBeLessThan(ONE_TIMEOUT)
    expect(await first).toEqual(['loaded', undefined, ...Array(3).fill({ synced: false })])
    expect(cache.errors[0]).toMatchObject({ code: 'TIER_FAILED', tier: 'map' })
    expect(cache.stats().tiers.map).toMatchObject({ state: 'down', held: 3, errors: 2 })

    const { calls } = tier
    expect(await isImmediate(Promise.all([everyCall(), cache.getMany(keysUpTo(20))]))).toBe(true)
    expect(tier.calls - calls).toBeLessThanOrEqual(1)

    tier.fault = undefined
    await recovered(cache, 'map')
    await cache.set('after', 1)
    expect(await other().get('after')).toBe(1)
  })

  it.each(['set', 'delete', 'expire', 'deleteByTag', 'clear'])(
    'gets a %s replayed, and the old value stays gone',
    async (how) => {
      const { tier, cache, other } = setUp()
      await cache.set('t', 'old', { tags: ['t'] })
      tier.fault = (method, _, work) => (method === 'get' ? work() : failures[name]())
      const args = { set: ['t', 'new'], clear: [] }[how] ?? ['t']
      expect(await cache[how](...args)).toEqual({ synced: false })
      expect(await cache.get('t')).toBeUndefined()
      tier.fault = undefined
      await recovered(cache, 'map')
      expect([await cache.get('t'), await other().get('t')]).toEqual([undefined, undefined])
    },
  )

  it('makes ready() reject, and does not hold up close()', async () => {
    const tier = Object.assign(faultyTier(), { fault: failures[name], close: failures[name] })
    const cache = testCache({ name: 'app', tiers: [tier] })
    await expect(cache.ready()).rejects.toMatchObject({ code: 'TIER_FAILED' })
    await cache.delete('k')
    expect(await elapsed(() => cache.close())).toBeLessThan(1000 + ONE_TIMEOUT)
  })
})

describe('a failing tier', () => {
  it('leaves memory to protect the origin', async () => {
    const tier = Object.assign(faultyTier(), { fault: failures.throws })
    const cache = testCache({ name: 'app', tiers: [{ type: 'memory' }, tier] })
    const loader = vi.fn(() => 1)
    for (let round = 0; round < 5; round++) await cache.getOrSet('k', loader)
    expect(loader).toHaveBeenCalledTimes(1)
  })

  it('gets a clear in place of too many held invalidations', async () => {
    const { tier, cache, other } = setUp()
    await cache.setMany(['k0', 'bystander'].map((key) => [key, 'old']))
    tier.fault = failures.throws
    await cache.deleteMany(keysUpTo(MAX_HELD + 100))
    expect(cache.stats().tiers.map.held).toBeLessThan(200)
    tier.fault = undefined
    await recovered(cache, 'map')
    expect(await other().getMany(['k0', 'bystander'])).toEqual([undefined, undefined])
  })

  it('that only refuses some keys for good stays in use, and gets its other replays', async () => {
    const { tier, cache, other } = setUp()
    await cache.setMany(['held', 'kept'].map((key) => [key, 'old']))
    tier.fault = failures.throws
    await cache.deleteMany([...keysUpTo(80, 'too long '), 'held'])
    tier.fault = (_, key, work) => (key.includes('too long') ? failures.throws() : work())
    await eventually(() => expect(cache.stats().tiers.map).toMatchObject({ state: 'up', held: 80 }))
    for (const reader of [cache, other()]) expect(await reader.getMany(['held', 'kept'])).toEqual([undefined, 'old'])
  })

  it('whose writes alone hang is tried less and less often', async () => {
    const { tier, cache } = setUp()
    const opened: number[] = []
    const closed: number[] = []
    cache.on('tierState', ({ state }) => (state === 'up' ? closed : opened).push(performance.now()))
    tier.fault = (method, _, work) => (method === 'set' ? never() : work())
    await eventually(async () => {
      await cache.getOrSet('k', () => 1)
      expect(closed.length).toBeGreaterThanOrEqual(3)
    })
    expect(closed[2] - opened[2]).toBeGreaterThan(350)
  })

  it('is not one whose event loop was blocked', async () => {
    const { tier, cache } = setUp()
    await cache.set('k', 1)
    tier.fault = (_method, _key, work) => new Promise((resolve) => setTimeout(resolve, 20)).then(work)
    const reading = cache.get('k')
    await new Promise(setImmediate)
    blockEventLoop(600)
    expect(await reading).toBe(1)
    expect(cache.errors).toEqual([])
  })
})

describe('a write that lands late', () => {
  it.each([
    ['set', (cache) => cache.set('k', 'late')],
    ['load', (cache) => cache.getOrSet('k', () => 'late')],
  ])('from a %s is never believed, and is removed once it has been answered', async (_, write) => {
    const { tier, cache, other } = setUp()
    const late = stall(tier, 'set', ':k')
    await write(cache)
    await recovered(cache, 'map')
    expect(await cache.set('k', 'newer')).toEqual({ synced: true })
    await late.land()
    expect(await cache.get('k')).toBeUndefined()
    late.answer()
    await eventually(() => expect(tier.data.has('app:/:k')).toBe(false))
    expect(await other().get('k')).toBeUndefined()
  })

  it('but in time is not overtaken by a later change of its key', async () => {
    const store = mapTier()
    const tier = Object.assign(faultyTier(store), { timeout: 10_000 })
    const cache = testCache({ name: 'app', tiers: [tier] })
    const slow = stall(tier, 'set', ':k')
    const loading = cache.getOrSet('k', () => 'old')
    await slow.began
    const deleting = cache.delete('k')
    await new Promise(setImmediate)
    await slow.land()
    slow.answer()
    await Promise.all([loading, deleting])
    expect(await cache.get('k')).toBeUndefined()
  })

  it('at a marker revives nothing that was cleared', async () => {
    const { tier, cache, other } = setUp()
    const late = stall(tier, 'set', '#mark/')
    await cache.set('a', 'old')
    await recovered(cache, 'map')
    await cache.set('b', 'old')
    await cache.clear()
    await late.land()
    expect(await other().getMany(['a', 'b'])).toEqual([undefined, undefined])
  })

  it('is not made by a load that an invalidation overtook', async () => {
    const { cache, other } = setUp()
    const loader = gatedLoader()
    const loading = cache.getOrSet('k', loader.load, { tags: ['t'] })
    await loader.began
    await cache.deleteByTag('t')
    loader.finish('old')
    await loading
    expect(await other().get('k')).toBeUndefined()
  })
})

describe('garbage from a tier', () => {
  it.each([['text'], [42], [true], [{ type: 'Buffer', data: [1] }], [[1, 2]]])(
    'such as %j is a miss, with the fix',
    async (found) => {
      const { tier, cache } = setUp()
      tier.fault = () => found
      expect(await cache.getOrSet('k', () => 'loaded')).toBe('loaded')
      expect(messagesOf(cache)).toMatch(/return the bytes that set was given/)
    },
  )

  it.each([
    ['too few results', () => []],
    ['no array', () => undefined],
  ])('such as %s from getMany is a miss, with the fix', async (_, getMany: any) => {
    const cache = testCache({ name: 'app', tiers: [{ ...mapTier(), getMany }] })
    expect(await cache.getMany(['a', 'b'])).toEqual([undefined, undefined])
    expect(messagesOf(cache)).toMatch(/one result for each key/)
  })

  it('such as results in the wrong order is a miss', async () => {
    const store = mapTier()
    const getMany = (keys: string[]) => keys.map(store.get).reverse()
    const cache = testCache({ name: 'app', tiers: [{ ...store, getMany }] })
    await cache.setMany(['a', 'b'].map((key) => [key, key]))
    expect(await cache.getMany(['a', 'b'])).toEqual([undefined, undefined])
    expect(cache.errors.map((error) => error.code)).toEqual(['BAD_ENTRY', 'BAD_ENTRY'])
  })

  it.each(['', 'junk', '~ ', `${2 ** 47} `])(
    'such as %j at a marker revives nothing, and is repaired',
    async (junk) => {
      const { tier, cache, other } = setUp()
      await cache.set('old', 1)
      tier.data.set('app:/#mark/', Buffer.from(junk))
      leap(1000)
      expect(await cache.get('old')).toBeUndefined()
      await cache.set('new', 2)
      expect(await other().getMany(['old', 'new'])).toEqual([undefined, 2])
    },
  )

  it('gives the right value or a miss, however an entry is damaged', async () => {
    const { tier, cache } = setUp({ staleIfError: '1h' })
    const value = { at: new Date(0), tags: new Set(['a']) }
    const samples: Buffer[] = []
    const sample = () => samples.push(Buffer.from(tier.data.get('app:/:k')!))
    await cache.set('k', 'deleted by tag', { tags: ['t'] }).then(sample)
    await cache.deleteByTag('t')
    await cache.set('k', value, { tags: ['t'] }).then(sample)
    await cache.expire('k').then(sample)
    const property = fc.asyncProperty(damaged(samples), async (bytes) => {
      tier.data.set('app:/:k', bytes)
      expect([value, undefined]).toContainEqual(await cache.get('k'))
      expect([value, undefined]).toContainEqual((await cache.inspect('k'))?.value)
      expect(await cache.expire('k')).toEqual({ synced: true })
    })
    await fc.assert(property, { seed: 3, numRuns: 3000, endOnFailure: true })
    expect(cache.errors.filter((error) => error.code !== 'BAD_ENTRY')).toEqual([])
  })
})
