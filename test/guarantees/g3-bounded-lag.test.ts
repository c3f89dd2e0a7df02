import { describe, expect, it, vi } from 'vitest'
import { eventually } from '../support/caches.js'
import { gatedLoader } from '../support/gate.js'
import type { TcpProxy } from '../support/proxy.js'
import { heardFrom, invalidations, keysUpTo, leap, noticedOutage, PATIENT, recovered, rig } from '../support/rig.js'

const MAX_LAG = 5000

/** A writer, and a reader that has "old" in memory. */
async function pair(config = {}, redis = {}) {
  const { node } = await rig()
  const writer = await node({}, PATIENT)
  const reader = await node(config, redis)
  await eventually(async () => {
    expect(await reader.set('k', 'old', { tags: ['t'] })).toEqual({ synced: true })
    await heardFrom(writer, reader)
    expect(reader.peek('k')).toBe('old')
  })
  return { writer, reader }
}

describe('a lost message', () => {
  it.each(Object.keys(invalidations))('of a %s is made up for when the subscription is back', async (name) => {
    const { writer, reader } = await pair({ maxLag: 'forever' })
    reader.proxy.cut()
    expect(await invalidations[name](writer)).toEqual({ synced: true })
    await noticedOutage(reader)
    expect(reader.peek('k')).toBe('old')
    reader.proxy.heal()
    await recovered(reader)
    expect(await reader.getOrSet('k', () => 'new')).toBe('new')
  })

  it.each([
    ['the next message', true],
    ['the heartbeat', false],
  ])('on a connection that stays open is shown by %s', async (_, another) => {
    const { writer, reader } = await pair({ maxLag: 'forever' }, PATIENT)
    const [pipe] = reader.proxy.subscribers
    // The message keeps its length, and goes to a kind that invalidates nothing here.
    pipe.tap = (chunk) =>
      Buffer.from(
        chunk
          .toString('latin1')
          .replace(/1 keys 0 \w+ \w+\napp:\/:k\r/, (text) => `${'1 wake\n'.padEnd(text.length - 1)}\r`),
        'latin1',
      )
    await writer.set('k', 'new')
    if (another) await writer.delete('other')
    await eventually(async () => expect(await reader.get('k')).toBe('new'))
    expect(reader.proxy.subscribers).toEqual([pipe])
  })

  it('is not assumed: a reconnection that missed nothing keeps memory', async () => {
    const { reader } = await pair()
    reader.proxy.cut()
    await noticedOutage(reader)
    leap(MAX_LAG)
    expect(reader.peek('k')).toBeUndefined()
    reader.proxy.heal()
    await eventually(() => expect(reader.peek('k')).toBe('old'))
  })
})

const silences: Record<string, (proxy: TcpProxy) => void> = {
  'every connection': (proxy) => proxy.set('drop'),
  'the subscription': (proxy) => proxy.subscribers[0].set('drop'),
  'what the subscription receives': (proxy) => proxy.subscribers[0].set('drop', 'down'),
}

describe('the default maxLag', () => {
  it.each(Object.keys(silences))('ends the old value on time when %s goes silent, unnoticed', async (name) => {
    const { writer, reader } = await pair({}, PATIENT)
    silences[name](reader.proxy)
    await writer.set('k', 'new')
    expect(reader.peek('k')).toBe('old')
    leap(MAX_LAG)
    expect(reader.stats().tiers.redis.state).toBe('up')
    expect(reader.peek('k')).toBeUndefined()
    reader.proxy.cut()
  })

  it.each(Object.keys(invalidations))('bounds a %s that a cut-off process never hears of', async (name) => {
    const { writer, reader } = await pair()
    reader.proxy.set('drop')
    await invalidations[name](writer)
    leap(MAX_LAG)
    expect(await reader.getOrSet('k', () => 'new')).toBe('new')
  })

  it('bounds stale fallbacks too', async () => {
    const { writer, reader } = await pair({ staleIfError: '1h', staleWhileRevalidate: '1h' })
    reader.proxy.set('drop')
    await writer.delete('k')
    leap(MAX_LAG)
    await expect(reader.getOrSet('k', () => Promise.reject(new Error('origin down')))).rejects.toThrow('origin down')
  })

  it('does not believe Redis about tags while only commands get through', async () => {
    const { writer, reader } = await pair()
    reader.proxy.flow = 'drop'
    reader.proxy.subscribers[0].set('drop')
    await writer.deleteByTag('t')
    leap(MAX_LAG)
    expect(await reader.get('k')).toBeUndefined()
  })

  it.each(['up', 'down'] as const)('replaces a command connection that drops what goes %s', async (direction) => {
    const { writer, reader } = await pair()
    reader.proxy.commanders[0].set('drop', direction)
    await writer.set('k', 'new')
    await eventually(async () => expect(await reader.get('k')).toBe('new'))
  })

  it('replaces a silent subscription', async () => {
    const { writer, reader } = await pair({ maxLag: 'forever' })
    reader.proxy.subscribers[0].set('drop', 'down')
    await writer.set('k', 'new')
    await eventually(() => expect(reader.peek('k')).toBeUndefined())
    await eventually(async () => expect(await reader.get('k')).toBe('new'))
  })

  it('is not extended by a heartbeat that was held up on its way back', async () => {
    const { writer, reader } = await pair({}, PATIENT)
    const [pipe] = reader.proxy.subscribers
    const echo = await new Promise<Buffer>((resolve) => {
      pipe.tap = (chunk) => {
        if (!chunk.includes('#inbox')) return chunk
        resolve(chunk)
        pipe.tap = () => Buffer.alloc(0)
        return Buffer.alloc(0)
      }
    })
    await writer.set('k', 'new')
    leap(MAX_LAG)
    // The old beat arrives with the next bytes, and nothing after it does.
    pipe.tap = () => {
      pipe.tap = () => Buffer.alloc(0)
      return echo
    }
    const nextBeat = reader.proxy.commanders[0].sees('up')
    await writer.delete('other')
    await nextBeat
    expect(reader.peek('k')).toBeUndefined()
  })
})

