import { AsyncLocalStorage, createHook } from 'node:async_hooks'
import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import Redis from 'ioredis'
import Redis5 from 'ioredis5'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { createCache } from '../../src/index.js'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { faultyTier } from '../support/faulty-tier.js'
import { gatedLoader } from '../support/gate.js'
import { fakeTime, heard, times, warnings, watch } from '../support/in-step.js'
import { mapTier } from '../support/map-tier.js'
import { RedisServer } from '../support/redis-server.js'
import { keysUpTo } from '../support/rig.js'

const redis = useRedis()

/** Runs a script that has to end by itself. */
function run(body: string) {
  const script = `const { createCache } = await import('${new URL('../../src/index.ts', import.meta.url).href}')
    const tiers = [{ type: 'memory' }, { type: 'redis', url: '${redis.server.url}', timeout: '5s' }]
    const name = '${uniqueName()}'
    ${body}`
  const options = { timeout: 25_000, cwd: fileURLToPath(new URL('../..', import.meta.url)) }
  return promisify(execFile)(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], options)
}

async function ownServer() {
  const server = await RedisServer.start()
  onTestFinished(() => server.stop())
  return server
}

describe('a script ends by itself', () => {
  it('with a memory cache that is never closed, which loads neither ioredis nor bloom-filters', async () => {
    const { stdout, stderr } = await run(`
      const { createRequire } = await import('node:module')
      const loaded = () => ['ioredis', 'bloom-filters'].filter((name) =>
        Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('/node_modules/' + name + '/')))
      const cache = createCache({ staleWhileRevalidate: '1h', maxConcurrentLoads: 2 })
      await cache.getOrSet('k', () => 'v')
      await cache.expire('k')
      console.log(await cache.getOrSet('k', () => new Promise(() => {})), loaded())
      const full = createCache({ name, tiers, bloom: { capacity: 10, keys: () => [1] } })
      await full.ready()
      await full.close()
      console.log(loaded())`)
    expect([stdout, stderr]).toEqual(["v []\n[ 'ioredis', 'bloom-filters' ]\n", ''])
  })

  it('with Redis, after close, also one that comes before the connection', async () => {
    const { stdout, stderr } = await run(`
      await createCache({ name, tiers }).close()
      const cache = createCache({ name, tiers })
      console.log(await cache.getOrSet('k', () => 'v'), await cache.set('k', 1))
      await cache.close()`)
    expect([stdout, stderr]).toEqual(['v { synced: true }\n', ''])
  })

  it('with a disabled cache that had to invalidate, and is never closed', async () => {
    const { stdout } = await run(`console.log(await createCache({ name, tiers, enabled: false }).delete('k'))`)
    expect(stdout).toBe('{ synced: true }\n')
  })

  it('after a refresh has failed with nobody listening', async () => {
    const { stdout, stderr } = await run(`
      const cache = createCache({ staleWhileRevalidate: '1h' })
      await cache.set('k', 'old')
      await cache.expire('k')
      console.log(await cache.getOrSet('k', () => Promise.reject(new Error('origin down'))))
      await new Promise((resolve) => setTimeout(resolve, 150))
      console.log(await cache.getOrSet('k', () => 'new'))
      await new Promise(setImmediate)
      console.log(await cache.get('k'))`)
    expect(stdout).toBe('old\nold\nnew\n')
    expect(stderr).toMatch(/TiercacheWarning: Refreshing "k" .*origin down/)
  })
})

describe('failures in the background', () => {
  it('become one warning when nobody listens, and none when somebody does', async () => {
    const advance = fakeTime()
    const warned = warnings()
    const config = { ttl: 10, staleWhileRevalidate: '1h' }
    const [deaf, listened] = [createCache(config), testCache(config)]
    for (const cache of [deaf, listened]) {
      await Promise.all(times(20, (key) => cache.set(key, 'old')))
      await advance(10)
      await Promise.all(times(20, (key) => cache.getOrSet(key, () => Promise.reject(new Error('origin down')))))
      await advance()
    }
    expect(warned).toEqual([expect.stringContaining('origin down')])
    expect(listened.errors.map(({ code }) => code)).toEqual(times(20, () => 'LOAD_FAILED'))
  })

  it.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', async () => JSON.parse('{')],
  ])('include a listener that %s, which harms neither the call nor the next listener', async (_, listener) => {
    const warned = warnings()
    const [cache] = await redis.fleet(1)
    const names = ['hit', 'miss', 'load', 'write', 'tierCall'] as const
    const reached = new Set<string>()
    for (const name of [...names, 'error'] as const) {
      cache.on(name, listener)
      cache.on(name, () => reached.add(name))
    }
    expect([await cache.getOrSet('k', () => 1), await cache.get('k'), await cache.delete('k')]).toEqual([
      1,
      1,
      { synced: true },
    ])
    await eventually(() => expect(warned).toHaveLength(1))
    expect(reached).toEqual(new Set([...names, 'error']))
    expect(new Set(cache.errors.map(({ code }) => code))).toEqual(new Set(['LISTENER_FAILED']))
  })

  it.each([undefined, null, 'text', Symbol('odd'), Object.create(null)])(
    'include a refresh that throws %o',
    async (thrown) => {
      const cache = testCache({ staleWhileRevalidate: '1h' })
      await cache.set('k', 'old')
      await cache.expire('k')
      expect(await cache.getOrSet('k', () => Promise.reject(thrown))).toBe('old')
      await eventually(() => expect(cache.errors).toHaveLength(1))
      expect(cache.errors[0].cause).toBe(thrown)
    },
  )
})

