import { describe, expect, it, onTestFinished } from 'vitest'
import type { Cache } from '../../src/index.js'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { faultyTier } from '../support/faulty-tier.js'
import { mapTier } from '../support/map-tier.js'
import { TcpProxy } from '../support/proxy.js'
import { noticedOutage, PATIENT, recovered } from '../support/rig.js'

const near = useRedis()
const far = useRedis()

const INVALIDATIONS: Record<string, (cache: Cache<any>) => Promise<unknown>> = {
  delete: (cache) => cache.delete('k'),
  deleteByTag: (cache) => cache.deleteByTag('t'),
  clear: (cache) => cache.clear(),
}

/** Memory, a near Redis, and a far one behind a proxy. */
async function node(name: string) {
  const proxy = await TcpProxy.start(far.server.port)
  onTestFinished(() => proxy.stop())
  const slowest = { type: 'redis', name: 'far', url: proxy.url, ...PATIENT } as const
  const cache = testCache({ name, tags: ['t'], tiers: [...memoryAndRedis(near.server.url, PATIENT), slowest] })
  await cache.ready()
  return Object.assign(cache, { proxy })
}

/** A copy into the near tier is made in the background, and ends its lease. */
function copyEnded(name: string) {
  return eventually(async () => expect((await near.server.admin.get(`${name}:/:k`)) ?? '').not.toMatch(/^L/))
}

describe('a value in a slower tier is not copied into a faster one for good', () => {
  it.each(['deleteByTag', 'clear'])('when a %s is heard from the faster tier first', async (kind) => {
    const name = uniqueName()
    const [writer, reader] = [await node(name), await node(name)]
    await writer.set('k', 'old')
    for (const pipe of reader.proxy.subscribers) pipe.set('hold', 'down')
    expect(await INVALIDATIONS[kind](writer)).toEqual({ synced: true })
    await reader.get('k')
    await copyEnded(name)
    reader.proxy.heal()

    expect(await writer.get('k')).toBeUndefined()
  })

  it.each(Object.keys(INVALIDATIONS))('when a %s is held for the slower Redis', async (kind) => {
    const name = uniqueName()
    const [writer, reader] = [await node(name), await node(name)]
    await writer.set('k', 'old')
    writer.proxy.cut()
    await noticedOutage(writer, 'far')
    expect(await INVALIDATIONS[kind](writer)).toEqual({ synced: false })
    expect(await reader.get('k')).toBe('old')
    await copyEnded(name)
    expect.soft(await writer.get('k'), 'its own write').toBeUndefined()

    writer.proxy.heal()
    await recovered(writer, 'far')
    await eventually(async () => expect(await reader.get('k'), 'after the replay').toBeUndefined(), 5000)
  })

  it('when a delete is held for a slower custom tier', async () => {
    const name = uniqueName()
    const shared = mapTier()
    const failing = faultyTier(shared)
    const [writer, reader] = [failing, shared].map((tier) =>
      testCache({ name, tiers: [...memoryAndRedis(near.server.url, PATIENT), tier] }),
    )
    await Promise.all([writer.ready(), reader.ready()])
    await writer.set('k', 'old')
    failing.fault = () => Promise.reject(new Error('down'))
    expect(await writer.delete('k')).toEqual({ synced: false })
    expect(await reader.get('k')).toBe('old')
    await copyEnded(name)
    expect.soft(await writer.get('k'), 'its own write').toBeUndefined()

    failing.fault = undefined
    await recovered(writer, 'map')
    await eventually(async () => expect(await reader.get('k'), 'after the replay').toBeUndefined(), 5000)
  })
})