describe('a process that is cut off', () => {
  it('loads each key once per maxLag', async () => {
    const { reader } = await pair()
    reader.proxy.cut()
    await noticedOutage(reader)
    const loader = vi.fn(() => 'value')
    for (let period = 1; period <= 3; period++) {
      for (let round = 0; round < 10; round++) {
        await Promise.all([...keysUpTo(20), ...keysUpTo(20)].map((key) => reader.getOrSet(key, loader)))
      }
      expect(loader).toHaveBeenCalledTimes(20 * period)
      leap(MAX_LAG)
    }
  })

  it('counts maxLag from when a load began, and joins no load older than that', async () => {
    const { reader } = await pair()
    reader.proxy.cut()
    await noticedOutage(reader)
    const [early, other] = [gatedLoader(), gatedLoader()]
    const calls = [reader.getOrSet('a', early.load), reader.getOrSet('b', other.load)]
    await Promise.all([early.began, other.began])
    leap(MAX_LAG)
    expect(await reader.getOrSet('a', () => 'new')).toBe('new')
    early.finish('old')
    other.finish('old')
    expect(await Promise.all(calls)).toEqual(['old', 'old'])
    expect([reader.peek('a'), reader.peek('b')]).toEqual(['new', undefined])
  })

  it('keeps what it cached meanwhile no longer than maxLag once it is back', async () => {
    const { writer, reader } = await pair()
    reader.proxy.cut()
    await noticedOutage(reader)
    await reader.getOrSet('a', () => 'old')
    await writer.set('a', 'new')
    reader.proxy.heal()
    await recovered(reader)
    leap(MAX_LAG)
    await eventually(async () => expect(await reader.get('a')).toBe('new'))
  })

  it('sees its own writes at once', async () => {
    const { reader } = await pair()
    reader.proxy.cut()
    await noticedOutage(reader)
    expect(await reader.set('k', 'mine', { tags: ['t'] })).toEqual({ synced: false })
    expect(await reader.get('k')).toBe('mine')
    expect(await reader.deleteByTag('t')).toEqual({ synced: false })
    expect(await reader.get('k')).toBeUndefined()
  })
})

describe('maxLag: 0', () => {
  it('serves nothing from memory once the link is in doubt, and resumes with it', async () => {
    const { reader } = await pair({ maxLag: 0 })
    reader.proxy.cut()
    await noticedOutage(reader)
    expect(reader.peek('k')).toBeUndefined()
    const loader = vi.fn(() => 'loaded')
    for (let round = 0; round < 3; round++) await reader.getOrSet('a', loader)
    expect(loader).toHaveBeenCalledTimes(3)
    reader.proxy.heal()
    await eventually(() => expect(reader.peek('k')).toBe('old'))
  })

  it('doubts a silent link after 100 ms and one timeout', async () => {
    const { reader } = await pair({ maxLag: 0 })
    reader.proxy.set('drop')
    leap(350)
    expect(reader.peek('k')).toBeUndefined()
  })
})

describe("maxLag: 'forever'", () => {
  it('serves from memory for the whole TTL while cut off', async () => {
    const { reader } = await pair({ maxLag: 'forever', ttl: '1h', jitter: 0 })
    reader.proxy.cut()
    await noticedOutage(reader)
    await reader.getOrSet('a', () => 'loaded')
    leap(59 * 60_000)
    expect(await reader.getMany(['k', 'a'])).toEqual(['old', 'loaded'])
    leap(60_000)
    expect(await reader.getMany(['k', 'a'])).toEqual([undefined, undefined])
  })
})