describe('close', () => {
  it('returns with Redis frozen, and the calls under way end', async () => {
    const server = await ownServer()
    const cache = testCache({ name: 'app', tiers: memoryAndRedis(server.url, { timeout: '1s' }) })
    await cache.ready()
    server.freeze()
    const calls = Promise.all([cache.set('a', 1), cache.getOrSet('b', () => 'loaded'), cache.clear()])
    const startedAt = performance.now()
    await cache.close()
    expect(performance.now() - startedAt).toBeLessThan(6000)
    expect(await calls).toEqual([{ synced: false }, 'loaded', { synced: false }])
  })

  it('delivers the writes that came before it, and leaves no connection', async () => {
    const server = await ownServer()
    const cache = testCache({ name: 'app', tiers: memoryAndRedis(server.url, { timeout: '5s' }) })
    await cache.ready()
    const setting = cache.set('k', 1)
    await Promise.all([cache.close(), cache[Symbol.asyncDispose]()])
    expect([await setting, await server.admin.exists('app:/:k')]).toEqual([{ synced: true }, 1])
    await eventually(async () => expect(await server.admin.info('clients')).toContain('connected_clients:1\r'))
    expect([await cache.getOrSet('k', () => 2), await cache.delete('k')]).toEqual([2, { synced: false }])
  })

  it.each([
    ['deleteMany', (cache, keys) => cache.deleteMany(keys)],
    ['setMany', (cache, keys) => cache.setMany(keys.map((key) => [key, 'new']))],
  ])('lets a long %s that came before it take every old value away', async (_, change) => {
    const [cache, other] = await redis.fleet(2)
    const keys = keysUpTo(1001)
    await cache.setMany(keys.map((key) => [key, 'old']))
    const [outcome] = await Promise.all([change(cache, keys), cache.close()])
    expect(await other.getMany(keys)).not.toContain('old')
    expect([outcome, await cache.delete('k')]).toEqual([{ synced: true }, { synced: false }])
  })

  it('closes the slowest tier first, so that what it replays reaches the faster ones', async () => {
    const [fast, slow] = [mapTier(), faultyTier(mapTier())]
    const cache = testCache({ name: 'app', tiers: [fast, slow] })
    await cache.set('k', 'old')
    slow.fault = () => Promise.reject(new Error('down'))
    expect(await cache.delete('k')).toEqual({ synced: false })
    // Another process copies the old value forward.
    const other = testCache({ name: 'app', tiers: [fast, slow] })
    slow.fault = undefined
    expect(await other.get('k')).toBe('old')
    await cache.close()
    expect(await other.get('k')).toBeUndefined()
  })
})

describe("the user's own client", () => {
  it('is refused if its keyPrefix has a line feed, which would split the keys in a message', () => {
    const client = new Redis({ lazyConnect: true, keyPrefix: 'a\nb:' })
    expect(() => createCache({ name: 'app', tiers: [{ type: 'redis', client }] })).toThrow('line feed')
  })

  it.each([
    ['ioredis 6', Redis],
    ['another copy, ioredis 5', Redis5 as unknown as typeof Redis],
  ])('from %s works with a keyPrefix, and stays open and unchanged', async (_, Client) => {
    const server = await ownServer()
    const client = new Client(server.url, { keyPrefix: 'team:' })
    onTestFinished(() => client.disconnect())
    await client.set('mine', 'kept')
    const options = { ...client.options }
    const [a, b] = await redis.fleet(2, {
      name: 'app',
      tiers: [{ type: 'memory' }, { type: 'redis', client, timeout: '5s' }],
    })
    await a.getOrSet('k', () => 1)
    expect(await b.get('k')).toBe(1)
    await a.set('k', 2)
    await heard(a, b)
    expect(await b.get('k')).toBe(2)
    expect((await server.admin.keys('*')).filter((key) => !key.startsWith('team:app:'))).toEqual(['team:mine'])
    await a.clear()
    await heard(a, b)
    expect(await b.get('k')).toBeUndefined()
    await eventually(async () => expect(await server.admin.exists('team:app:/:k')).toBe(0))
    await Promise.all([a.close(), b.close()])
    expect([await client.get('mine'), client.options, a.errors]).toEqual(['kept', options, []])
  })
})

