import fc from 'fast-check'
import type Redis from 'ioredis'
import { describe, expect, it, vi } from 'vitest'
import { eventually, testCache, uniqueName, useRedis } from '../support/caches.js'
import { damaged } from '../support/damage.js'
import { heardFrom, PATIENT } from '../support/rig.js'

const redis = useRedis()

async function pair(config = {}) {
  const name = uniqueName()
  const [a, b] = await redis.fleet(2, { name, ...config })
  return { name, a, b, admin: redis.server.admin }
}

/** A cache of that name with no memory, so that every read decodes. */
async function bare(name: string, options = {}) {
  const cache = testCache({ name, tiers: [{ type: 'redis', url: redis.server.url, ...PATIENT, ...options }] })
  await cache.ready()
  return cache
}

const garbage: Record<string, (admin: Redis, key: string) => Promise<unknown>> = {
  'foreign JSON': (admin, key) => admin.set(key, '{"value":"wrong","expires":null}'),
  'binary noise': (admin, key) => admin.set(key, Buffer.from([0xff, 0, 10, 0xfe, 32, 76, 88])),
  'an empty string': (admin, key) => admin.set(key, ''),
  'a huge number': (admin, key) => admin.set(key, '99999999999'),
  'a negative number': (admin, key) => admin.set(key, '-5'),
  'something like a lease': (admin, key) => admin.set(key, `L${'9'.repeat(60)}`),
  'a list': (admin, key) => admin.multi().del(key).rpush(key, 'x').exec(),
  'a hash': (admin, key) => admin.multi().del(key).hset(key, 'epoch', '1', '8x1:live', 'x').exec(),
  'a sorted set': (admin, key) => admin.multi().del(key).zadd(key, '-inf', 'epoch', '-inf', 'head').exec(),
}

describe.each(Object.keys(garbage))('%s', (kind) => {
  it("at an entry's key is a miss, which a load or a write repairs", async () => {
    const { name, a, b, admin } = await pair()
    for (const key of ['load', 'set', 'delete', 'expire']) await garbage[kind](admin, `${name}:/:${key}`)
    expect([await a.get('load'), await a.has('load'), await a.inspect('load')]).toEqual([undefined, false, undefined])
    const loader = vi.fn(() => 'right')
    expect(await Promise.all([a, b].map((cache) => cache.getOrSet('load', loader)))).toEqual(['right', 'right'])
    expect(loader).toHaveBeenCalledTimes(1)
    const results = await Promise.all([a.set('set', 'right'), a.delete('delete'), a.expire('expire')])
    expect(results).toEqual(Array(3).fill({ synced: true }))
    expect(await (await bare(name)).getMany(['load', 'set', 'delete', 'expire'])).toEqual([
      'right',
      'right',
      undefined,
      undefined,
    ])
    expect(a.errors.filter((error) => error.code !== 'BAD_ENTRY')).toEqual([])
  })

  it("in place of a load's lease is not overwritten, and fails no call", async () => {
    const { name, a, admin } = await pair()
    expect(await a.getOrSet('k', () => garbage[kind](admin, `${name}:/:k`).then(() => 'first'))).toBe('first')
    expect(await (await bare(name)).getOrSet('k', () => 'second')).toBe('second')
  })

  it.each(['feed', 'feed?', 'witness:*', 'ledger'])('at the %s revives nothing, and the cache goes on', async (own) => {
    const { name, a, b, admin } = await pair()
    await a.set('gone', 'old', { tags: ['t'] })
    await a.set('changed', 'old')
    await heardFrom(a, b)
    await b.getMany(['gone', 'changed'])
    await a.deleteByTag('t')
    const key = `${name}:/#{0}${own}`
    for (const target of own.endsWith('*') ? await admin.keys(key) : [key]) await garbage[kind](admin, target)

    expect(await a.delete('changed')).toEqual({ synced: true })
    await heardFrom(b, a)
    await heardFrom(a, b)
    const fresh = await bare(name)
    for (const cache of [a, b, fresh]) expect(await cache.getMany(['gone', 'changed'])).toEqual([undefined, undefined])
    await eventually(async () => {
      await a.set('after', 'new')
      expect(await fresh.get('after')).toBe('new')
    })
    expect([...a.errors, ...b.errors]).toEqual([])
  })

  it.each(['/n', '/n:*'])("at the filter's key %s denies no key", async (own) => {
    const { name, a, b, admin } = await pair()
    const rows = new Set(['first'])
    const options = { bloom: { capacity: 100, keys: () => [...rows] } }
    const writer = a.namespace('n', options)
    await a.ready()
    const targets = await admin.keys(`${name}:/#{0}filter${own}`)
    expect(targets).toHaveLength(1)
    await garbage[kind](admin, targets[0])
    rows.add('second')
    expect(await writer.delete('second')).toEqual({ synced: true })
    const reader = b.namespace('n', options)
    await b.ready()
    expect(await Promise.all([...rows].map((key) => reader.getOrSet(key, () => key)))).toEqual([...rows])
  })
})

