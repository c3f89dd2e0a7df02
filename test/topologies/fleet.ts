import { expect } from 'vitest'
import type { CacheConfig, RedisTierOptions } from '../../src/index.js'
import { eventually, type TestCache, testCache, uniqueName } from '../support/caches.js'
import { keysUpTo } from '../support/rig.js'

export type Connection = Partial<RedisTierOptions>

export function loadAs(value: unknown) {
  return (keys: string[]) => new Map(keys.map((key) => [key, value]))
}

/** Connected caches of one name: `a` and `b` have memory, and `bare` shows what Redis has. */
export async function fleetOn(connection: Connection, config: CacheConfig<any> = {}) {
  const name = config.name ?? uniqueName()
  const redis = { type: 'redis', timeout: '5s', ...connection } as const
  const [a, b] = [0, 1].map(() => testCache({ name, tiers: [{ type: 'memory' }, redis], ...config }))
  const bare = testCache({ name, tiers: [redis], ...config })
  await Promise.all([a, b, bare].map((cache) => cache.ready()))
  return { name, a, b, bare }
}

export async function countHeld(cache: Pick<TestCache, 'getMany'>, keys: string[]) {
  return (await cache.getMany(keys)).filter((value) => value !== undefined).length
}

/** Uses every script and both connections, with keys on every shard. */
export async function expectEverythingToWork(connection: Connection, config?: CacheConfig<any>) {
  const { name, a, b, bare } = await fleetOn(connection, config)
  const keys = keysUpTo(60)
  const invalidations = [() => a.deleteMany(keys), () => a.deleteByTag('tag'), () => a.clear()]
  for (const [round, invalidate] of invalidations.entries()) {
    const values = keys.map(() => round)
    expect(await a.getOrSetMany(keys, loadAs(round), { tags: ['tag'] })).toEqual(values)
    expect(await b.getOrSetMany(keys, loadAs('loaded again'))).toEqual(values)
    expect(await invalidate()).toEqual({ synced: true })
    await eventually(async () => expect(await countHeld(b, keys)).toBe(0))
  }

  const [writer, reader] = [a, b].map((cache) =>
    cache.namespace('rows', { bloom: { capacity: 1e4, keys: () => ['old'] } }),
  )
  await Promise.all([a.ready(), b.ready()])
  expect(await reader.getOrSet('old', () => 'row')).toBe('row')
  await eventually(() => expect(reader.bloom.info().state).toBe('ready'))
  expect(await reader.getOrSetMany(keys, loadAs('row'))).toEqual(keys.map(() => null))
  expect(await writer.deleteMany(keys)).toEqual({ synced: true })
  await eventually(async () => expect(await reader.getOrSetMany(keys, loadAs('row'))).toEqual(keys.map(() => 'row')))

  expect(await a.setMany(keys.map((key) => [key, key]))).toEqual({ synced: true })
  expect(await bare.getMany(keys)).toEqual(keys)
  expect([...a.errors, ...b.errors, ...bare.errors]).toEqual([])
  return name
}

/** The reason for which a cache cannot connect. It must answer from its loader all the same. */
export async function refusalOf(connection: Connection) {
  const cache = testCache({ name: uniqueName(), tiers: [{ type: 'redis', timeout: '5s', ...connection }] })
  const reason = await cache.ready().then(
    () => 'it connected',
    (error: Error) => error.message,
  )
  expect(await cache.getOrSet('key', () => 'loaded')).toBe('loaded')
  return reason
}
