import fc from 'fast-check'
import { describe, expect, onTestFinished, test } from 'vitest'
import type { Cache, Key } from '../../src/index.js'
import { eventually, memoryAndRedis, type TestCache, testCache, uniqueName, useRedis } from '../support/caches.js'
import { denied, proxiedCache, range } from '../support/fleet.js'
import { gate } from '../support/gate.js'
import { RedisServer } from '../support/redis-server.js'

const redis = useRedis()
const ABSENT = range(50).map((id) => `absent ${id}`)

/** A table whose listing is a snapshot, and can be made to stop halfway. */
function table(...initial: Key[]) {
  const rows = new Set<Key>(initial)
  const origin = {
    rows,
    halfway: undefined as (() => unknown) | undefined,
    async *keys() {
      const snapshot = [...rows]
      yield* snapshot.splice(0, snapshot.length >> 1)
      await origin.halfway?.()
      yield* snapshot
    },
    /** Holds the next listing halfway. */
    pause() {
      const [reached, resume] = [gate(), gate()]
      origin.halfway = () => {
        origin.halfway = undefined
        reached.open()
        return resume.passed
      }
      return { reached: reached.passed, resume: resume.open, fail: resume.fail }
    },
    bloom: (capacity = 1000) => ({ capacity, keys: () => origin.keys() }),
  }
  return origin
}

/** The filter is at work, and lets all of these through. */
async function expectComplete(cache: Cache<any>, rows: Iterable<Key>) {
  await eventually(async () => expect((await denied(cache, ABSENT)).length).toBeGreaterThan(25))
  expect(await denied(cache, [...rows])).toEqual([])
}

const WRITES = {
  set: (cache: TestCache, key: Key) => cache.set(key, 1, { ttl: 0 }),
  delete: (cache: TestCache, key: Key) => cache.delete(key),
  expire: (cache: TestCache, key: Key) => cache.expire(key),
  setMany: (cache: TestCache, key: Key) => cache.setMany([[key, 1]], { ttl: 0 }),
  deleteMany: (cache: TestCache, key: Key) => cache.deleteMany([key]),
}

const DAMAGE = {
  evict: (key: string) => redis.server.admin.del(key),
  garbage: (key: string) => redis.server.admin.set(key, 'garbage'),
  list: (key: string) => redis.server.admin.multi().del(key).rpush(key, 'x').exec(),
  zeroes: (key: string) => redis.server.admin.setrange(key, 0, Buffer.alloc(600)).catch(() => {}),
  fields: async (key: string) => {
    const { admin } = redis.server
    for (const field of await admin.hkeys(key).catch(() => [])) await admin.hset(key, field, 'a 1 2', '0x0:live', '')
  },
}

const namesOf = <T extends object>(record: T) => fc.constantFrom(...(Object.keys(record) as (keyof T)[]))
const anyKey = fc.oneof(
  fc.integer(),
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom('%', '{', '\n', ':', '/', '\ud800', 'u', '25') }),
)
const write = fc.record({ do: fc.constant('write'), who: fc.nat(), how: namesOf(WRITES), key: anyKey })
const rebuild = fc.record({
  do: fc.constant('rebuild'),
  who: fc.nat(),
  meanwhile: fc.array(write, { maxLength: 3 }),
  fails: fc.boolean(),
})
const damage = fc.record({ do: fc.constant('damage'), which: fc.nat(), how: namesOf(DAMAGE) })
const join = fc.record({ do: fc.constant('join'), capacity: fc.constantFrom(1000, 3000) })