describe("an entry's bytes", () => {
  const value = { id: 1, at: new Date(0), text: 'tiercache '.repeat(8) }

  it('are a miss, and reported, when cut at any length or found under another key', async () => {
    const { name, a, admin } = await pair()
    await a.set('k', value)
    const bytes = (await admin.getBuffer(`${name}:/:k`))!
    const keys = Array.from({ length: bytes.length }, (_, length) => length)
    const reader = await bare(name)
    for (const length of keys) {
      await admin.set(`${name}:/:k`, bytes.subarray(0, length))
      expect(await reader.get('k')).toBeUndefined()
    }
    await admin.set(`${name}:/:other`, bytes)
    expect(await reader.get('other')).toBeUndefined()
    expect(reader.errors.map((error) => error.code)).toEqual(Array(bytes.length).fill('BAD_ENTRY'))
  })

  it('give the right value or a miss, however they are damaged', async () => {
    const name = uniqueName()
    const { admin } = redis.server
    const [plain, deflating] = [await bare(name), await bare(name, { compressAbove: 10 })]
    const key = `${name}:/:k`
    const samples: Buffer[] = []
    const sample = async () => samples.push((await admin.getBuffer(key))!)
    const options = { tags: ['t'], staleIfError: '1h' } as const
    await plain.getOrSet('k', () => sample().then(() => value), options)
    await sample()
    await deflating.set('k', value, options)
    await sample()
    await plain.expire('k')
    await sample()
    await plain.getOrSet('k', () => sample().then(() => value), options)
    // Leases that are whole must have run out, or a load would rightly wait for them.
    for (const leased of [samples[0], samples[4]]) leased.write('0'.repeat(26), 21)

    const property = fc.asyncProperty(damaged(samples), async (bytes) => {
      await admin.set(key, bytes)
      expect([value, undefined]).toContainEqual(await plain.get('k'))
      expect([value, 'loaded']).toContainEqual(await plain.getOrSet('k', () => 'loaded', { loadTimeout: '5s' }))
    })
    await fc.assert(property, { seed: 1, numRuns: 200, endOnFailure: true })
    expect(plain.errors.filter((error) => error.code !== 'BAD_ENTRY')).toEqual([])
  })
})

describe('on the channel', () => {
  it('a message that cannot be read drops memory, since it may come from a later release', async () => {
    const { name, a, admin } = await pair()
    await a.set('k', 'v')
    await admin.publish(`${name}:/#feed:0`, '2 something new\n')
    await eventually(() => expect(a.peek('k')).toBeUndefined())
    expect(await a.get('k')).toBe('v')
  })

  it('damaged messages never cause a wrong value, a crash or an outage', async () => {
    const { name, a, b, admin } = await pair()
    const listener = admin.duplicate()
    const samples: Buffer[] = []
    listener.on('messageBuffer', (_, message) => samples.push(message))
    const channels = (await admin.pubsub('CHANNELS', `${name}:*`)) as string[]
    await listener.subscribe(...channels)
    const filtered = a.namespace('n', { bloom: { capacity: 100, keys: () => [] } })
    await a.ready()
    await Promise.all([a.set('k%', 0), a.deleteByTag(['t', 'u']), a.clear(), filtered.delete('x')])
    await a.namespace('off').disable({ everywhere: true })
    await listener.ping()
    listener.disconnect()

    let version = 0
    const burst = fc.array(fc.tuple(fc.constantFrom(...channels), damaged(samples)), { minLength: 20, maxLength: 20 })
    const property = fc.asyncProperty(burst, async (messages) => {
      await Promise.all(messages.map(([channel, message]) => admin.publish(channel, message)))
      await (++version % 2 === 0 ? a.delete('k') : a.deleteByTag('t'))
      await heardFrom(a, b)
      expect(await b.getOrSet('k', () => version, { tags: ['t'] })).toBe(version)
    })
    await fc.assert(property, { seed: 2, numRuns: 40, endOnFailure: true })
    expect([...a.errors, ...b.errors]).toEqual([])
    expect(b.enabled).toBe(true)
  })
})
