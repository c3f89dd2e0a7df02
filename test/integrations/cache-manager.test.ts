import { createCache as createManager } from 'cache-manager'
import Keyv from 'keyv'
import { afterEach, expect, test, vi } from 'vitest'
import { cacheManagerStore } from '../../src/integrations/cache-manager/index.js'
import { eventually, testCache, useRedis } from '../support/caches.js'

const redis = useRedis()
const managerOf = (cache, options = {}) => createManager({ stores: [cacheManagerStore(cache)], ...options })

afterEach(() => {
  vi.useRealTimers()
  vi.restoreAllMocks()
})

async function exercise(manager: ReturnType<typeof createManager>) {
  const seen: unknown[] = []
  const keys = ['default', 'own', 'endless', 'null', 'x', 'y', 'missing']
  await manager.set('default', 0)
  await manager.set('own', '', 100_000)
  await manager.set('endless', { a: [1] }, 0)
  await manager.set('null', null, 100_000)
  await manager.mset([
    { key: 'x', value: false },
    { key: 'y', value: 'y', ttl: 100_000 },
  ])
  for (const step of [0, 2000, 60_000, 3_600_000]) {
    vi.advanceTimersByTime(step)
    seen.push(await manager.mget(keys))
    for (const key of keys) seen.push(await manager.get(key), await manager.ttl(key))
  }
  seen.push(await manager.wrap('w', () => 1), await manager.wrap('w', () => 2, { raw: true }))
  await manager.mset(['a', 'b', 'c', 'd'].map((key) => ({ key, value: key })))
  seen.push(await manager.del('a'), await manager.mdel(['b', 'c']), await manager.mget(['a', 'b', 'c', 'd']))
  seen.push(await manager.clear(), await manager.mget(['d', 'endless']))
  return seen
}

test('every call of cache-manager answers as it does on Keyv', async () => {
  vi.useFakeTimers()
  const start = Date.now()
  const onKeyv = await exercise(createManager({ stores: [new Keyv()], ttl: 1000 }))
  vi.setSystemTime(start)
  expect(await exercise(managerOf(testCache({ jitter: 0 }), { ttl: 1000 }))).toEqual(onKeyv)
})

test("with no TTL anywhere, the cache's own applies", async () => {
  vi.useFakeTimers()
  const manager = managerOf(testCache({ ttl: '1m', jitter: 0 }))
  await manager.set('a', 1)
  expect(await manager.ttl('a')).toBe(Date.now() + 60_000)
})

test('wrap refreshes past its threshold, and takes no stale entry for a hit', async () => {
  vi.useFakeTimers()
  const manager = managerOf(testCache({ jitter: 0, staleIfError: '1h' }), { ttl: 1000, refreshThreshold: 300 })
  let loads = 0
  const read = () => manager.wrap('a', async () => ++loads)
  expect([await read(), await read()]).toEqual([1, 1])
  vi.advanceTimersByTime(800)
  expect(await read()).toBe(1)
  await vi.advanceTimersByTimeAsync(0)
  expect(await read()).toBe(2)
  vi.advanceTimersByTime(2000)
  expect(await read()).toBe(3)
})

test("wrap copies another process's entry into memory, and hears of its deletion", async () => {
  const [a, b] = await redis.fleet(2)
  await b.set('unrelated', 0)
  await managerOf(a).wrap('k', () => 'first')
  await eventually(async () => {
    expect(await managerOf(b).wrap('k', () => 'second')).toBe('first')
    expect(b.peek('k')).toBe('first')
  })
  await managerOf(a).del('k')
  await eventually(async () => expect(await managerOf(b).get('k')).toBeUndefined())
})

test('an unregistered class is stored as JSON, with one warning; a registered one is kept', async () => {
  class Known {
    id = 1
  }
  class Unknown {
    id = 2
  }
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  const manager = managerOf(testCache({ classes: { Known } }))
  await manager.mset([new Known(), new Unknown(), new Unknown()].map((value, key) => ({ key: `${key}`, value })))
  expect(await manager.mget(['0', '1', '2'])).toStrictEqual([new Known(), { id: 2 }, { id: 2 }])
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/Unknown.*stored as JSON/), expect.anything()]])
})

test('what JSON cannot hold either is refused, and the old value goes', async () => {
  const manager = managerOf(testCache())
  const cycle: any = {}
  cycle.self = cycle
  await manager.set('a', 1)
  await expect(manager.set('a', cycle)).rejects.toMatchObject({ code: 'UNSTORABLE' })
  expect(await manager.get('a')).toBeUndefined()
})

test('clear stays inside the namespace, and disconnect closes the cache', async () => {
  const cache = testCache()
  const manager = managerOf(cache.namespace('legacy'))
  await cache.set('a', 1)
  await manager.clear()
  expect(await cache.get('a')).toBe(1)
  await manager.disconnect()
  expect(cache.enabled).toBe(false)
})

test('it also works wrapped in Keyv 5, as older versions of @nestjs/cache-manager do', async () => {
  const manager = createManager({ stores: [new Keyv({ store: cacheManagerStore(testCache()) })] })
  expect([await manager.wrap('a', () => 1), await manager.wrap('a', () => 2)]).toEqual([1, 1])
  await manager.del('a')
  expect(await manager.mget(['a'])).toEqual([undefined])
})

test('anything but a cache is refused', () => {
  expect(() => cacheManagerStore({ ttl: '1m' } as never)).toThrow('takes what createCache() returns')
})