describe('whatever happens, in any order', () => {
  test('a memory-only filter denies no row', async () => {
    const steps = fc.array(fc.oneof(write, rebuild), { minLength: 5, maxLength: 20 })
    const property = fc.asyncProperty(fc.array(anyKey), fc.constantFrom(1, 1000), steps, async (rows, size, plan) => {
      const origin = table(...rows)
      const cache = testCache({ bloom: origin.bloom(size) })
      expect(await denied(cache, rows)).toEqual([])
      await cache.ready()
      for (const step of plan) {
        const paused = step.do === 'rebuild' ? origin.pause() : undefined
        const building = paused && cache.bloom.rebuild().catch(() => {})
        await paused?.reached
        for (const { how, key } of step.do === 'write' ? [step] : step.meanwhile) {
          origin.rows.add(key)
          void WRITES[how](cache, key)
          expect(await denied(cache, [...origin.rows])).toEqual([])
        }
        if (step.do === 'rebuild' && step.fails) paused?.fail(new Error('lost the database'))
        paused?.resume()
        await building
        expect(cache.bloom.info().state).toBe('ready')
        expect(await denied(cache, [...origin.rows])).toEqual([])
      }
      await cache.close()
    })
    await fc.assert(property, { seed: 8, numRuns: 100 })
  })

  test('no process of a fleet denies a row, present or joining', async () => {
    const meanwhile = fc.array(fc.oneof(write, write, damage), { maxLength: 4 })
    const sharedRebuild = fc.tuple(rebuild, meanwhile).map(([step, meanwhile]) => ({ ...step, meanwhile }))
    const steps = fc.array(fc.oneof(write, sharedRebuild, damage, join), { minLength: 10, maxLength: 16 })
    const property = fc.asyncProperty(steps, async (plan) => {
      const origin = table(...range(100))
      const name = uniqueName()
      const member = async (capacity?: number) =>
        (await redis.fleet(1, { name, bloom: capacity ? origin.bloom(capacity) : undefined }))[0]
      const filtered = [await member(1000), await member(1000), await member(3000)]
      const plain = await member()
      let serial = 0

      const check = async (writer: TestCache) => {
        // Messages keep their order, so a process that has heard of this clear has heard of the write before it.
        const fence = `fence ${serial++}`
        for (const cache of filtered) await cache.namespace(fence).getOrSet(0, () => 1)
        await writer.namespace(fence).clear()
        for (const cache of filtered) {
          await eventually(() => expect(cache.namespace(fence).peek(0)).toBeUndefined())
          expect(await denied(cache, [...origin.rows])).toEqual([])
        }
      }
      const run = async (step: (typeof plan)[number]): Promise<unknown> => {
        if (step.do === 'join') return filtered.push(await member(step.capacity))
        if (step.do === 'damage') {
          const keys = (await redis.server.admin.keys(`${name}:/#*filter*`)).sort()
          return keys.length > 0 && DAMAGE[step.how](keys[step.which % keys.length])
        }
        if (step.do === 'write') {
          const writer = [plain, ...filtered][step.who % (filtered.length + 1)]
          origin.rows.add(step.key)
          expect(await WRITES[step.how](writer, step.key)).toEqual({ synced: true })
          return expect(await denied(writer, [step.key])).toEqual([])
        }
        const paused = origin.pause()
        const building = filtered[step.who % filtered.length].bloom.rebuild().catch(() => {})
        await paused.reached
        for (const inner of step.meanwhile) await run(inner)
        if (step.fails) paused.fail(new Error('lost the database'))
        else paused.resume()
        return building
      }
      for (const step of plan) {
        await run(step)
        await check(plain)
      }
      for (const capacity of [1000, 3000]) await expectComplete(await member(capacity), origin.rows)
      await Promise.all([plain, ...filtered].map((cache) => cache.close()))
    })
    await fc.assert(property, { seed: 8, numRuns: 15, endOnFailure: true })
  }, 120_000)
})

describe('a listing that goes wrong', () => {
  test('leaves an unbuilt filter open, and is tried again', async () => {
    const origin = table(...range(100))
    const paused = origin.pause()
    const cache = testCache({ bloom: origin.bloom() })
    await paused.reached
    expect(cache.bloom.info().state).toBe('building')
    expect(await denied(cache, [0, 99, ...ABSENT])).toEqual([])
    const cause = new Error('lost the database')
    const ready = cache.ready()
    await new Promise(setImmediate)
    paused.fail(cause)
    await expect(ready).rejects.toMatchObject({ code: 'FILTER_FAILED', cause })
    expect(cache.errors).toMatchObject([{ code: 'FILTER_FAILED' }])
    expect(await denied(cache, [0, 99, ...ABSENT])).toEqual([])
    await expectComplete(cache, origin.rows)
    await cache.ready()
  })

  test('gives way to another process when it hangs, and is ignored if it wakes', async () => {
    const origin = table(...range(100))
    const paused = origin.pause()
    const name = uniqueName()
    const tiers = memoryAndRedis(redis.server.url, { timeout: '5s' })
    const hung = testCache({ name, tiers, loadTimeout: 200, bloom: origin.bloom() })
    await paused.reached
    origin.rows.add('later')
    const [other] = await redis.fleet(1, { name, bloom: origin.bloom() })
    expect(hung.errors[0].message).toMatch(/keys\(\) gave no key for 200 ms/)
    paused.resume()
    await hung.ready()
    for (const cache of [hung, other]) await expectComplete(cache, origin.rows)
  })
})

