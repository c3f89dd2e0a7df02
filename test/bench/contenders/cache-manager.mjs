import { createKeyv as inRedis } from '@keyv/redis'
import { createCache } from 'cache-manager'
import { createKeyv as inMemory } from 'cacheable'
import { TTL } from './client.mjs'

export default function open({ workload, memory, url, origin }) {
  const stores = [
    ...(memory ? [inMemory({ lruSize: memory, useClone: workload.copying === true })] : []),
    // Its client pipelines the commands of a tick by itself.
    ...(url ? [inRedis(url)] : []),
  ]
  const cache = createCache({ stores, ttl: TTL })
  return {
    read: (key) => cache.wrap(key, () => origin(key)),
    readMany: (keys) => cache.mget(keys),
    remove: (key) => cache.del(key),
    write: (key, value) => cache.set(key, value),
  }
}
