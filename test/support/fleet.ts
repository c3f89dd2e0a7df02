import { onTestFinished } from 'vitest'
import type { Cache, CacheConfig, Key } from '../../src/index.js'
import { memoryAndRedis, testCache } from './caches.js'
import { startChild } from './child.js'
import { TcpProxy } from './proxy.js'
import type { RedisServer } from './redis-server.js'

export function range(length: number, from = 0) {
  return Array.from({ length }, (_, index) => from + index)
}

/** A batch loader that finds every key. */
export function rowsOf(keys: Key[]) {
  return new Map(keys.map((key) => [key, `row ${key}`]))
}

/** The keys that the filter rules out. It stores nothing, so that the next call meets the filter too. */
export async function denied(cache: Cache<any>, keys: Key[]) {
  const values = await cache.getOrSetMany(keys, rowsOf, { ttl: 0 })
  return keys.filter((_, index) => values[index] === null)
}

/** A connected cache, and the proxy that it reaches the server through. */
export async function proxiedCache(server: RedisServer, config: CacheConfig<any>) {
  const proxy = await TcpProxy.start(server.port)
  onTestFinished(() => proxy.stop())
  const cache = testCache({ tiers: memoryAndRedis(proxy.url, { timeout: '5s' }), ...config })
  await cache.ready()
  return { cache, proxy }
}

/** A real process with a cache of this name. `fleet-member.ts` has its calls. */
export function startMember(server: RedisServer, name: string) {
  return startChild(new URL('./fleet-member.ts', import.meta.url), server.url, name)
}

/** What the server did during `work`: calls by command, those made by scripts included, and the bytes it received. */
export async function traffic({ admin }: RedisServer, work: () => Promise<unknown>) {
  await admin.config('RESETSTAT')
  await work()
  const info = await admin.info('all')
  const calls = [...info.matchAll(/^cmdstat_(\w+)\S*:calls=(\d+)/gm)].map(([, name, count]) => [name, Number(count)])
  return {
    calls: Object.fromEntries(calls) as Record<string, number | undefined>,
    bytes: Number(/total_net_input_bytes:(\d+)/.exec(info)?.[1]),
  }
}

/** The keys of a cache's entries in Redis, without its own bookkeeping. */
export async function entryKeys({ admin }: RedisServer, name: string) {
  return (await admin.keys(`${name}:/*`)).filter((key) => !key.startsWith(`${name}:/#`)).sort()
}

/** The most that `progress` grew between two turns of the event loop during `work`. */
export async function mostPerTurn(progress: () => number, work: () => Promise<unknown>) {
  let last = progress()
  let most = 0
  const look = () => {
    most = Math.max(most, progress() - last)
    last = progress()
    turn = setImmediate(look)
  }
  let turn = setImmediate(look)
  await work().finally(() => clearImmediate(turn))
  return Math.max(most, progress() - last)
}