describe('a bitmap in Redis', () => {
  test('is built by another process when its builder vanishes, and not replaced if that returns', async () => {
    const origin = table(...range(100))
    const name = uniqueName()
    const { cache, proxy } = await proxiedCache(redis.server, { name })
    const paused = origin.pause()
    cache.namespace('p', { bloom: origin.bloom() })
    await paused.reached
    proxy.cut()
    origin.rows.add('later')
    const [other] = await redis.fleet(1, { name })
    await other.namespace('p', { bloom: origin.bloom() }).ready()
    proxy.heal()
    await eventually(() => expect(cache.stats().tiers.redis.state).toBe('up'))
    paused.resume()
    for (const each of [cache, other]) await expectComplete(each.namespace('p'), origin.rows)
  })

  test.each(Object.keys(DAMAGE) as (keyof typeof DAMAGE)[])('is not believed after damage: %s', async (how) => {
    for (const suffix of ['filter/', ':live']) {
      const origin = table(...range(500))
      const config = { name: uniqueName(), bloom: origin.bloom() }
      const [first] = await redis.fleet(1, config)
      const [key] = await redis.server.admin.keys(`${config.name}:*${suffix}`)
      await DAMAGE[how](key)
      origin.rows.add('new')
      expect(await first.delete('new')).toEqual({ synced: true })
      for (const cache of [first, ...(await redis.fleet(1, config))]) await expectComplete(cache, origin.rows)
    }
  })

  test.each(['intact', 'evict', 'zeroes'] as const)('keeps writes made during a build, when left %s', async (how) => {
    const origin = table(...range(100))
    const config = { name: uniqueName(), bloom: origin.bloom() }
    const [writer] = await redis.fleet(1, config)
    const { cache: builder, proxy } = await proxiedCache(redis.server, config)
    const paused = origin.pause()
    const building = builder.bloom.rebuild()
    await paused.reached
    // The builder does not hear of them, so only Redis can keep them.
    proxy.subscribers[0].set('hold', 'down')
    for (const key of range(100, 100)) origin.rows.add(key)
    await writer.deleteMany(range(100, 100))
    if (how !== 'intact') await DAMAGE[how]((await redis.server.admin.keys(`${config.name}:*:next`))[0])
    paused.resume()
    await building
    proxy.heal()
    for (const cache of await redis.fleet(1, config)) await expectComplete(cache, origin.rows)
  })

  test('is built again after FLUSHALL', async () => {
    const origin = table(...range(100))
    const config = { name: uniqueName(), bloom: origin.bloom() }
    const [a, b] = await redis.fleet(2, config)
    await redis.server.admin.flushall()
    origin.rows.add('new')
    await a.delete('new')
    await eventually(async () => expect(await redis.server.admin.keys(`${config.name}:*:live`)).toHaveLength(1))
    for (const cache of [a, b, ...(await redis.fleet(1, config))]) await expectComplete(cache, origin.rows)
  })

  test('is not believed from an older snapshot, even when its writers have gone', async () => {
    const server = await RedisServer.start()
    onTestFinished(() => server.stop())
    const origin = table(...range(100))
    const config = { name: uniqueName(), bloom: origin.bloom(), tiers: memoryAndRedis(server.url, { timeout: '5s' }) }
    const [writer] = await redis.fleet(1, config)
    await server.admin.save()
    origin.rows.add('new')
    await writer.delete('new')
    await writer.close()
    await server.kill()
    await server.up()
    for (const cache of await redis.fleet(1, config)) await expectComplete(cache, origin.rows)
  })
})

describe('a process that is cut off', () => {
  test.each(['reset', 'silent'])('stops refusing, and catches up when it is back: %s', async (fault) => {
    const origin = table(...range(100))
    const config = { name: uniqueName(), bloom: origin.bloom(), maxLag: 500 }
    const [writer] = await redis.fleet(1, config)
    const { cache, proxy } = await proxiedCache(redis.server, config)
    if (fault === 'reset') proxy.cut()
    else proxy.subscribers[0].set('hold', 'down')
    origin.rows.add('new')
    await writer.delete('new')
    await new Promise((resolve) => setTimeout(resolve, config.maxLag + 5))
    expect(cache.bloom.info().state).toBe('unsure')
    const asked = denied(cache, ['new', ...ABSENT])
    proxy.heal()
    expect(await asked).toEqual([])
    await expectComplete(cache, origin.rows)
  })

  test.each([
    ['a filter', true],
    ['no filter', false],
  ])('delivers the keys that it wrote meanwhile, with %s of its own', async (_, configured) => {
    const origin = table(...range(100))
    const config = { name: uniqueName(), bloom: origin.bloom() }
    const [other] = await redis.fleet(1, config)
    const { cache, proxy } = await proxiedCache(redis.server, configured ? config : { name: config.name })
    proxy.cut()
    origin.rows.add('new')
    expect(await cache.delete('new')).toEqual({ synced: false })
    proxy.heal()
    await eventually(() => expect(cache.stats().tiers.redis.held).toBe(0))
    for (const reader of [...(await redis.fleet(1, config)), other]) await expectComplete(reader, origin.rows)
  })

  test.each(['cut off', 'deaf'])('admits its keys to a filter that appeared while it was %s', async (fault) => {
    const origin = table(...range(100))
    const config = { name: uniqueName(), bloom: origin.bloom() }
    const { cache, proxy } = await proxiedCache(redis.server, { name: config.name })
    if (fault === 'cut off') proxy.cut()
    else proxy.subscribers[0].set('hold', 'down')
    await redis.fleet(1, config)
    origin.rows.add('new')
    await cache.delete('new')
    proxy.heal()
    await eventually(() => expect(cache.stats().tiers.redis.held).toBe(0))
    for (const reader of await redis.fleet(1, config)) await expectComplete(reader, origin.rows)
  })
})

test('a key written while the namespace is disabled, or before the first connection, is admitted', async () => {
  const origin = table(...range(100))
  const config = { name: uniqueName(), bloom: origin.bloom() }
  await redis.fleet(1, config)
  const tiers = memoryAndRedis(redis.server.url, { timeout: '5s' })
  await testCache({ name: config.name, tiers }).delete('early')
  await testCache({ ...config, tiers, enabled: false }).set('disabled', 1)
  for (const reader of await redis.fleet(1, config)) await expectComplete(reader, ['early', 'disabled'])
})
