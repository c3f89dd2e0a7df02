import { describe, expect, it, vi } from 'vitest'
import type { Cache, CacheEvents } from '../../src/index.js'
import { testCache, useRedis } from '../support/caches.js'
import { fakeTime, never } from '../support/in-step.js'

const redis = useRedis()

function record(cache: Cache<any>, ...names: (keyof CacheEvents)[]) {
  const events: [string, any][] = []
  for (const name of names) cache.on(name, (payload) => events.push([name, payload]))
  return events
}

it('tells the life of an entry', async () => {
  const cache = testCache({ tiers: [{ type: 'memory', maxEntries: 1 }] })
  const events = record(cache, 'hit', 'miss', 'load', 'write', 'evict')
  const rows = cache.namespace('a').namespace('b')
  const error = new Error('origin down')
  await rows.getOrSet(1, () => 'v')
  await rows.get(1)
  await cache.set('k', 1)
  await cache.expire('k')
  await cache.getOrSet('k', () => Promise.reject(error)).catch(() => {})
  const [row, root] = [
    { namespace: 'a/b', key: '1' },
    { namespace: '', key: 'k' },
  ]
  expect(events).toEqual([
    ['miss', row],
    ['load', { namespace: 'a/b', keys: [1], duration: expect.any(Number), failed: false }],
    ['hit', { ...row, tier: 'memory' }],
    ['write', { ...root, operation: 'set' }],
    ['evict', { ...row, tier: 'memory' }],
    ['write', { ...root, operation: 'expire' }],
    ['miss', root],
    ['load', { namespace: '', keys: ['k'], duration: expect.any(Number), failed: true, error }],
  ])
})

it.each([
  ['revalidate', { staleWhileRevalidate: '1h' }, never],
  ['error', { staleIfError: '1h' }, () => JSON.parse('{')],
  ['timeout', { staleIfError: '1h', softTimeout: 5 }, never],
])('gives %s as the reason for a stale answer', async (reason, config, load) => {
  const advance = fakeTime()
  const cache = testCache(config)
  const events = record(cache, 'stale')
  await cache.set('k', 1)
  await cache.expire('k')
  await Promise.all([cache.getOrSet('k', load), advance(5)])
  expect(events).toEqual([['stale', { namespace: '', key: 'k', reason }]])
})

it('tells of each call to a shared tier', async () => {
  const [cache] = await redis.fleet(1)
  const events = record(cache, 'tierCall')
  await cache.getOrSet('k', () => 1)
  await cache.delete('k')
  await cache.clear()
  expect(events.map(([, { tier, operation, failed }]) => [tier, operation, failed])).toEqual(
    ['read', 'fill', 'write', 'mark'].map((operation) => ['redis', operation, false]),
  )
})

it('gives a namespace its own events and those nested in it, until it stops listening', async () => {
  const cache = testCache()
  const listener = vi.fn()
  const stop = cache.namespace('a').on('miss', ({ namespace }) => listener(namespace))
  const others = record(cache, 'miss')
  for (const each of [cache, cache.namespace('ab'), cache.namespace('a'), cache.namespace('a').namespace('b')])
    await each.get('k')
  stop()
  stop()
  await cache.namespace('a').get('k')
  expect([listener.mock.calls, others.length]).toEqual([[['a'], ['a/b']], 5])
})

it.each(['miss', 'load', 'evict'] as const)('stays right when a listener for %s writes to the cache', async (name) => {
  const cache = testCache({ tiers: [{ type: 'memory', maxEntries: 2 }] })
  await cache.setMany([
    ['a', 1],
    ['b', 2],
  ])
  const stop = cache.on(name, () => {
    stop()
    return cache.set('k', 'newer')
  })
  await cache.getOrSet('k', () => 'loaded')
  expect(cache.peek('k')).toBe('newer')
  await cache.deleteMany(['a', 'b', 'k'])
  expect(cache.stats().tiers.memory).toMatchObject({ entries: 0, bytes: 0 })
  await Promise.all(['x', 'y', 'z'].map((key) => cache.set(key, key)))
  expect(['x', 'y', 'z'].map((key) => cache.peek(key))).toEqual([undefined, 'y', 'z'])
})

it('refuses an unknown event, and lists the known', () => {
  for (const name of ['hits', 'constructor'])
    expect(() => testCache().on(name as never, () => {})).toThrow(/one of hit, miss/)
  expect(() => testCache().on('hit', undefined as never)).toThrow('give a function')
})

describe('intercept', () => {
  it('runs around the loads of its namespace, the latest outermost, until it is undone', async () => {
    const cache = testCache()
    const steps: unknown[] = []
    const trace = (name: string) => async (call, load) => {
      steps.push([name, call])
      return load().finally(() => steps.push(name))
    }
    const undo = cache.intercept(trace('first'))
    cache.namespace('a').intercept(trace('second'))
    for (const value of [1, 2]) expect(await cache.namespace('a').getOrSet('k', () => value)).toBe(1)
    undo()
    await cache.getOrSet('k', () => 1)
    const call = { namespace: 'a', keys: ['k'] }
    expect(steps).toEqual([['second', call], ['first', call], 'first', 'second'])
  })

  it('fails the load if it throws, and leaves the key free', async () => {
    const cache = testCache()
    const undo = cache.intercept(() => JSON.parse('{'))
    await expect(cache.getOrSet('k', () => 1)).rejects.toBeInstanceOf(SyntaxError)
    undo()
    expect(await cache.getOrSet('k', () => 2)).toBe(2)
  })
})
