import { EventEmitter } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import Keyv5 from 'keyv'
import { KeyvFile } from 'keyv-file'
import Keyv6 from 'keyv6'
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { keyvTier } from '../../src/integrations/keyv/index.js'
import { tierContract } from '../../src/integrations/testing/index.js'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'

const redis = useRedis()
const root = mkdtempSync(join(tmpdir(), 'tiercache-keyv-'))
afterAll(() => rmSync(root, { recursive: true }))
const onDisk = (folder: string) => new KeyvFile({ filename: join(root, folder), separatedFile: true })

/** A storage adapter that fails in each of the ways that real ones do. */
class Adapter extends EventEmitter {
  opts = {}
  data = new Map<string, unknown>()
  failure: 'throws' | 'emits' | 'returns false' | undefined
  disconnect = vi.fn(async () => {})

  private attempt(work: () => unknown, instead: unknown) {
    if (this.failure === undefined) return work()
    if (this.failure === 'throws') throw new Error('disk on fire')
    if (this.failure === 'returns false') return false
    this.emit('error', new Error('disk on fire'))
    return instead
  }
  async get(key: string) {
    return this.failure === 'returns false' ? this.data.get(key) : this.attempt(() => this.data.get(key), undefined)
  }
  async set(key: string, value: unknown) {
    return this.attempt(() => void this.data.set(key, value), undefined)
  }
  async delete(key: string) {
    return this.attempt(() => this.data.delete(key), false)
  }
  async clear() {
    this.data.clear()
  }
}

describe.each([
  { version: 5, open: (store?: any, options = {}) => new Keyv5({ ...(store && { store }), ...options }) },
  { version: 6, open: (store?: any, options = {}) => new Keyv6({ ...(store && { store }), ...options }) },
])('Keyv $version', ({ open }) => {
  const cacheOn = (keyv, options = {}) =>
    testCache({ name: 'shop', tiers: [keyvTier(keyv, { timeout: '5s', ...options })] })

  describe.each([
    ['on disk', () => open(onDisk(uniqueName()))],
    [
      'with a default TTL, a namespace and sanitized keys',
      () => open(undefined, { ttl: 1, namespace: 'n', sanitize: true }),
    ],
  ])('%s', (_, create) => {
    for (const { name, run } of tierContract(() => keyvTier(create()))) test(name, run)
  })

  test('as a third level, it refills memory and Redis after both are lost', async () => {
    const name = uniqueName()
    const start = async () => {
      const disk = keyvTier(open(onDisk(name)), { name: 'disk', timeout: '5s' })
      const cache = testCache({ name, tiers: [...memoryAndRedis(redis.server.url, { timeout: '5s' }), disk] })
      await cache.ready()
      return cache
    }
    const row = { id: 1n, at: new Date(5) }
    const first = await start()
    await first.getOrSet('kept', () => row)
    await first.set('deleted', 1)
    await first.set('tagged', 2, { tags: ['t'] })
    expect([await first.delete('deleted'), await first.deleteByTag('t')]).toEqual([{ synced: true }, { synced: true }])
    await first.close()
    await redis.server.admin.flushall()

    const second = await start()
    expect(await second.getOrSet('kept', () => 'loaded again')).toEqual(row)
    expect(await second.getMany(['kept', 'deleted', 'tagged'])).toEqual([row, undefined, undefined])
    expect(second.stats()).toMatchObject({ loads: 0, tiers: { memory: { hits: 1 }, disk: { hits: 1 } } })
    const third = await start()
    await eventually(async () => expect(await third.inspect('kept')).toMatchObject({ tier: 'redis', value: row }))
    expect([...first.errors, ...second.errors]).toEqual([])
  })

  test("clear leaves the store's other data alone", async () => {
    const keyv = open(onDisk(uniqueName()))
    const [cache, other] = [cacheOn(keyv), testCache({ name: 'other', tiers: [keyvTier(keyv, { timeout: '5s' })] })]
    await Promise.all([keyv.set('session', 'mine'), cache.set('a', 1), other.set('a', 2)])
    expect(await cache.clear()).toEqual({ synced: true })
    expect([await cache.get('a'), await other.get('a'), await keyv.get('session')]).toEqual([undefined, 2, 'mine'])
  })

  describe.each(['throws', 'emits', 'returns false'] as const)('when the adapter %s', (failure) => {
    test.each([
      ['delete', (cache) => cache.delete('a')],
      ['set', (cache) => cache.set('a', 'new')],
      ['deleteByTag', (cache) => cache.deleteByTag('t')],
      ['clear', (cache) => cache.clear()],
    ])('%s is not synced, and is replayed', async (_, invalidate) => {
      const adapter = new Adapter()
      const cache = cacheOn(open(adapter))
      await cache.set('a', 'old', { tags: ['t'] })
      adapter.failure = failure
      expect(await invalidate(cache)).toEqual({ synced: false })
      expect(cache.errors[0]).toMatchObject({ code: 'TIER_FAILED', tier: 'keyv' })
      adapter.failure = undefined
      await eventually(() => expect(cache.stats().tiers.keyv).toMatchObject({ state: 'up', held: 0 }))
      expect(await cacheOn(open(adapter)).get('a')).toBeUndefined()
    })
  })

  test.each(['throws', 'emits'] as const)('a read whose adapter %s is an error, not a miss', async (failure) => {
    const cache = cacheOn(open(Object.assign(new Adapter(), { failure })))
    expect(await cache.get('a')).toBeUndefined()
    expect(cache.stats().tiers.keyv).toMatchObject({ errors: 1, misses: 0 })
    expect(cache.errors[0].message).toContain('disk on fire')
  })

  test.each(['{not JSON', '{"value":7}'])('the row %s is a miss that the next load replaces', async (garbage) => {
    const adapter = new Adapter()
    const cache = cacheOn(open(adapter))
    await cache.set('a', 'old')
    adapter.data.set([...adapter.data.keys()].at(-1) as string, garbage)
    expect([await cache.getOrSet('a', () => 'new'), await cache.get('a')]).toEqual(['new', 'new'])
    expect(cache.errors.map((error) => error.code)).toEqual(['BAD_ENTRY'])
  })

  test("the store gets short, plain keys under the cache's name, and lets them expire", async () => {
    const adapter = new Adapter()
    const keyv = open(adapter)
    await cacheOn(keyv).set('Any key\n'.repeat(500), 1, { ttl: '1m' })
    const key = ([...adapter.data.keys()].at(-1) as string).replace('keyv:', '')
    expect(key).toMatch(/^shop\.[\da-f]{64}$/)
    expect(await keyv.get(key)).toBeTypeOf('string')
    vi.useFakeTimers({ now: Date.now() + 61_000, toFake: ['Date'] })
    onTestFinished(() => void vi.useRealTimers())
    expect(await keyv.get(key)).toBeUndefined()
  })

  test.each([false, true])('with disconnect: %s, close does as told', async (disconnect) => {
    const adapter = new Adapter()
    await cacheOn(open(adapter), { disconnect }).close()
    expect(adapter.disconnect).toHaveBeenCalledTimes(Number(disconnect))
  })
})

test('what would hide failures, or is no instance, is refused', () => {
  expect(() => keyvTier(new Keyv5({ emitErrors: false }))).toThrow('emitErrors')
  expect(() => keyvTier(new Adapter() as never)).toThrow('new Keyv(adapter)')
  expect(() => keyvTier(undefined as never)).toThrow('takes a Keyv instance')
  expect(() => keyvTier(new Keyv5(), { ttl: 5 } as never)).toThrow('no option "ttl"')
})