it('touches only keys and channels under its name', async () => {
  const server = await ownServer()
  await server.admin.acl(
    'SETUSER',
    'guest',
    'on',
    '>pw',
    '~app:*',
    'resetchannels',
    '&app:*',
    '+@all',
    '-flushall',
    '-flushdb',
    '-keys',
  )
  await server.admin.mset('other', 1, 'app', 2, 'app2:/:k', 3)
  const tiers = memoryAndRedis(server.url.replace('//', '//guest:pw@'), { timeout: '5s' })
  const [cache] = await redis.fleet(1, { name: 'app', tiers, tags: ['t'] })
  await cache.getOrSet('k', () => 1)
  const outcomes = [await cache.set('j', 1), await cache.expire('j'), await cache.deleteByTag('t'), await cache.clear()]
  await eventually(async () => expect(await server.admin.exists('app:/:k')).toBe(0))
  expect([outcomes, cache.errors]).toEqual([times(4, () => ({ synced: true })), []])
  expect(await server.admin.mget('other', 'app', 'app2:/:k')).toEqual(['1', '2', '3'])
  expect(await server.admin.acl('LOG')).toEqual([])
})

describe('request context', () => {
  const request = new AsyncLocalStorage<number>()

  it.each(['memory', 'Redis'])("is each queued or refreshing loader's own, on %s", async (kind) => {
    const config = { maxConcurrentLoads: 2, staleWhileRevalidate: '1h' }
    const [cache] = kind === 'Redis' ? await redis.fleet(1, config) : [testCache(config)]
    const seen: unknown[][] = []
    const load = async ({ key }) => {
      seen.push([key, request.getStore()])
      await new Promise(setImmediate)
      return key
    }
    const readAll = () => Promise.all(times(10, (key) => request.run(key, () => cache.getOrSet(key, load))))
    await readAll()
    await Promise.all(times(10, (key) => cache.expire(key)))
    await readAll()
    await eventually(() => expect(seen).toHaveLength(20))
    expect(seen.filter(([key, context]) => key !== context)).toEqual([])
  })

  it("is the waiter's own when it takes over from another process", async () => {
    const [a, b] = await redis.fleet(2)
    const first = gatedLoader()
    watch(request.run(1, () => a.getOrSet('k', first.load)))
    await first.began
    const second = request.run(2, () => b.getOrSet('k', () => request.getStore()))
    await eventually(() => expect(b.stats().misses).toBe(1))
    first.fail(new Error('origin down'))
    expect(await second).toBe(2)
  })

  it('is retained by no timer or socket that outlives the request', async () => {
    const retaining = new Map<number, string>()
    const hook = createHook({
      init: (id, type) => /Timeout|TCPWRAP/.test(type) && request.getStore() && retaining.set(id, type),
      destroy: (id) => void retaining.delete(id),
    }).enable()
    onTestFinished(() => void hook.disable())
    await request.run(1, async () => {
      const [cache] = await redis.fleet(1)
      await cache.getOrSet('k', () => 1)
      await cache.set('k', 2)
      await cache.clear()
    })
    await eventually(() => expect([...retaining.values()]).toEqual([]), 500)
  })
})

it('piles up no timers or state when 10,000 refreshed keys pass through three entries', async () => {
  const advance = fakeTime()
  const cache = testCache({
    tiers: [{ type: 'memory', maxEntries: 3 }],
    ttl: 100,
    refreshAhead: 0.5,
    staleWhileRevalidate: '1h',
  })
  for (let key = 0; key < 10_000; key++) {
    await cache.getOrSet(key, () => key)
    vi.advanceTimersByTime(60)
    await cache.getOrSet(key, () => key)
  }
  await advance()
  expect(cache.stats()).toMatchObject({ loads: 20_000, tiers: { memory: { entries: 3 } } })
  expect(vi.getTimerCount()).toBe(1)
  expect((cache as any).scope.flights.any).toBe(false)
  await cache.close()
  expect(vi.getTimerCount()).toBe(0)
})
