import { cached, cacheEvict, cachePut, createCache } from '../../../dist/index.js'
import { Product } from '../values.mjs'

function mapTier() {
  const data = new Map()
  return {
    name: 'map',
    get: (key) => data.get(key),
    set: (key, bytes) => data.set(key, bytes),
    delete: (key) => data.delete(key),
  }
}

/** Applies a standard decorator, as the compiler would. */
function decorated(decorator, method) {
  const service = { run: decorator(method, { kind: 'method', name: 'run' }) }
  return (key, value) => service.run(key, value)
}

const byKey = { key: (key) => key }

// Each way in replaces some of the plain calls.
const WAYS = {
  get: (cache) => ({ read: (key) => cache.get(key) }),
  peek: (cache) => ({ read: (key) => cache.peek(key) }),
  namespace: (cache, load) => calls(cache.namespace('product'), load),
  inline: (cache, load) => ({ read: (key) => cache.namespace('product').getOrSet(key, load), fill: null }),
  wrap: (cache, load) => ({ read: cache.wrap((key) => load({ key }), { ...byKey, ttl: '10m' }) }),
  cached: (cache, load) => ({ read: decorated(cached(cache, byKey), async (key) => load({ key })) }),
  cachePut: (cache) => ({ write: decorated(cachePut(cache, byKey), async (_key, value) => value) }),
  cacheEvict: (cache) => ({ write: decorated(cacheEvict(cache, byKey), async () => {}) }),
  delete: (cache) => ({ write: (key) => cache.delete(key) }),
  deleteByTag: (cache) => ({ write: (key) => cache.deleteByTag(key) }),
  options: (cache, load) => ({ read: (key) => cache.getOrSet(key, load, { ttl: '10m', staleIfError: '1m' }) }),
  tags: (cache, load) => ({
    read: (key) => cache.getOrSet(key, load, { tags: ['catalog', key] }),
    fill: null,
  }),
  getOrSetMany: (cache, load) => ({
    readMany: (keys) =>
      cache.getOrSetMany(
        keys,
        async (missing) => new Map(await Promise.all(missing.map(async (key) => [key, await load({ key })]))),
      ),
  }),
}

function calls(cache, load) {
  return {
    read: (key) => cache.getOrSet(key, load),
    readMany: (keys) => cache.getMany(keys),
    write: (key, value) => cache.set(key, value),
    remove: (key) => cache.delete(key),
    fill: (key, value) => cache.set(key, value),
  }
}

export default async function open({ workload, memory, url, cluster, origin, keys }) {
  const cache = createCache({
    name: 'bench',
    tiers: [
      ...(memory ? [{ type: 'memory', maxEntries: memory, maxBytes: '4 GB', eviction: workload.eviction }] : []),
      ...(url ? [{ type: 'redis', ...(cluster ? { cluster: [url] } : { url }) }] : []),
      ...(workload.tiers === 'custom' ? [mapTier()] : []),
    ],
    values: workload.byReference ? 'shared' : 'copy',
    enabled: !workload.disabled,
    classes: workload.value === 'classes' ? { Product } : undefined,
    bloom: workload.bloom ? { capacity: 1_000_000, keys: () => keys } : undefined,
  })
  // A result that is quick because a tier failed must not count.
  cache.on('error', (error) => {
    if (workload.faulty) return
    console.error(error)
    process.exit(1)
  })
  await cache.ready()
  const load = ({ key }) => origin(key)
  return { ...calls(cache, load), ...WAYS[workload.way]?.(cache, load) }
}
