// A process of a fleet, for `startMember`.
import { setTimeout } from 'node:timers/promises'
import { createCache, type Key } from '../../src/index.js'
import { serve } from './serve.js'

const [url, name] = process.argv.slice(2)
const cache = createCache<any>({ name, tiers: [{ type: 'memory' }, { type: 'redis', url, timeout: '5s' }] })
await cache.ready()
const loaded: Key[] = []
let scans = 0

async function loadMany(keys: Key[]) {
  loaded.push(...keys)
  await setTimeout(20)
  return new Map(keys.map((key) => [key, `row ${key}`]))
}

serve({
  run: (namespace: string, method: 'get', ...args: [Key]) => cache.namespace(namespace)[method](...args),
  enabled: (namespace: string) => cache.namespace(namespace).enabled,
  close: () => cache.close(),
  /** Makes the batches and the single calls all at once. */
  async load(batches: Key[][], singles: Key[]) {
    const values = await Promise.all([
      ...batches.map((keys) => cache.getOrSetMany(keys, loadMany)),
      Promise.all(singles.map((key) => cache.getOrSet(key, async () => (await loadMany([key])).get(key)))),
    ])
    return { values, loaded }
  },
  /** Gives the namespace a filter of these rows, and says how often this process listed them. */
  async filter(namespace: string, rows: Key[]) {
    const keys = () => {
      scans++
      return rows
    }
    await cache.namespace(namespace, { bloom: { capacity: 10_000, keys } }).ready()
    return scans
  },
  /** What the loader would give, or `null` where the filter rules the key out. */
  probe: (namespace: string, keys: Key[]) => cache.namespace(namespace).getOrSetMany(keys, loadMany, { ttl: 0 }),
})
