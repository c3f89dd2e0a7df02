import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { eventually, memoryAndRedis, type TestCache, testCache, uniqueName, useRedis } from '../support/caches.js'
import { startChild } from '../support/child.js'
import { gatedLoader } from '../support/gate.js'
import { fakeTime, heard, never, times, watch } from '../support/in-step.js'
import { TcpProxy } from '../support/proxy.js'

const redis = useRedis()
const tiersWithLease = (lease: string, url = redis.server.url) => memoryAndRedis(url, { lease, timeout: '5s' })
const waiting = (cache: TestCache, misses = 1) => eventually(() => expect(cache.stats().misses).toBe(misses))

function startNodes(count: number, lease: string) {
  const name = uniqueName()
  return Promise.all(
    times(count, () => startChild(new URL('g1-node.ts', import.meta.url), name, redis.server.url, lease)),
  )
}

describe('across real processes', { timeout: 120_000 }, () => {
  it('makes 1 load for 8 processes of 500 callers', async () => {
    const nodes = await startNodes(8, '1min')
    const states = () => Promise.all(nodes.map((node) => node.call('state')))
    const answers = Promise.all(nodes.map((node) => node.call('ask', 500)))
    await eventually(async () => expect((await states()).map(({ misses }) => misses)).toEqual(times(8, () => 500)))
    await Promise.all(nodes.map((node) => node.call('finish')))

    const values = (await answers).flat()
    expect((await states()).reduce((sum, { loads }) => sum + loads, 0)).toBe(1)
    expect(values).toHaveLength(4000)
    expect(new Set(values.map(({ loadedBy }) => loadedBy)).size).toBe(1)
  })

  it('lets exactly one other take over when the lease holder is killed', async () => {
    const [holder, ...others] = await startNodes(3, '2s')
    const lost = watch(holder.call('ask', 1))
    await eventually(async () => expect(await holder.call('state')).toMatchObject({ loads: 1 }))
    await Promise.all(others.map((node) => node.call('finish')))
    const answers = Promise.all(others.map((node) => node.call('ask', 10)))
    for (const node of others)
      await eventually(async () => expect(await node.call('state')).toEqual({ loads: 0, misses: 10 }))

    holder.process.kill('SIGKILL')
    const loaders = new Set((await answers).flat().map(({ loadedBy }) => loadedBy))
    expect([...loaders]).toEqual([expect.toBeOneOf(others.map((node) => node.process.pid))])
    const [first, second] = await Promise.all(others.map((node) => node.call('state')))
    expect(first.loads + second.loads).toBe(1)
    expect(lost.error).toBeInstanceOf(Error)
  })
})

