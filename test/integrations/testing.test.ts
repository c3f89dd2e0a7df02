import { describe, expect, test, vi } from 'vitest'
import type { Tier } from '../../src/index.js'
import { tierContract } from '../../src/integrations/testing/index.js'
import { useRedis } from '../support/caches.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()

/** A correct tier with TTLs and every batch form. */
function fullTier() {
  const rows = new Map<string, { bytes: Uint8Array; until: number }>()
  const tier = {
    name: 'full',
    rows,
    get: (key: string) => (Date.now() < (rows.get(key)?.until ?? 0) ? rows.get(key)?.bytes : null),
    set: (key: string, bytes: Uint8Array, ttl: number) => rows.set(key, { bytes, until: Date.now() + ttl }),
    delete: (key: string) => rows.delete(key),
    getMany: async (keys: string[]) => keys.map(tier.get),
    setMany: async (entries: [string, Uint8Array, number][]) => entries.forEach((entry) => tier.set(...entry)),
    deleteMany: async (keys: string[]) => keys.forEach(tier.delete),
  }
  return tier
}

describe.each([
  ['the memory tier', () => ({ type: 'memory' }) as const],
  ['the memory tier with S3-FIFO', () => ({ type: 'memory', eviction: 's3fifo' }) as const],
  ['the Redis tier', () => ({ type: 'redis', url: redis.server.url }) as const],
  ['a tier with three methods, which ignores TTLs', () => mapTier()],
  ['a tier with every method', async () => fullTier()],
])('%s', (_, create) => {
  for (const { name, run } of tierContract(create)) test(name, run)
})

type Fault = (sound: ReturnType<typeof fullTier>) => Partial<Record<keyof Tier, (...args: any[]) => unknown>>

const rekeyed =
  (change: (key: string) => string): Fault =>
  (sound) => ({
    get: (key) => sound.get(change(key)),
    set: (key, bytes, ttl) => sound.set(change(key), bytes, ttl),
  })
const storing =
  (change: (bytes: Buffer) => Uint8Array): Fault =>
  (sound) => ({ set: (key, bytes, ttl) => sound.set(key, change(bytes), ttl) })
const timing =
  (change: (ttl: number) => number): Fault =>
  (sound) => ({ set: (key, bytes, ttl) => sound.set(key, bytes, change(ttl)) })

