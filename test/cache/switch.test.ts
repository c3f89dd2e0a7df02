import { expect, it, onTestFinished, vi } from 'vitest'
import { memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import { heard, times } from '../support/in-step.js'
import { TcpProxy } from '../support/proxy.js'

const redis = useRedis()

it('reads and stores nothing while disabled, from the same tick on', async () => {
  const [cache, other] = await redis.fleet(2)
  await cache.set('k', 'cached')
  cache.disable()
  expect([cache.enabled, other.enabled, cache.peek('k')]).toEqual([false, true, undefined])
  expect([await cache.get('k'), await cache.has('k'), await cache.inspect('k')]).toEqual([undefined, false, undefined])
  const load = vi.fn(async ({ key, signal }) => [key, signal.aborted])
  expect(await Promise.all(times(3, () => cache.getOrSet('k', load)))).toEqual(times(3, () => ['k', false]))
  expect(load).toHaveBeenCalledTimes(3)
  cache.enable()
  expect([await cache.get('k'), await other.get('k')]).toEqual(['cached', 'cached'])
})

it.each(['set', 'delete', 'expire', 'deleteByTag', 'clear'])(
  'lets %s through, so that nobody meets the old value',
  async (call) => {
    const [cache, other] = await redis.fleet(2, { tags: ['k'] })
    for (const each of [cache, other]) await each.getOrSet('k', () => 'old')
    cache.disable()
    expect(await cache[call]('k', 'new')).toEqual({ synced: true })
    cache.enable()
    await heard(cache, other)
    expect([await cache.get('k'), await other.get('k')]).toEqual([undefined, undefined])
  },
)

it('does not store a load that began before it was disabled', async () => {
  const cache = testCache()
  const slow = gatedLoader()
  const answer = cache.getOrSet('k', slow.load)
  cache.disable()
  slow.finish('v')
  expect(await answer).toBe('v')
  cache.enable()
  expect(await cache.has('k')).toBe(false)
})

it('covers a namespace, each handle on it and what is nested in it, and nothing else', async () => {
  const cache = testCache()
  await Promise.all([
    cache.set('k', 1),
    cache.namespace('b').set('k', 2),
    cache.namespace('a').namespace('inner').set('k', 3),
  ])
  cache.namespace('a').disable()
  const a = cache.namespace('a', { ttl: 5 })
  const all = [cache, cache.namespace('b'), a, a.namespace('inner'), a.namespace('later', { enabled: true })]
  expect(all.map(({ enabled }) => enabled)).toEqual([true, true, false, false, false])
  expect(all.map((each) => each.peek('k'))).toEqual([1, 2, undefined, undefined, undefined])
  a.enable()
  expect(all.every(({ enabled }) => enabled)).toBe(true)
})

it("keeps a namespace's own state through the cache's", () => {
  const cache = testCache()
  const [configured, called, plain] = [
    cache.namespace('a', { enabled: false }),
    cache.namespace('b'),
    cache.namespace('c'),
  ]
  called.disable()
  cache.disable()
  plain.enable()
  expect(plain.enabled).toBe(false)
  cache.enable()
  expect([configured, called, plain].map(({ enabled }) => enabled)).toEqual([false, false, true])
})

it('starts disabled without connecting, until it has to invalidate', async () => {
  const proxy = await TcpProxy.start(redis.server.port)
  onTestFinished(() => proxy.stop())
  const name = uniqueName()
  const cache = testCache({ name, enabled: false, tiers: memoryAndRedis(proxy.url, { timeout: '5s' }) })
  await cache.ready()
  expect([await cache.getOrSet('k', () => 1), await cache.get('k')]).toEqual([1, undefined])
  const [other] = await redis.fleet(1, { name })
  await Promise.all([other.set('k', 'old'), other.set('kept', 1)])
  expect(proxy.pipes.size).toBe(0)
  expect(await cache.set('k', 'new')).toEqual({ synced: true })
  cache.enable()
  expect([await cache.get('k'), await cache.get('kept')]).toEqual([undefined, 1])
})

it('stays off after close, and refuses unknown options', async () => {
  const cache = testCache()
  for (const options of [true, { everywere: true }, { everywhere: 'yes' }])
    expect(() => cache.disable(options as never)).toThrow('{ everywhere: true }')
  expect(cache.enabled).toBe(true)
  await cache.close()
  cache.enable()
  expect([cache.enabled, cache.namespace('n').enabled]).toEqual([false, false])
})
