import { describe, expect, it } from 'vitest'
import { testCache } from '../support/caches.js'
import { keysUpTo } from '../support/rig.js'

describe('a setMany of several slices', () => {
  const pairs = keysUpTo(2500).map((key) => [key, 'old'] as const)

  it.each([
    ['delete', (cache) => cache.delete('k2400'), undefined],
    ['set', (cache) => cache.set('k2400', 'new'), 'new'],
    ['expire', (cache) => cache.expire('k2400'), undefined],
    ['deleteByTag', (cache) => cache.deleteByTag('t'), undefined],
    ['clear', (cache) => cache.clear(), undefined],
  ] as [string, (cache: any) => Promise<unknown>, unknown][])('does not undo a later %s', async (_, change, left) => {
    const cache = testCache()
    const warming = cache.setMany(pairs, { tags: ['t'] })
    await change(cache)
    await warming
    expect(await cache.get('k2400')).toBe(left)
  })

  it('keeps the last value of a key that it names twice', async () => {
    const cache = testCache()
    await cache.setMany([...pairs, ['k0', 'last']])
    expect(await cache.get('k0')).toBe('last')
  })
})
