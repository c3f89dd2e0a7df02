import { runInThisContext } from 'node:vm'
import { transformSync } from 'esbuild'
import { describe, expect, it, vi } from 'vitest'
import * as z from 'zod'
import { createCache } from '../../src/index.js'
import { testCache, uniqueName, useRedis } from '../support/caches.js'
import { heard, times, warnings } from '../support/in-step.js'

const redis = useRedis()

class Money {
  readonly #cents: bigint
  constructor(cents: bigint) {
    this.#cents = cents
  }
  get cents() {
    return this.#cents
  }
}
const money = { class: Money, encode: ({ cents }: Money) => cents, decode: (cents: bigint) => new Money(cents) }

class Order {
  static built = 0
  constructor(readonly lines: Money[]) {
    Order.built++
  }
  get total() {
    return this.lines.reduce((sum, line) => sum + line.cents, 0n)
  }
}

describe('classes', () => {
  it('come back with their methods, nested, and without their constructor', async () => {
    const [a, b] = await redis.fleet(2, { classes: { Order, Money: money } })
    await a.set('k', new Map([[1, new Order([new Money(2n), new Money(3n)])]]))
    const built = Order.built
    for (const cache of [a, b]) expect((await cache.get('k')).get(1).total).toBe(5n)
    expect(Order.built).toBe(built)
  })

  it('do not cover their subclasses', async () => {
    class Refund extends Order {}
    await expect(testCache({ classes: { Order } }).set('k', new Refund([]))).rejects.toThrow('instance of "Refund"')
  })

  it('may take the name of a built-in type', async () => {
    const cache = testCache({ classes: { Date: Order } })
    await cache.set('k', [new Date(1), new Order([])])
    expect(await cache.get('k')).toStrictEqual([new Date(1), new Order([])])
  })

  it('need a codec if a compiler has lowered their #private fields', () => {
    const { code } = transformSync('class Counter { #n = 1; next() { return this.#n++ } }', { target: 'es2020' })
    const Counter = runInThisContext(`(() => { ${code}; return Counter })()`)
    expect(() => createCache({ classes: { Counter } })).toThrow('needs { class, encode, decode }')
  })

  it('are a miss for a process that has not registered them', async () => {
    const name = uniqueName()
    const [[a], [b]] = [await redis.fleet(1, { name, classes: { Order } }), await redis.fleet(1, { name })]
    await a.set('k', new Order([]))
    expect(await b.getOrSet('k', () => 'loaded')).toBe('loaded')
    expect(b.errors[0]).toMatchObject({ code: 'BAD_ENTRY', message: expect.stringContaining('"Order"') })
  })

  it.each([
    ['encode throws', { encode: () => JSON.parse('{') }],
    ['decode throws', { decode: () => JSON.parse('{') }],
    ['encode returns the instance', { encode: (instance) => instance }],
  ])('are refused if %s', async (_, broken) => {
    const cache = testCache({ classes: { Money: { ...money, ...broken } } })
    await expect(cache.set('k', new Money(1n))).rejects.toMatchObject({ code: 'UNSTORABLE' })
  })
})

describe('schema', () => {
  const row = z.object({ id: z.number(), at: z.date() })

  it.each([
    ['sync', row],
    ['async', row.refine(async () => true)],
  ])('makes a miss of an old shape in Redis, and one load replaces it (%s)', async (_, schema) => {
    const [old, ...current] = await redis.fleet(3)
    await old.namespace('rows').set('k', { id: '1' })
    for (const cache of current) await heard(old, cache)
    const rows = current.map((cache) => cache.namespace('rows', { schema, staleWhileRevalidate: '1h' }))
    expect([await rows[0].get('k'), await rows[0].has('k')]).toEqual([undefined, false])
    expect(current[0].errors[0]).toMatchObject({ code: 'BAD_ENTRY', tier: 'redis' })
    const load = vi.fn(() => ({ id: 1, at: new Date(0) }))
    expect(await Promise.all(rows.map((each) => each.getOrSet('k', load)))).toEqual(
      times(2, () => ({ id: 1, at: new Date(0) })),
    )
    expect(load).toHaveBeenCalledOnce()
  })

  it('only checks: it strips and converts nothing, and lets absence through', async () => {
    const [a, b] = await redis.fleet(2, { schema: z.object({ id: z.coerce.string() }) })
    await Promise.all([a.set('row', { id: 1, extra: true }), a.set('absent', null)])
    expect([await b.get('row'), await b.get('absent'), b.errors]).toEqual([{ id: 1, extra: true }, null, []])
  })
})

describe('a value that cannot be stored', () => {
  const REFUSED: [string, unknown, object, string][] = [
    ['a class', { order: new Order([]) }, {}, 'value.order is an instance of "Order"'],
    ['too long', 'x'.repeat(2000), {}, 'over 1024 bytes'],
    ['too long in UTF-8', '€'.repeat(500), {}, 'over 1024 bytes'],
    ['too long by its field names', { ['x'.repeat(2000)]: 1 }, {}, 'over 1024 bytes'],
    ['a bad computed ttl', 1, { ttl: () => 'soon' }, 'the ttl function failed'],
    ['too many computed tags', 1, { tags: () => times(257, String) }, 'at most 256 tags'],
  ]

  it.each(REFUSED)('makes set reject, and the old value go: %s', async (_, value, options, reason) => {
    const [a, b] = await redis.fleet(2, { maxValueBytes: '1kB' })
    await a.set('k', 'old')
    await expect(a.set('k', value, options)).rejects.toMatchObject({
      code: 'UNSTORABLE',
      message: expect.stringContaining(reason),
    })
    expect([await a.has('k'), await b.has('k')]).toEqual([false, false])
  })

  it.each(REFUSED)(
    'is returned by getOrSet, with an event each time and one warning: %s',
    async (_, value, options, reason) => {
      const warned = warnings()
      const [cache] = await redis.fleet(1, { maxValueBytes: '1kB' })
      for (const key of ['a', 'a', 'b']) expect(await cache.getOrSet(key, () => value, options)).toBe(value)
      expect(cache.errors.map(({ code }) => code)).toEqual(times(3, () => 'UNSTORABLE'))
      expect(warned).toEqual([expect.stringContaining(reason)])
    },
  )

  it("is refused under 'shared' too, once there is a shared tier", async () => {
    const [cache] = await redis.fleet(1, { values: 'shared' })
    await expect(cache.set('k', { run() {} })).rejects.toThrow('value.run is a function')
  })

  it('starts just past 16 MiB, and 256 tags', async () => {
    const [a, b] = await redis.fleet(2)
    const largest = 'x'.repeat(2 ** 24 - 2)
    await a.set('k', largest, { tags: times(256, String) })
    expect((await b.get('k')) === largest).toBe(true)
    await expect(a.set('k', `${largest}x`)).rejects.toThrow('raise maxValueBytes')
    await expect(a.set('k', 1, { tags: times(257, String) })).rejects.toThrow('at most 256 tags')
  })
})
