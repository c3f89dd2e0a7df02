import { describe, expect, it, vi } from 'vitest'
import { testCache, useRedis } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import { times } from '../support/in-step.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()

class User {
  constructor(
    readonly name: string,
    readonly joined: Date,
  ) {}
}

const VALUES = {
  zero: 0,
  false: false,
  'an empty string': '',
  null: null,
  undefined,
  'odd numbers': [Number.NaN, -0, Infinity, -Infinity, 5e-324, 2 ** 53],
  'a BigInt': -(2n ** 80n),
  'a row': { at: new Date(1e12), blob: Buffer.from([0, 255, 10]), text: '2001-09-09T01:46:40.000Z', gone: undefined },
  'a Map of Sets': new Map<unknown, unknown>([[{ id: 1 }, new Set([1, '1', new Date(0)])]]),
  'typed arrays': [new Uint8Array([1]), new Float64Array([0.1, -0]), new BigInt64Array([-1n]), new ArrayBuffer(3)],
  'a class': [new User('Ada', new Date(5))],
  'awkward text': ['\0\r\n\u2028', '\ud800', '😀', '{"$":"Date","v":0}', '$&'],
  'an object that looks like a box': { $: 'Date', v: 0 },
}

describe.each(['copy', 'shared'] as const)('under values: %s', (values) => {
  it.each(Object.keys(VALUES))('%s is the same from the loader and from every tier', async (name) => {
    const value = VALUES[name]
    const config = { values, classes: { User } }
    const [a, b] = await redis.fleet(2, config)
    const custom = testCache({ ...config, name: 'app', tiers: [mapTier()] })
    const load = vi.fn(() => value)
    for (const cache of [a, a, b, b, custom, custom]) expect(await cache.getOrSet('k', load)).toStrictEqual(value)
    expect(load).toHaveBeenCalledTimes(2)
    expect(b.stats().tiers).toMatchObject({ memory: { hits: 1 }, redis: { hits: 1 } })

    await a.set('set', value)
    for (const cache of [a, b]) expect([await cache.has('set'), await cache.get('set')]).toStrictEqual([true, value])
    expect([...a.errors, ...b.errors, ...custom.errors]).toEqual([])
  })
})

describe.each([
  ['plain', () => ({ list: [{ n: 1 }] }), (row) => row.list[0].n++],
  [
    'rich',
    () => ({ at: new Date(0), blob: Buffer.from([1]), seen: new Map([[1, [1]]]), floats: new Float32Array(1) }),
    (row) => [row.at.setTime(9), row.blob[0]++, row.seen.get(1).push(2), row.floats[0]++],
  ],
])('a change to a %s value stays with its caller', (_, make, spoil) => {
  it('if it was given to set, even before that resolves', async () => {
    const [a, b] = await redis.fleet(2)
    const row = make()
    const setting = a.set('k', row)
    spoil(row)
    await setting
    expect([await a.get('k'), await b.get('k')]).toEqual([make(), make()])
  })

  it('if it came from any kind of read', async () => {
    const [a, b] = await redis.fleet(2)
    const row = make()
    spoil(await a.getOrSet('k', () => row))
    spoil(row)
    for (const cache of [a, b]) {
      for (const result of await Promise.all(
        times(3, () => cache.get('k').then((got) => [structuredClone(got), spoil(got)])),
      )) {
        expect(result[0]).toEqual(structuredClone(make()))
      }
      spoil(cache.peek('k'))
      spoil(await cache.getOrSet('k', make))
      spoil((await cache.inspect('k'))?.value)
      expect(await cache.get('k')).toEqual(make())
    }
  })

  it.each([{}, { ttl: 0 }])('if it came from a load that others shared, under %o', async (options) => {
    const cache = testCache(options)
    const [first, ...others] = await Promise.all(times(3, () => cache.getOrSet('k', async () => make())))
    spoil(first)
    expect(others).toEqual([make(), make()])
  })

  it("if it was a stale answer, or the loader's `stale`", async () => {
    const cache = testCache({ staleWhileRevalidate: '1h' })
    await cache.set('k', make())
    await cache.expire('k')
    const refresh = gatedLoader()
    spoil(await cache.getOrSet('k', ({ stale }) => [spoil(stale), refresh.load()][1]))
    await refresh.began
    expect(await cache.getOrSet('k', refresh.load)).toEqual(make())
  })
})

it("hands out one object under 'shared', and in memory alone holds anything", async () => {
  const cache = testCache({ values: 'shared' })
  const anything: any = { run: () => 1, pattern: /x/, symbol: Symbol('s') }
  anything.self = anything
  expect(await cache.getOrSet('k', () => anything)).toBe(anything)
  expect(await cache.get('k')).toBe(anything)
  expect(cache.errors).toEqual([])
})

it("lets a 'copy' process read what a 'shared' one wrote", async () => {
  const [a, b] = await redis.fleet(2)
  await a.namespace('n', { values: 'shared' }).set('k', VALUES['a row'])
  expect(await b.namespace('n').get('k')).toStrictEqual(VALUES['a row'])
})
