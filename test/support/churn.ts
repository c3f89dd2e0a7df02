// A process that passes ever new keys through a small cache, by every kind of call, and reports its heap.
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { createCache } from '../../src/index.js'
import { serve } from './serve.js'

setFlagsFromString('--expose-gc')
// Dropping the code of idle functions would hide growth.
setFlagsFromString('--no-flush-bytecode')
const collect = runInNewContext('gc')

const [url, name] = process.argv.slice(2)
const tiers = [
  { type: 'memory', maxEntries: 100 } as const,
  ...(url ? [{ type: 'redis', url, timeout: '5s' } as const] : []),
]
const cache = createCache<any>({ name, tiers, staleIfError: '1m', tags: (row: any) => [`tag ${row}`] })
cache.on('error', () => {})
const filtered = cache.namespace('filtered', { bloom: { capacity: 1000, keys: () => [] } })
await cache.ready()
let next = 0

async function use(key: number) {
  await cache.getOrSet(key, () => key)
  await cache.expire(key)
  await cache.getOrSet(key, () => Promise.reject(new Error('no')))
  await cache.getOrSetMany([`absent ${key}`], () => new Map())
  await cache.get(`unknown ${key}`)
  await cache.set(`set ${key}`, key)
  await filtered.getOrSet(key, () => null)
}

serve({
  async churn(count: number) {
    for (let done = 0; done < count; done += 50) await Promise.all(Array.from({ length: 50 }, () => use(next++)))
    collect()
    return process.memoryUsage().heapUsed
  },
})
