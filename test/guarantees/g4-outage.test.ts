import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { eventually, memoryAndRedis, testCache } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import type { TcpProxy } from '../support/proxy.js'
import { freePort, RedisServer } from '../support/redis-server.js'
import {
  elapsed,
  isImmediate,
  keysUpTo,
  leap,
  noticedOutage,
  ONE_TIMEOUT,
  PATIENT,
  recovered,
  rig,
} from '../support/rig.js'

type Parts = { server: RedisServer; proxy: TcpProxy }
const heal = ({ proxy }: Parts) => proxy.heal()

const outages: Record<string, [begin: (parts: Parts) => unknown, end: (parts: Parts) => unknown]> = {
  killed: [({ server }) => server.kill(), ({ server }) => server.up()],
  frozen: [({ server }) => server.freeze(), ({ server }) => server.thaw()],
  refusing: [({ proxy }) => proxy.cut(), heal],
  silent: [({ proxy }) => proxy.set('drop'), heal],
  slow: [({ proxy }) => (proxy.delay = 1000), heal],
  'read-only': [
    async ({ server }) => server.admin.replicaof('127.0.0.1', await freePort()),
    ({ server }) => server.admin.replicaof('NO', 'ONE'),
  ],
}

describe.each(Object.keys(outages))('a Redis that is %s', (name) => {
  const [begin, end] = outages[name]

  it('costs a call one timeout, then nothing, and caching resumes by itself', async () => {
    const { server, node } = await rig()
    const cache = await node()
    const states: string[] = []
    cache.on('tierState', ({ state }) => states.push(state))
    await begin({ server, proxy: cache.proxy })

    const everyCall = (key: string) =>
      Promise.all([
        cache.getOrSet(`${key}1`, () => 'loaded'),
        cache.get(`${key}2`),
        cache.set(`${key}3`, 'v'),
        cache.delete(`${key}4`),
        cache.expire(`${key}5`),
        cache.deleteByTag(key),
      ])
    const first = everyCall('a')
    expect(await elapsed(() => first)).toBeLessThan(ONE_TIMEOUT)
    expect(await first).toEqual(['loaded', undefined, ...Array(4).fill({ synced: false })])
    expect(await isImmediate(everyCall('b'))).toBe(true)
    expect(cache.errors[0]).toMatchObject({ code: 'TIER_FAILED', tier: 'redis' })

    await end({ server, proxy: cache.proxy })
    await recovered(cache)
    expect([states[0], states.at(-1)]).toEqual(['down', 'up'])
    await eventually(async () => {
      await cache.set('after', 'v')
      expect(await server.admin.exists('app:/:after')).toBe(1)
    })
  })
})

describe('a cache created while Redis is', () => {
  it('down works, says why it is not ready, and joins later with what it held', async () => {
    const server = await RedisServer.start('--save', '3600', '1')
    onTestFinished(() => server.stop())
    const config = { name: 'app', tiers: memoryAndRedis(server.url) }
    const earlier = testCache({ name: 'app', tiers: memoryAndRedis(server.url, PATIENT) })
    await earlier.setMany(['deleted', 'kept'].map((key) => [key, 'old']))
    await earlier.close()
    await server.kill('SIGTERM')

    const cache = testCache(config)
    const loader = vi.fn(() => 'loaded')
    for (let round = 0; round < 3; round++) expect(await cache.getOrSet('k', loader)).toBe('loaded')
    expect(loader).toHaveBeenCalledTimes(1)
    expect(await cache.delete('deleted')).toEqual({ synced: false })
    await expect(cache.ready()).rejects.toThrow(/ECONNREFUSED/)

    await server.up()
    await recovered(cache)
    await eventually(async () => expect(await cache.getMany(['deleted', 'kept'])).toEqual([undefined, 'old']))
  })

  it('silent answers within the time for a first connection', async () => {
    const { proxy, create } = await (await rig()).unready()
    proxy.set('drop')
    const cache = create()
    expect(await elapsed(() => cache.getOrSet('k', () => 1))).toBeLessThan(1000 + ONE_TIMEOUT)
    await expect(cache.ready()).rejects.toThrow(/no answer within/)
    proxy.heal()
    await recovered(cache)
  })
})

