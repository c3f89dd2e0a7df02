import { BentoCache, bentostore } from 'bentocache'
import { memoryDriver } from 'bentocache/drivers/memory'
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis'
import { connect, TTL } from './client.mjs'

export default function open({ workload, memory, url, origin }) {
  const store = bentostore()
  // With `serialize: false` over Redis, it throws on reading back what it copied into memory.
  const serialize = workload.copying === true || url !== undefined
  if (memory) store.useL1Layer(memoryDriver({ maxItems: memory, serialize }))
  if (url) store.useL2Layer(redisDriver({ connection: connect(url, workload.callers) }))
  if (memory && url) {
    const { hostname: host, port } = new URL(url)
    store.useBus(redisBusDriver({ connection: { host, port: Number(port), enableAutoPipelining: true } }))
  }
  const cache = new BentoCache({ default: 'bench', stores: { bench: store }, ttl: TTL })
  return {
    read: (key) => cache.getOrSet({ key, factory: () => origin(key) }),
    readMany: (keys) => Promise.all(keys.map((key) => cache.get({ key }))),
    remove: (key) => cache.delete({ key }),
    write: (key, value) => cache.set({ key, value }),
  }
}
