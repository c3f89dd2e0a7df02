import fc from 'fast-check'
import { describe, expect, it, onTestFinished } from 'vitest'
import type { Cache } from '../../src/index.js'
import { eventually, memoryAndRedis, uniqueName, useRedis } from '../support/caches.js'
import { gate } from '../support/gate.js'
import { heard, times } from '../support/in-step.js'
import { TcpProxy } from '../support/proxy.js'

const redis = useRedis()
// So long that only a message can explain what these tests see.
const CONFIG = { tags: ['t'], maxLag: '10min' }

const CHANGES: [string, (cache: Cache<any>) => Promise<unknown>, unknown][] = [
  ['set', (cache) => cache.set('k', 'v2'), 'v2'],
  ['delete', (cache) => cache.delete('k'), undefined],
  ['expire', (cache) => cache.expire('k'), undefined],
  ['deleteByTag', (cache) => cache.deleteByTag('t'), undefined],
  ['clear', (cache) => cache.clear(), undefined],
]

async function behindProxy() {
  const proxy = await TcpProxy.start(redis.server.port)
  onTestFinished(() => proxy.stop())
  const config = { ...CONFIG, name: uniqueName() }
  const [far] = await redis.fleet(1, { ...config, tiers: memoryAndRedis(proxy.url, { timeout: '10s' }) })
  const [near] = await redis.fleet(1, config)
  /** Holds back replies to `far`, and resolves once one that contains `text` is among them. */
  const holdReply = (text: string) => {
    const held = gate()
    for (const pipe of proxy.commanders) {
      pipe.tap = (chunk, direction) => {
        if (direction === 'up' || !chunk.includes(text)) return
        pipe.tap = undefined
        pipe.set('hold', 'down')
        held.open()
      }
    }
    return held.passed
  }
  return { proxy, far, near, holdReply }
}

describe.each(CHANGES)('%s', (_, change, after) => {
  it('is seen by its own process at once, before Redis has it', async () => {
    const { proxy, far } = await behindProxy()
    await far.set('k', 'v1')
    proxy.set('hold')
    const changing = change(far)
    expect(far.peek('k')).toBe(after)
    const reading = far.get('k')
    proxy.heal()
    expect([await reading, await changing]).toEqual([after, { synced: true }])
  })

  it("reaches the others' memory by a message", async () => {
    const [a, ...others] = await redis.fleet(3, CONFIG)
    for (const cache of others) {
      await cache.getOrSet('k', () => 'v1')
      expect(cache.peek('k')).toBe('v1')
    }
    await change(a)
    for (const cache of others) {
      await eventually(() => expect(cache.peek('k')).toBeUndefined())
      expect(await cache.get('k')).toBe(after)
    }
  })

  it.each(['get', 'getOrSet'])('overtakes the reply to a %s, which then stays out of memory', async (call) => {
    const { proxy, far, near, holdReply } = await behindProxy()
    await near.getOrSet('k', () => 'v1')
    await far.getOrSet('canary', () => 1)
    const held = holdReply('"v1"')
    const early = far[call]('k', ...(call === 'get' ? [] : [() => 'loaded']))
    await held
    await change(near)
    await near.delete('canary')
    await eventually(() => expect(far.peek('canary')).toBeUndefined())
    const late = far.get('k')
    proxy.heal()
    await early
    expect(far.peek('k')).not.toBe('v1')
    expect(await late).not.toBe('v1')
    expect((await far.get('k')) ?? 'loaded').toBe(after ?? 'loaded')
  })
})

it('keeps a process its own write in memory when its message comes back', async () => {
  const [a, b] = await redis.fleet(2, CONFIG)
  await a.set('k', 'v1')
  await heard(b, a)
  expect(a.peek('k')).toBe('v1')
})

it('keeps the order of calls that nobody awaits', async () => {
  const [a, b] = await redis.fleet(2, CONFIG)
  const step = fc.record({ change: fc.integer({ min: -4, max: 4 }), pause: fc.nat(2) })
  const property = fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 8 }), async (steps) => {
    const pending: Promise<unknown>[] = []
    let expected: unknown
    for (const [index, { change, pause }] of steps.entries()) {
      expected = change > 0 ? undefined : index
      pending.push(change > 0 ? CHANGES[change][1](a) : a.set('k', index))
      expect(a.peek('k')).toBe(expected)
      if (pause > 0) await (pause === 1 ? Promise.resolve() : new Promise(setImmediate))
    }
    await Promise.all(pending)
    await heard(a, b)
    expect([await a.get('k'), await b.get('k')]).toEqual([expected, expected])
  })
  await fc.assert(property, { seed: 3, numRuns: 60 })
})

it('leaves processes that write one key at once agreeing on it', async () => {
  const fleet = await redis.fleet(3, CONFIG)
  await Promise.all(times(50, (key) => fleet.map((cache, writer) => cache.set(key, writer))).flat())
  for (const [index, cache] of fleet.entries()) await heard(fleet[(index + 1) % 3], cache)
  const [first, ...others] = await Promise.all(fleet.map((cache) => Promise.all(times(50, (key) => cache.get(key)))))
  expect(first).not.toContain(undefined)
  expect(others).toEqual([first, first])
})
