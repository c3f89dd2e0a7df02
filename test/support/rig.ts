import { expect, onTestFinished } from 'vitest'
import type { Cache, CacheConfig, RedisTierOptions } from '../../src/index.js'
import { eventually, memoryAndRedis, testCache } from './caches.js'
import { TcpProxy } from './proxy.js'
import { RedisServer } from './redis-server.js'

/** For a test in which no deadline should pass, however busy the machine is. */
export const PATIENT = { timeout: '5s' } as const
/** The default `timeout`, with room for a busy machine. A call that waited for the driver would take far longer. */
export const ONE_TIMEOUT = 250 + 1250

/** A server that one test may break, and caches named "app" that reach it, each through a proxy of its own. */
export async function rig(...args: string[]) {
  const server = await RedisServer.start(...args)
  onTestFinished(() => server.stop())

  async function unready(config: CacheConfig<any> = {}, redis: Partial<RedisTierOptions> = {}) {
    const proxy = await TcpProxy.start(server.port)
    onTestFinished(() => proxy.stop())
    const create = () => testCache({ name: 'app', tiers: memoryAndRedis(proxy.url, redis), ...config })
    return { proxy, create }
  }

  async function node(config: CacheConfig<any> = {}, redis: Partial<RedisTierOptions> = {}) {
    const { proxy, create } = await unready(config, redis)
    const cache = create()
    await eventually(() => cache.ready())
    cache.errors.length = 0
    return Object.assign(cache, { proxy })
  }

  return { server, node, unready }
}

/** Waits until the tier is trusted, with nothing left to replay. */
export function recovered(cache: Cache<any>, tier = 'redis') {
  return eventually(() => expect(cache.stats().tiers[tier]).toMatchObject({ state: 'up', held: 0 }), 20_000)
}

export function noticedOutage(cache: Cache<any>, tier = 'redis') {
  return eventually(() => expect(cache.stats().tiers[tier].state).toBe('down'))
}

/** Waits until `listener` has heard all that `speaker` has sent so far. */
export async function heardFrom(speaker: Cache<any>, listener: Cache<any>) {
  await eventually(async () => {
    await listener.set('ping', true)
    expect(listener.peek('ping')).toBe(true)
  })
  await eventually(async () => expect(await speaker.delete('ping')).toEqual({ synced: true }))
  await eventually(() => expect(listener.peek('ping')).toBeUndefined())
}

/** Moves this process's wall clock for the rest of the test. Timers and I/O go on as they were. */
export function leap(ms: number) {
  const before = Date.now
  Date.now = () => before() + ms
  onTestFinished(() => {
    Date.now = before
  })
}

export async function elapsed(work: () => Promise<unknown>) {
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** Whether the call ends without any timer or I/O having run. */
export async function isImmediate(call: Promise<unknown>) {
  const turns = async () => {
    for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate)
    return false
  }
  return Promise.race([call.then(() => true), turns()])
}

export function blockEventLoop(ms: number) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
}

export function keysUpTo(count: number, prefix = 'k') {
  return Array.from({ length: count }, (_, index) => `${prefix}${index}`)
}

export function messagesOf(cache: { errors: Error[] }) {
  return cache.errors.map((error) => error.message).join('\n')
}

/** Each way to invalidate the key "k", which has the tag "t". */
export const invalidations = {
  set: (cache) => cache.set('k', 'new'),
  delete: (cache) => cache.delete('k'),
  expire: (cache) => cache.expire('k'),
  deleteByTag: (cache) => cache.deleteByTag('t'),
  clear: (cache) => cache.clear(),
}