describe('a connection that is reset', () => {
  it('in the middle of a reply gives a miss, never part of a value', async () => {
    const { node } = await rig()
    const value = 'x'.repeat(20_000)
    await (await node({}, PATIENT)).set('k', value)
    const cache = await node({}, PATIENT)
    const [pipe] = cache.proxy.commanders
    pipe.tap = (chunk) => {
      if (!chunk.includes('xxxx')) return chunk
      pipe.tap = () => Buffer.alloc(0)
      setImmediate(() => pipe.reset())
      return chunk.subarray(0, 1000)
    }
    expect(await cache.get('k')).toBeUndefined()
    await recovered(cache)
    expect(await cache.get('k')).toBe(value)
  })

  it('during a load does not leave the key waiting for a lease that nobody holds', async () => {
    const cache = await (await rig()).node({}, { lease: '1m' })
    const loader = gatedLoader()
    const first = cache.getOrSet('k', loader.load)
    await loader.began
    cache.proxy.cut()
    await noticedOutage(cache)
    loader.finish('first')
    expect(await first).toBe('first')
    cache.proxy.heal()
    await recovered(cache)
    leap(5000)
    expect(await cache.getOrSet('k', () => 'second', { loadTimeout: '5s' })).toBe('second')
  })
})

describe('recovery', () => {
  it('ends the lease that a frozen server granted too late', async () => {
    const { server, node } = await rig()
    const [cache, peer] = [await node({}, { lease: '1m' }), await node({}, PATIENT)]
    server.freeze()
    expect(await cache.getOrSet('k', () => 'first')).toBe('first')
    server.thaw()
    await recovered(cache)
    expect(await peer.getOrSet('k', () => 'second', { loadTimeout: '5s' })).toBe('second')
  })

  it('with the data still there causes no load, although memory is dropped', async () => {
    const { node } = await rig()
    const [writer, ...readers] = await Promise.all([1, 2, 3, 4].map(() => node({}, PATIENT)))
    const keys = keysUpTo(200)
    const loader = vi.fn(() => 'value')
    const readAll = () => Promise.all(readers.flatMap((cache) => keys.map((key) => cache.getOrSet(key, loader))))
    await readAll()
    for (const cache of readers) cache.proxy.cut()
    await writer.delete('unheard')
    for (const cache of readers) await noticedOutage(cache)
    for (const cache of readers) cache.proxy.heal()
    for (const cache of readers) await recovered(cache)
    expect(readers[0].peek('k0')).toBeUndefined()
    await readAll()
    expect(loader).toHaveBeenCalledTimes(200)
  })

  it('with the data gone keeps what was loaded in the outage, then loads each key once for the fleet', async () => {
    const { server, node } = await rig()
    const fleet = await Promise.all([1, 2, 3].map(() => node({ maxLag: '1m' }, PATIENT)))
    const keys = keysUpTo(200)
    const loader = vi.fn(() => 'value')
    const readAll = () => Promise.all(fleet.flatMap((cache) => keys.map((key) => cache.getOrSet(key, loader))))
    await server.kill()
    for (const cache of fleet) await noticedOutage(cache)
    await readAll()
    expect(loader).toHaveBeenCalledTimes(600)

    await server.up()
    for (const cache of fleet) await recovered(cache)
    await readAll()
    expect(loader).toHaveBeenCalledTimes(600)
    leap(60_000)
    await readAll()
    expect(loader).toHaveBeenCalledTimes(800)
  })
})

describe('close()', () => {
  it('is prompt with Redis frozen, and settles the calls under way', async () => {
    const { server, node } = await rig()
    const cache = await node()
    const loader = gatedLoader()
    const loading = cache.getOrSet('leased', loader.load)
    await loader.began
    server.freeze()
    const calls = Promise.all([cache.set('a', 1), cache.get('b'), cache.clear()])
    expect(await elapsed(() => cache.close())).toBeLessThan(250 + ONE_TIMEOUT)
    expect(await calls).toEqual([{ synced: false }, undefined, { synced: false }])
    loader.finish('v')
    expect(await loading).toBe('v')
    server.thaw()
    await eventually(() => expect(cache.proxy.pipes.size).toBe(0))
  })

  it('is prompt while the first connection hangs, and leaves no socket', async () => {
    const { server, unready } = await rig()
    const { proxy, create } = await unready()
    server.freeze()
    const cache = create()
    await eventually(() => expect(proxy.pipes.size).toBeGreaterThan(0))
    expect(await elapsed(() => cache.close())).toBeLessThan(1000 + ONE_TIMEOUT)
    await eventually(() => expect(proxy.pipes.size).toBe(0))
  })
})
