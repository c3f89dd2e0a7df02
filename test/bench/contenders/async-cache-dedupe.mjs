import { createCache } from 'async-cache-dedupe'
import { connect, TTL } from './client.mjs'

export default function open({ workload, memory, url, origin }) {
  const storage = url
    ? { type: 'redis', options: { client: connect(url, workload.callers) } }
    : { type: 'memory', options: { size: memory } }
  const cache = createCache({ ttl: TTL / 1000, storage }).define('product', origin)
  return {
    read: (key) => cache.product(key),
    remove: (key) => cache.clear('product', key),
    readMany: (keys) => Promise.all(keys.map((key) => cache.product(key))),
  }
}
