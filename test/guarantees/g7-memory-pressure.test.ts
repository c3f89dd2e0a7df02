import { describe, expect, it, vi } from 'vitest'
import { eventually } from '../support/caches.js'
import type { RedisServer } from '../support/redis-server.js'
import { heardFrom, keysUpTo, messagesOf, PATIENT, rig } from '../support/rig.js'

const PADDING = 'x'.repeat(10_000)

async function info(server: RedisServer, field: string) {
  return Number(new RegExp(`^${field}:(\\d+)`, 'm').exec(await server.admin.info())?.[1])
}

const POLICIES = ['noeviction', 'volatile-ttl'].concat(
  ['lru', 'lfu', 'random'].flatMap((order) => [`allkeys-${order}`, `volatile-${order}`]),
)

describe('memory pressure', () => {
  it.each(POLICIES)('under %s causes only misses', async (policy) => {
    const { server, node } = await rig('--maxmemory-policy', policy)
    const [writer, reader] = [await node({}, PATIENT), await node({}, PATIENT)]
    await server.admin.config('SET', 'maxmemory', (await info(server, 'used_memory')) + 700_000)
    const keys = keysUpTo(150)
    const ways = [
      () => writer.deleteByTag('all'),
      () => writer.deleteMany(keys),
      () => writer.clear(),
      (version) => Promise.all(keys.map((key) => writer.set(key, [version, PADDING], { tags: ['all'] }))),
    ]
    for (let version = 0; version < 8; version++) {
      for (const result of [await ways[version % 4](version)].flat()) expect(result).toEqual({ synced: true })
      await heardFrom(writer, reader)
      for (const cache of [reader, writer]) {
        for (let start = 0; start < keys.length; start += 10) {
          const read = (key: string) => cache.getOrSet(key, () => [version, PADDING], { tags: ['all'] })
          const rows = await Promise.all(keys.slice(start, start + 10).map(read))
          expect(rows.map((row) => row[0])).toEqual(Array(10).fill(version))
        }
      }
    }
    if (policy === 'noeviction') expect(messagesOf(reader)).toMatch(/OOM/)
    else expect(await info(server, 'evicted_keys')).toBeGreaterThan(100)
    expect(reader.errors.filter((error) => !error.message.includes('OOM'))).toEqual([])
  })
})

describe('a Redis that is full', () => {
  async function full() {
    const { server, node, unready } = await rig('--maxmemory-policy', 'noeviction')
    const [a, b] = [await node({}, PATIENT), await node({}, PATIENT)]
    await a.setMany(keysUpTo(5).map((key) => [key, 'old']))
    await a.set('tagged', 'old', { tags: ['t'] })
    await server.admin.config('SET', 'maxmemory', '1')
    return { server, unready, a, b }
  }

  it('still serves its entries, and takes every invalidation', async () => {
    const { a, b } = await full()
    const keys = ['k0', 'k1', 'k2', 'tagged', 'k3']
    expect(await b.getMany(keys)).toEqual(Array(5).fill('old'))
    const results = await Promise.all([a.set('k0', 'new'), a.delete('k1'), a.expire('k2'), a.deleteByTag('t')])
    expect(results).toEqual(Array(4).fill({ synced: true }))
    await heardFrom(a, b)
    expect(await b.getMany(keys)).toEqual([undefined, undefined, undefined, undefined, 'old'])
    expect(messagesOf(a)).toMatch(/OOM: Redis is full/)
  })

  it('is given no value, and memory protects the origin until there is room', async () => {
    const { server, a } = await full()
    const loader = vi.fn(() => 'loaded')
    for (let round = 0; round < 3; round++) expect(await a.getOrSet('new', loader)).toBe('loaded')
    expect(loader).toHaveBeenCalledTimes(1)
    expect(await server.admin.exists('app:/:new')).toBe(0)
    await server.admin.config('SET', 'maxmemory', '0')
    await a.getOrSet('later', loader)
    await eventually(async () => expect(await server.admin.exists('app:/:later')).toBe(1))
  })

  it('takes the invalidations of a process that starts then', async () => {
    const { unready, b } = await full()
    const late = (await unready({}, PATIENT)).create()
    expect(await late.delete('k0')).toEqual({ synced: true })
    expect(await b.get('k0')).toBeUndefined()
    // Redis 8 refuses new subscriptions while it is full, and without one its entries are not believed.
    const joined = late.stats().tiers.redis.state === 'up'
    expect(await late.get('k1')).toBe(joined ? 'old' : undefined)
    expect(messagesOf(late)).toMatch(joined ? /^$/ : /OOM/)
  })
})
