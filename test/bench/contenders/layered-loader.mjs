import { createNotificationPair, Loader, RedisCache } from 'layered-loader'
import { connect, TTL } from './client.mjs'

export default function open({ workload, memory, url, origin }) {
  const redis = () => connect(url, workload.callers)
  const bus =
    memory &&
    url &&
    createNotificationPair({ channel: 'bench', consumerRedis: connect(url, 1), publisherRedis: redis() })
  const loader = new Loader({
    inMemoryCache: memory ? { cacheType: 'lru-object', maxItems: memory, ttlInMsecs: TTL } : undefined,
    asyncCache: url ? new RedisCache(redis(), { json: true, ttlInMsecs: TTL, prefix: 'bench' }) : undefined,
    notificationConsumer: bus?.consumer,
    notificationPublisher: bus?.publisher,
    dataSourceGetOneFn: origin,
    cacheKeyFromValueResolver: (value) => `product:${value.id}`,
  })
  return {
    read: (key) => loader.get(key),
    readMany: (keys) => loader.getMany(keys),
    remove: (key) => loader.invalidateCacheFor(key),
    write: (key, value) => loader.forceSetValue(key, value),
  }
}
