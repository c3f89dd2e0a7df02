import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Check } from './subject.js'

const SYNCED = { synced: true }

/** What a cache must do when the tier is its only one. */
export const CACHE_CHECKS: Record<string, Check> = {
  async 'under a cache, values keep their types'({ cache }) {
    const values = [0, '', false, null, 10n, new Date(0), Buffer.from([0, 255]), new Map([['é', new Set([1])]])]
    assert.deepEqual(await cache.setMany(values.entries()), SYNCED)
    assert.deepEqual(await cache.getMany([...values.keys()]), values)
  },

  async 'under a cache, a key is loaded once'({ cache }) {
    let loads = 0
    const read = (): Promise<unknown> => cache.getOrSet('a', () => ++loads)
    assert.deepEqual(await Promise.all([read(), read(), read()]), [1, 1, 1])
    assert.equal(await read(), 1)
  },

  async 'under a cache, an entry ends with its TTL'({ cache }) {
    await Promise.all([cache.set('brief', 1, { ttl: 50 }), cache.set('lasting', 2, { ttl: 'forever' })])
    await sleep(100)
    assert.deepEqual(await cache.getMany(['brief', 'lasting']), [undefined, 2])
  },

  async 'under a cache, an expired entry serves only as a fallback'({ cache }) {
    const options = { staleIfError: '1m' }
    await cache.set('a', 'old', options)
    assert.deepEqual(await cache.expire('a'), SYNCED)
    assert.equal(await cache.get('a'), undefined)
    assert.equal(await cache.getOrSet('a', ({ stale }) => `${stale}, renewed`, options), 'old, renewed')
  },

  async 'under a cache, delete, deleteByTag and clear remove only what they name'({ cache }) {
    const inner = cache.namespace('inner')
    const left = async (): Promise<unknown[]> => [...(await cache.getMany([1, 2, 3])), await inner.get(1)]
    await Promise.all([cache.set(1, 'a'), cache.set(2, 'b', { tags: ['t'] }), cache.set(3, 'c'), inner.set(1, 'd')])
    assert.deepEqual(await cache.delete(1), SYNCED)
    assert.deepEqual(await left(), [undefined, 'b', 'c', 'd'])
    assert.deepEqual(await cache.deleteByTag('t'), SYNCED)
    assert.deepEqual(await left(), [undefined, undefined, 'c', 'd'])
    assert.deepEqual(await inner.clear(), SYNCED)
    assert.deepEqual(await left(), [undefined, undefined, 'c', undefined])
  },

  async 'under a cache, batches of 300 keys work'({ cache }) {
    const keys = Array.from({ length: 300 }, (_, index) => index)
    assert.deepEqual(await cache.setMany(keys.entries()), SYNCED)
    assert.deepEqual(await cache.deleteMany(keys.filter((key) => key % 2 === 1)), SYNCED)
    assert.deepEqual(
      await cache.getMany(keys),
      keys.map((key) => (key % 2 === 1 ? undefined : key)),
    )
  },
}
