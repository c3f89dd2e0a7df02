import { randomBytes } from 'node:crypto'
import Redis from 'ioredis'
import { type CacheConfig, createCache } from 'tiercache'
import { type Defer, print } from '../shared/terminal.js'

export interface Tiers {
  /** The start of every key in Redis, if that is used. */
  prefix: string | undefined
  /** The config of a cache that shares no entry with an earlier one. */
  config(maxEntries?: number): CacheConfig
}

async function removeKeys(url: string, prefix: string) {
  const redis = new Redis(url, { retryStrategy: () => null, commandTimeout: 5000 }).on('error', () => {})
  try {
    for await (const keys of redis.scanStream({ match: `${prefix}*`, count: 1000 })) {
      if (keys.length > 0) await redis.unlink(keys)
    }
  } catch (error) {
    throw new Error(`Could not remove the keys ${prefix}* from Redis: ${(error as Error).message}`)
  } finally {
    redis.disconnect()
  }
}

/** Memory, and Redis too if there is a URL. That may be a Redis in use, so the keys get a random prefix. */
export async function chooseTiers(url: string | undefined, defer: Defer): Promise<Tiers> {
  const prefix = `tiercache-demo-${randomBytes(4).toString('hex')}`
  let caches = 0
  const config = (maxEntries = 10_000): CacheConfig => ({
    name: `${prefix}-${++caches}`,
    // The database, the shop and its visitors share this machine's cores, so a slow reply is no sign of an outage.
    tiers: [{ type: 'memory', maxEntries }, ...(url ? [{ type: 'redis', url, timeout: '3s' } as const] : [])],
  })
  let probe: ReturnType<typeof createCache> | undefined
  try {
    probe = createCache(config())
    probe.on('error', () => {})
    await probe.ready()
  } catch (error) {
    throw url ? new Error(`Cannot use REDIS_URL (unset it to run without Redis): ${(error as Error).message}`) : error
  } finally {
    await probe?.close()
  }
  if (process.env.TIERCACHE_ENABLED) print(`Note: TIERCACHE_ENABLED is set, and may turn the cache off.\n`)
  if (url) defer(() => removeKeys(url, prefix))
  return { prefix: url && prefix, config }
}