describe('across caches on one Redis', () => {
  const endings = {
    fails: (loader) => loader.fail(new Error('origin down')),
    closes: (_, holder) => holder.close(),
    'is disabled': (_, holder) => holder.disable(),
    'deletes the key': (_, holder) => holder.delete('k'),
  }
  it.each(Object.keys(endings))('hands over without waiting for the lease when its holder %s', async (ending) => {
    const [holder, ...others] = await redis.fleet(3, { tiers: tiersWithLease('10min') })
    const first = gatedLoader()
    watch(holder.getOrSet('k', first.load))
    await first.began
    const second = vi.fn(() => 'second')
    const answers = Promise.all(others.map((cache) => cache.getOrSet('k', second)))
    for (const cache of others) await waiting(cache)
    expect(second).not.toHaveBeenCalled()

    await endings[ending](first, holder)
    expect(await answers).toEqual(['second', 'second'])
    expect(second).toHaveBeenCalledOnce()
  })

  it('hands over when the holder reaches its loadTimeout', async () => {
    const [a, b] = await redis.fleet(2, { tiers: tiersWithLease('10min') })
    const hung = gatedLoader()
    const lost = watch(a.getOrSet('k', hung.load, { loadTimeout: 200 }))
    await hung.began
    expect(await b.getOrSet('k', () => 'b')).toBe('b')
    expect(lost.error.code).toBe('LOAD_TIMEOUT')
  })

  it("bounds a waiter by its own loadTimeout, and leaves the holder's load standing", async () => {
    const [a, b] = await redis.fleet(2)
    const slow = gatedLoader()
    const loading = a.getOrSet('k', slow.load)
    await slow.began
    await expect(b.getOrSet('k', () => 'b', { loadTimeout: 50 })).rejects.toMatchObject({ code: 'LOAD_TIMEOUT' })
    slow.finish('a')
    await loading
    expect(await b.get('k')).toBe('a')
  })

  it('renews the lease while the loader runs', async () => {
    const [a, b] = await redis.fleet(2, { tiers: tiersWithLease('1s') })
    const slow = gatedLoader()
    const loading = a.getOrSet('k', slow.load)
    await slow.began
    const answer = b.getOrSet('k', slow.load)
    await sleep(2300)
    slow.finish('a')
    expect([await loading, await answer, slow.calls]).toEqual(['a', 'a', 1])
  })

  it('wakes a waiter by a message, not by its next poll', async () => {
    const [a, b] = await redis.fleet(2)
    const gaps: number[] = []
    // A waiter polls once a second. The best of three leaves room for a busy machine.
    for (const key of [1, 2, 3]) {
      const slow = gatedLoader()
      watch(a.getOrSet(key, slow.load))
      await slow.began
      const answer = b.getOrSet(key, slow.load)
      await waiting(b, key)
      await sleep(30)
      const finishedAt = performance.now()
      slow.finish('a')
      expect(await answer).toBe('a')
      gaps.push(performance.now() - finishedAt)
    }
    expect(Math.min(...gaps)).toBeLessThan(700)
  })

  it('only delays a waiter whose wake-up is lost', async () => {
    const proxy = await TcpProxy.start(redis.server.port)
    onTestFinished(() => proxy.stop())
    const name = uniqueName()
    const [a] = await redis.fleet(1, { name })
    const [b] = await redis.fleet(1, { name, tiers: tiersWithLease('5s', proxy.url) })
    let lost = 0
    proxy.subscribers[0].tap = (chunk) => {
      if (!chunk.includes('1 wake\n')) return chunk
      lost++
      return Buffer.from(chunk.toString('latin1').replace(/\/:k\r\n/, '/:x\r\n'), 'latin1')
    }
    const slow = gatedLoader()
    watch(a.getOrSet('k', slow.load))
    await slow.began
    const answer = b.getOrSet('k', slow.load)
    await waiting(b)
    slow.finish('a')
    expect([await answer, slow.calls]).toEqual(['a', 1])
    await eventually(() => expect(lost).toBe(1))
  })

  it('makes one refresh of a stale key, and nobody waits for it', async () => {
    const fleet = await redis.fleet(4, { staleWhileRevalidate: '1h' })
    await fleet[0].set('k', 'old')
    await fleet[0].expire('k')
    for (const cache of fleet.slice(1)) await heard(fleet[0], cache)
    const refresh = gatedLoader()
    const readAll = () => Promise.all(fleet.flatMap((cache) => times(25, () => cache.getOrSet('k', refresh.load))))
    expect(await readAll()).toEqual(times(100, () => 'old'))
    await refresh.began
    refresh.finish('new')
    await eventually(async () => expect(await readAll()).toEqual(times(100, () => 'new')))
    expect(refresh.calls).toBe(1)
  })

  it('loads each of many keys once, with no memory tier too', async () => {
    const fleet = await redis.fleet(4, { tiers: tiersWithLease('1min').slice(1) })
    const load = vi.fn(async ({ key }) => key)
    const answers = await Promise.all(fleet.map((cache) => Promise.all(times(600, (key) => cache.getOrSet(key, load)))))
    expect(answers).toEqual(times(4, () => times(600, (key) => key)))
    expect(load).toHaveBeenCalledTimes(600)
  })

  it.each([
    ['fleet', 1],
    ['process', 2],
    [false, 6],
  ] as const)('under singleflight %s, 2 caches of 3 callers make %i loads', async (singleflight, loads) => {
    const fleet = await redis.fleet(2, { singleflight })
    const slow = gatedLoader()
    const answers = Promise.all(fleet.flatMap((cache) => times(3, () => cache.getOrSet('k', slow.load))))
    for (const cache of fleet) await waiting(cache, 3)
    slow.finish('v')
    expect([await answers, slow.calls]).toEqual([times(6, () => 'v'), loads])
    for (const cache of fleet) expect(await cache.get('k')).toBe('v')
  })
})

describe('in one process', () => {
  it('shares one load among callers of an inline namespace', async () => {
    const cache = testCache()
    const load = vi.fn(async () => 'v')
    const inline = [
      () => cache.namespace('p'),
      () => cache.namespace('p', { ttl: '1m' }),
      () => cache.namespace('p', { tags: ['t'] }),
    ]
    expect(await Promise.all(times(50, (n) => inline[n % 3]().getOrSet('k', load)))).toEqual(times(50, () => 'v'))
    expect(load).toHaveBeenCalledOnce()
  })

  it("rejects all callers with the loader's own error as it fails, and does not cache it", async () => {
    const advance = fakeTime()
    const cache = testCache()
    const error = new RangeError('origin down')
    const load = vi.fn(() => new Promise((_, reject) => setTimeout(reject, 100, error)))
    const calls = times(20, () => watch(cache.getOrSet('k', load)))
    await advance(99)
    expect(calls).toEqual(times(20, () => ({})))
    await advance(1)
    for (const call of calls) expect(call.error).toBe(error)
    expect(load).toHaveBeenCalledOnce()
    expect([await cache.getOrSet('k', () => 'v'), cache.errors]).toEqual(['v', []])
  })

  it.each(['never settles', 'awaits its own key'])('gives up on a loader that %s', async (kind) => {
    const advance = fakeTime()
    const cache = testCache({ loadTimeout: '2s' })
    let signal!: AbortSignal
    const load = (context) => {
      signal = context.signal
      return kind === 'never settles' ? never() : cache.getOrSet('user:7', load)
    }
    const calls = times(3, () => watch(cache.getOrSet('user:7', load)))
    await advance(1999)
    expect([calls[0], signal.aborted]).toEqual([{}, false])
    await advance(1)
    for (const { error } of calls)
      expect(error).toMatchObject({ code: 'LOAD_TIMEOUT', message: expect.stringContaining('"user:7"') })
    expect(signal.reason).toBe(calls[0].error)
    expect(await cache.getOrSet('user:7', () => 'v')).toBe('v')
  })

  it('never makes get wait for a loader', async () => {
    const [cache] = await redis.fleet(1)
    const slow = gatedLoader()
    watch(cache.getOrSet('k', slow.load))
    await slow.began
    expect([await cache.get('k'), await cache.has('k'), await cache.inspect('k')]).toEqual([
      undefined,
      false,
      undefined,
    ])
  })
})
