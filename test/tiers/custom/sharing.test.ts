import { describe, expect, it } from 'vitest'
import { testCache, uniqueName, useRedis } from '../../support/caches.js'
import { mapTier } from '../../support/map-tier.js'
import { heardFrom, leap, PATIENT } from '../../support/rig.js'

const redis = useRedis()

describe('two processes that share only a custom tier', () => {
  function pair(front: object[] = []) {
    const tier = mapTier()
    return [1, 2].map(() => testCache({ name: 'app', tiers: [...front, tier] as any }))
  }

  it('see a delete at once, and a deleteByTag or clear within a second', async () => {
    const [a, b] = pair()
    const keys = ['deleted', 'tagged', 'kept']
    for (const key of keys) await a.set(key, 'old', { tags: [key] })
    await a.namespace('n').set('k', 'old')
    expect([...(await b.getMany(keys)), await b.namespace('n').get('k')]).toEqual(Array(4).fill('old'))
    await Promise.all([a.delete('deleted'), a.deleteByTag('tagged'), a.namespace('n').clear()])
    expect(await b.get('deleted')).toBeUndefined()
    leap(1000)
    expect([await b.get('tagged'), await b.namespace('n').get('k'), await b.get('kept')]).toEqual([
      undefined,
      undefined,
      'old',
    ])
  })

  it("see each other's entries straight after a clear", async () => {
    const [a, b] = pair()
    await b.set('k', 'old')
    await a.clear()
    await a.set('k', 'new')
    expect(await b.get('k')).toBe('new')
  })

  it("keep an old value in memory for at most that tier's maxTtl", async () => {
    const [a, b] = pair([{ type: 'memory', maxTtl: '2s' }])
    await b.set('k', 'old')
    await a.set('k', 'new')
    expect(await b.get('k')).toBe('old')
    leap(2000)
    expect(await b.get('k')).toBe('new')
  })
})

describe('two processes with Redis before a custom tier', () => {
  it.each(['delete', 'deleteByTag', 'clear'])('hear of a %s with one message, in every tier', async (how) => {
    const tiers = [{ type: 'memory' }, { type: 'redis', url: redis.server.url, ...PATIENT }, mapTier()] as const
    const [a, b] = await redis.fleet(2, { name: uniqueName(), tiers })
    await b.getOrSet('k', () => 'old', { tags: ['k'] })
    await (how === 'clear' ? a.clear() : a[how]('k'))
    await heardFrom(a, b)
    expect(await b.getOrSet('k', () => 'new')).toBe('new')
  })
})
