// Config from a JSON file and the environment. Run: npx tsx examples/config/main.ts
// Then try it with NODE_ENV=production, NODE_ENV=test, TIERCACHE_ENABLED=off, CACHE_TTL=30s, CACHE_TTL=30 or REDIS_URL.
import { readFileSync } from 'node:fs'
import { type Cache, type CacheConfig, CacheError, createCache } from 'tiercache'

const file: CacheConfig = JSON.parse(readFileSync(new URL('cache.json', import.meta.url), 'utf8'))
const { CACHE_TTL, REDIS_URL } = process.env

function open(): Cache {
  try {
    // The cache reads NODE_ENV and TIERCACHE_ENABLED itself. Any other variable is yours to pass in.
    const root = createCache({
      ...file,
      tiers: [...(file.tiers ?? []), ...(REDIS_URL ? [{ type: 'redis', url: REDIS_URL } as const] : [])],
    })
    // On the namespace, it wins over the file's environments too.
    return root.namespace('greeting', CACHE_TTL ? { ttl: CACHE_TTL } : {})
  } catch (error) {
    if (!(error instanceof CacheError)) throw error
    console.error(error.message)
    process.exit(1)
  }
}

const cache = open()
await cache.set('en', 'hello', { jitter: 0 })
const entry = await cache.inspect('en')

console.log(`tiers: ${Object.keys(cache.stats().tiers).join(', ')}`)
console.log(entry ? `stored for ${Math.round((entry.age + entry.remaining) / 1000)} s` : 'disabled: nothing is stored')
await cache.close()