/** A fault, and the start of the check that must catch it. */
const FAULTS: [string, string, Fault][] = [
  ['gives false for a miss', 'get gives undefined', (sound) => ({ get: (key) => sound.get(key) ?? false })],
  ['gives strings', 'get gives back', (sound) => ({ get: (key) => sound.get(key)?.toString() })],
  ['stores bytes as UTF-8', 'get gives back', storing((bytes) => Buffer.from(bytes.toString()))],
  ['stores the whole buffer', 'set stores a view', storing((bytes) => new Uint8Array(bytes.buffer))],
  ['cuts values at 64 KiB', 'set stores 512', storing((bytes) => bytes.subarray(0, 65_535))],
  [
    'never overwrites',
    'set replaces the old bytes',
    (sound) => ({ set: (key, bytes, ttl) => sound.rows.has(key) || sound.set(key, bytes, ttl) }),
  ],
  [
    'leaves the old timer running',
    'set replaces the old TTL',
    (sound) => ({
      set: (key, bytes, ttl) => sound.set(key, bytes, ttl) && ttl < 999 && setTimeout(sound.delete, ttl, key),
    }),
  ],
  ['takes Infinity for 0', 'set takes any TTL', timing((ttl) => (ttl === Infinity ? 0 : ttl))],
  ['overflows 32 bits', 'set takes any TTL', timing((ttl) => (ttl > 2 ** 31 && ttl < Infinity ? 1 : ttl))],
  ['takes a TTL for a date', 'set takes any TTL', timing((ttl) => ttl - Date.now())],
  [
    'reuses one buffer',
    'bytes that get gave',
    (sound) => {
      const scratch = Buffer.alloc(100)
      return { get: (key) => scratch.subarray(0, Buffer.from(sound.get(key) ?? []).copy(scratch)) }
    },
  ],
  ['folds case', 'keys that differ in case', rekeyed((key) => key.toLowerCase())],
  ['normalizes Unicode', 'keys that differ in case', rekeyed((key) => key.normalize())],
  ['cuts keys at 255', 'keys of 8,000', rekeyed((key) => key.slice(0, 255))],
  ['deletes nothing', 'delete removes', () => ({ delete: () => true })],
  [
    'deletes by prefix',
    'delete removes',
    (sound) => ({ delete: (start) => sound.deleteMany([...sound.rows.keys()].filter((key) => key.startsWith(start))) }),
  ],
  [
    'throws for a missing key',
    'delete of a missing',
    (sound) => ({ delete: (key) => sound.delete(key) || Promise.reject(new Error('ENOENT')) }),
  ],
  [
    'mixes up concurrent reads',
    'concurrent calls',
    (sound) => {
      let current: string
      return { get: (key) => Promise.resolve((current = key)).then(() => sound.get(current)) }
    },
  ],
  ['leaves misses out', 'getMany', (sound) => ({ getMany: (keys) => keys.map(sound.get).filter(Boolean) })],
  ['answers in its own order', 'getMany', (sound) => ({ getMany: (keys) => sound.getMany(keys.toSorted()) })],
  [
    'gives a batch one TTL',
    'setMany',
    (sound) => ({ setMany: (all) => all.forEach(([key, bytes]) => sound.set(key, bytes, all[0][2])) }),
  ],
  ['stops at a missing key', 'deleteMany', (sound) => ({ deleteMany: (keys) => keys.every(sound.delete) })],
  ['cannot close', 'get gives undefined', () => ({ close: () => Promise.reject(new Error('stuck')) })],
  [
    'drops part of a large batch',
    'under a cache, batches',
    (sound) => ({ setMany: (all) => sound.setMany(all.slice(0, 25)) }),
  ],
  ['stores nothing', 'under a cache, a key is loaded', () => ({ set: () => {} })],
  ['stores no batch', 'under a cache, values', () => ({ setMany: () => {} })],
  ['keeps nothing', 'under a cache, an entry ends', () => ({ set: () => {}, setMany: () => {} })],
  ['keeps what it is told to delete', 'under a cache, delete', () => ({ delete: () => {} })],
]

const checkOf = (create: () => unknown, start: string) =>
  tierContract(create as () => Tier)
    .filter(({ name }) => name.startsWith(start))[0]
    .run()

test.each(FAULTS)('a tier that %s fails "%s…"', async (_, start, fault) => {
  const sound = fullTier()
  const running = checkOf(() => ({ ...sound, ...fault(sound) }), start)
  await expect(running).rejects.toThrow()
  await expect(running).rejects.not.toBeInstanceOf(TypeError)
})

test('a failure that the cache hides is reported with its cause', async () => {
  const broken = { ...mapTier(), set: () => Promise.reject(new Error('table is missing')) }
  await expect(checkOf(() => broken, 'under a cache, values')).rejects.toThrow('table is missing')
})

test('a malformed tier is refused by name', async () => {
  await expect(checkOf(() => ({ ...mapTier(), delete: undefined }), 'get gives')).rejects.toThrow('tiers[0].delete')
  expect(() => tierContract(mapTier() as never)).toThrow('takes a function')
})

test('each check removes its own keys, and closes its tier once', async () => {
  const tier = { ...fullTier(), close: vi.fn() }
  tier.set('foreign', Buffer.from('data'), Infinity)
  const checks = tierContract(() => tier)
  await Promise.all(checks.map(({ run }) => run()))
  expect([...tier.rows.keys()]).toEqual(['foreign'])
  expect(tier.close).toHaveBeenCalledTimes(checks.length)
})
