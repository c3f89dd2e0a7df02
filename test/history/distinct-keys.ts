import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { createCache } from '../../src/index.js'
import { RedisServer } from '../support/redis-server.js'

const SAMPLES = 10
const AT_ONCE = 500

export interface Sample {
  keys: number
  /** Heap and buffers after a full collection, in MiB. */
  heap: number
  redisKeys: number
}

/** Passes keys that never repeat through two nodes, by every kind of call, and weighs the process ten times. */
export async function passDistinctKeys(total: number, onSample: (sample: Sample) => void) {
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc')
  const server = await RedisServer.start()
  const tiers = [{ type: 'memory' }, { type: 'redis', url: server.url, timeout: '5s' }] as const
  const caches = [0, 1].map(() => createCache<any>({ name: 'distinct', tiers, ttl: '1s', staleIfError: '1s' }))
  const touch = (key: number) => {
    const cache = caches[key % 2]
    const kind = (key >> 1) % 10
    if (kind === 0) return cache.set(key, { key }, { tags: [`tag${key}`] })
    if (kind === 1) return cache.delete(key)
    if (kind === 2) return key % 3 === 0 ? cache.deleteByTag(`tag${key}`) : cache.expire(key)
    if (kind === 3) return cache.get(key)
    if (kind === 4) return cache.getOrSet(key, () => Promise.reject(new Error('failed'))).catch(() => {})
    return cache.getOrSet(key, () => (kind === 5 ? null : { key }))
  }
  const samples: Sample[] = []
  try {
    await Promise.all(caches.map((cache) => cache.ready()))
    for (let keys = 0; keys < total; ) {
      await Promise.all(Array.from({ length: AT_ONCE }, () => touch(keys++)))
      if (keys < (total * (samples.length + 1)) / SAMPLES) continue
      collect()
      const redisKeys = await server.admin.dbsize()
      collect()
      const { heapUsed, arrayBuffers } = process.memoryUsage()
      samples.push({ keys, heap: (heapUsed + arrayBuffers) / 2 ** 20, redisKeys })
      onSample(samples.at(-1) as Sample)
    }
  } finally {
    await Promise.all(caches.map((cache) => cache.close()))
    await server.stop()
  }
  return samples
}
