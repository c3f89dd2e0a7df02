import { describe, expect, it, vi } from 'vitest'
import { eventually } from '../support/caches.js'
import { startChild } from '../support/child.js'
import { blockEventLoop, heardFrom, keysUpTo, leap, PATIENT, rig } from '../support/rig.js'

// Shorter than each of the delays below, and long enough for a busy machine.
const SECOND = { timeout: '1s' } as const
const HOUR = 3_600_000
const PEER = new URL('../support/skewed-peer.ts', import.meta.url)

describe('an event loop that is blocked for 2 s', () => {
  it('is no outage for the calls under way', async () => {
    const { node } = await rig()
    await (await node({}, PATIENT)).set('shared', 'v')
    const cache = await node({}, SECOND)
    cache.proxy.set('hold')
    const calls = Promise.all([
      cache.get('shared'),
      cache.set('a', 1),
      cache.getOrSet('b', () => 2),
      cache.deleteByTag('t'),
    ])
    await new Promise(setImmediate)
    blockEventLoop(2000)
    cache.proxy.heal()
    expect(await calls).toEqual(['v', { synced: true }, 2, { synced: true }])
    expect(cache.errors).toEqual([])
  })

  it.each([0, 1, 2, 4])('is no outage %i turns into the first connection', async (turns) => {
    const { node, unready } = await rig()
    await (await node({}, PATIENT)).set('shared', 'v')
    const cache = (await unready({}, SECOND)).create()
    const calls = Promise.all([cache.get('shared'), cache.set('a', 1), cache.ready()])
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate)
    blockEventLoop(2000)
    expect(await calls).toEqual(['v', { synced: true }, undefined])
    expect(cache.errors).toEqual([])
  })

  it('past maxLag costs one heartbeat, and no load', async () => {
    const cache = await (await rig()).node({}, PATIENT)
    await cache.set('k', 'v')
    leap(60_000)
    expect(cache.peek('k')).toBeUndefined()
    expect(await cache.getOrSet('k', () => 'loaded')).toBe('v')
    expect(cache.errors).toEqual([])
  })
})

describe('a process that is paused', () => {
  it('beyond its lease loses the key, and its late result is stored nowhere', async () => {
    const { server, node } = await rig()
    const cache = await node({}, PATIENT)
    const peer = await startChild(PEER, server.url, JSON.stringify({ lease: 300 }))
    await peer.call('beginLoad', 'k')
    peer.process.kill('SIGSTOP')
    expect(await cache.getOrSet('k', () => 'new')).toBe('new')
    const finishing = peer.call('finishLoad', 'old')
    peer.process.kill('SIGCONT')
    expect(await finishing).toBe('old')
    expect([await peer.call('get', 'k'), await (await node({}, PATIENT)).get('k')]).toEqual(['new', 'new'])
  })
})

describe('clocks that are an hour apart', () => {
  it.each([HOUR, -HOUR])('(%i ms) change neither lives nor invalidations', async (skew) => {
    const { server, node } = await rig()
    const cache = await node({ jitter: 0 }, PATIENT)
    const peer = await startChild(PEER, server.url, '{}', `${skew}`)
    await cache.set('ours', 1, { ttl: '1m', tags: ['t'] })
    await peer.call('set', 'theirs', 2, { ttl: '1m', jitter: 0, tags: ['t'] })
    for (const info of [await cache.inspect('theirs'), await peer.call('inspect', 'ours')]) {
      expect(info.age).toBeLessThan(10_000)
      expect(info.remaining).toBeGreaterThan(50_000)
      expect(info.remaining).toBeLessThanOrEqual(60_000)
    }
    await peer.call('deleteByTag', 't')
    await eventually(async () => expect(await cache.getMany(['ours', 'theirs'])).toEqual([undefined, undefined]))
    await cache.set('after', 3, { tags: ['t'] })
    expect(await peer.call('get', 'after')).toBe(3)
  })
})

describe('a slow link', () => {
  it('within the timeout is no outage', async () => {
    const { node } = await rig()
    const [a, b] = [await node({}, SECOND), await node({}, PATIENT)]
    a.proxy.delay = 150
    expect(await Promise.all([a.set('a', 1), a.getOrSet('b', () => 2)])).toEqual([{ synced: true }, 2])
    expect(await b.getMany(['a', 'b'])).toEqual([1, 2])
    expect(a.errors).toEqual([])
  })
})

describe('a large', () => {
  it.each([1, 16])('value of %i MiB is no outage', async (mebibytes) => {
    const { node } = await rig()
    const [a, b] = [await node({}, SECOND), await node({}, SECOND)]
    const value = 'x'.repeat(mebibytes * 2 ** 20 - 2)
    expect(await a.set('set', value)).toEqual({ synced: true })
    await a.getOrSet('loaded', () => value)
    expect((await b.getMany(['set', 'loaded'])).map((found) => found === value)).toEqual([true, true])
    expect([...a.errors, ...b.errors]).toEqual([])
  })

  it('reply that takes longer than the timeout to arrive is no outage', async () => {
    const { node } = await rig()
    const value = 'x'.repeat(8 * 2 ** 20)
    await (await node({}, PATIENT)).set('k', value)
    const cache = await node({}, SECOND)
    cache.proxy.commanders[0].throttle(4 * 2 ** 20)
    expect((await cache.get('k')) === value).toBe(true)
    expect(cache.errors).toEqual([])
  })

  it('batch is no outage', async () => {
    const { node } = await rig()
    const [a, b] = [await node({}, SECOND), await node({}, SECOND)]
    const keys = keysUpTo(30_000)
    expect(await a.setMany(keys.map((key) => [key, key]))).toEqual({ synced: true })
    expect((await b.getMany(keys)).join()).toBe(keys.join())
    expect([...a.errors, ...b.errors]).toEqual([])
  })
})

describe('SCRIPT FLUSH', () => {
  it('goes unnoticed, and reorders no writes', async () => {
    const { server, node } = await rig()
    const [a, b] = [await node({}, PATIENT), await node({}, PATIENT)]
    for (let round = 0; round < 10; round++) {
      await server.admin.script('FLUSH')
      const writes = [a.set('k', 'first', { tags: ['t'] })]
      await new Promise(setImmediate)
      writes.push(a.deleteByTag('t'), a.set('k', round, { tags: ['t'] }))
      expect(await Promise.all(writes)).toEqual(Array(3).fill({ synced: true }))
      await heardFrom(a, b)
      const loader = vi.fn()
      expect(await b.getOrSet('k', loader)).toBe(round)
    }
    expect([...a.errors, ...b.errors]).toEqual([])
  })
})
