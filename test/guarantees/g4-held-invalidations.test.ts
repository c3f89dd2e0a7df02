import { describe, expect, it } from 'vitest'
import { MAX_HELD } from '../../src/tiers/backlog.js'
import { eventually } from '../support/caches.js'
import type { Pipe } from '../support/proxy.js'
import { heardFrom, keysUpTo, noticedOutage, PATIENT, recovered, rig } from '../support/rig.js'

/** Two caches that share "k" (tagged "t") and "bystander". */
async function pair(redis = {}) {
  const { server, node } = await rig()
  const peer = await node({}, PATIENT)
  await peer.namespace('n').set('k', 'old', { tags: ['t'] })
  await peer.set('bystander', 'kept')
  return { server, node, peer, cache: await node({}, redis) }
}

const invalidations = {
  set: (space) => space.set('k', 'new'),
  delete: (space) => space.delete('k'),
  deleteMany: (space) => space.deleteMany(['k', 'other']),
  expire: (space) => space.expire('k'),
  deleteByTag: (space) => space.deleteByTag('t'),
  clear: (space) => space.clear(),
}

describe('an invalidation in an outage', () => {
  it.each(Object.keys(invalidations))('by %s is held, and the old value stays gone', async (name) => {
    const { node, peer, cache } = await pair()
    const space = cache.namespace('n')
    cache.proxy.cut()
    await noticedOutage(cache)
    expect(await invalidations[name](space)).toEqual({ synced: false })
    expect(cache.stats().tiers.redis.held).toBeGreaterThan(0)

    cache.proxy.heal()
    while (cache.stats().tiers.redis.held > 0) {
      expect(await space.get('k')).not.toBe('old')
      await new Promise(setImmediate)
    }
    await eventually(async () => expect(await peer.namespace('n').get('k')).toBeUndefined())
    const fresh = await node({}, PATIENT)
    expect([await fresh.namespace('n').get('k'), await fresh.get('bystander')]).toEqual([undefined, 'kept'])
  })

  it.each(['delete', 'deleteByTag'])('by %s hides the entry until its replay has landed', async (name) => {
    const { cache } = await pair(PATIENT)
    cache.proxy.cut()
    await noticedOutage(cache)
    // These are replayed first, so its turn is still to come when the tier is back.
    await cache.deleteByTag(keysUpTo(3000))
    await invalidations[name](cache.namespace('n'))
    const read = new Promise((resolve) => cache.on('tierState', () => resolve(cache.namespace('n').get('k'))))
    cache.proxy.heal()
    expect(await read).toBeUndefined()
  })

  it('is replayed again if the replay is cut short', async () => {
    const { peer, cache } = await pair()
    cache.proxy.cut()
    await noticedOutage(cache)
    await cache.namespace('n').delete('k')
    let cuts = 0
    cache.proxy.tap = (pipe, chunk) => {
      if (cuts > 0 || !chunk.includes('app:/n:k')) return chunk
      cuts++
      pipe.reset()
      return Buffer.alloc(0)
    }
    cache.proxy.heal()
    await eventually(async () => expect(await peer.namespace('n').get('k')).toBeUndefined())
    expect(cuts).toBe(1)
  })

  it('is held once for each key, however often it is made', async () => {
    const { cache } = await pair()
    cache.proxy.cut()
    await noticedOutage(cache)
    for (let round = 0; round < 100; round++) await cache.set('k', round)
    expect(cache.stats().tiers.redis.held).toBe(1)
  })

  it('is one of too many: they become a clear, and state stays bounded', async () => {
    const { node, peer, cache } = await pair()
    cache.proxy.cut()
    await noticedOutage(cache)
    await cache.namespace('n').delete('k')
    await cache.deleteMany(keysUpTo(MAX_HELD + 100))
    expect(cache.stats().tiers.redis.held).toBeLessThan(200)
    cache.proxy.heal()
    await recovered(cache)
    await eventually(() => expect(peer.peek('bystander')).toBeUndefined())
    for (const reader of [cache, peer, await node({}, PATIENT)]) {
      expect([await reader.namespace('n').get('k'), await reader.get('bystander')]).toEqual([undefined, undefined])
    }
  })
})

describe('a write that timed out', () => {
  /** Delivers what the pipe has held, and waits until Redis has run it. */
  async function land(pipe: Pipe) {
    const answered = pipe.sees('down')
    pipe.set('pass')
    await answered
  }

  async function stalled(write: (cache) => Promise<unknown>) {
    const parts = await pair()
    const { cache } = parts
    await recovered(cache)
    const [pipe] = cache.proxy.commanders
    pipe.set('hold', 'up')
    await write(cache)
    await recovered(cache)
    return { ...parts, pipe }
  }

  it.each([
    ['set', (cache) => cache.set('k', 'late')],
    ['delete', (cache) => cache.delete('k')],
    ['expire', (cache) => cache.expire('k')],
    ['clear', (cache) => cache.clear()],
  ])('by %s never lands over a newer value', async (_, write) => {
    const { node, peer, pipe } = await stalled(async (cache) => expect(await write(cache)).toEqual({ synced: false }))
    await peer.set('k', 'newer')
    await land(pipe)
    expect(await (await node({}, PATIENT)).get('k')).toBe('newer')
  })

  it('by set does not land after its caller was answered, even if its process is never heard from again', async () => {
    const { node, peer, cache } = await pair()
    const [pipe] = cache.proxy.commanders
    cache.proxy.refusing = true
    pipe.set('hold', 'up')
    void pipe.sees('up', 'late').then(() => pipe.reset(false))
    expect(await cache.set('k', 'late')).toEqual({ synced: false })
    await peer.set('k', 'newer')
    await land(pipe)
    expect(await (await node({}, PATIENT)).get('k')).toBe('newer')
  })

  it('by a load never lands over a newer value', async () => {
    const { node, peer, cache } = await pair()
    const [pipe] = cache.proxy.commanders
    cache.proxy.refusing = true
    await cache.getOrSet('k', () => {
      pipe.set('hold', 'up')
      return 'late'
    })
    await peer.set('k', 'newer')
    await land(pipe)
    expect(await (await node({}, PATIENT)).get('k')).toBe('newer')
  })

  it('by disable never lands over a later enable', async () => {
    const { node, peer, cache, pipe } = await stalled((cache) => cache.disable({ everywhere: true }))
    await eventually(async () => expect(await cache.enable({ everywhere: true })).toEqual({ synced: true }))
    await eventually(() => expect(peer.enabled).toBe(true))
    await land(pipe)
    expect((await node({}, PATIENT)).enabled).toBe(true)
    await heardFrom(cache, peer)
  })
})
