// The heap that a full memory tier holds: node --expose-gc footprint-cell.mjs '<JSON>'
import { VALUES } from './values.mjs'

const { value, entries, churn, eviction } = JSON.parse(process.argv[2])

function held() {
  globalThis.gc()
  globalThis.gc()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

const keyOf = (id) => JSON.parse(`"product:${1e7 + id}"`)
// Weighed first, while the heap holds nothing else that could be freed meanwhile.
const empty = held()
const keys = Array.from({ length: entries }, (_, id) => keyOf(id))
const keyBytes = held() - empty - 8 * keys.length

const startedAt = performance.now()
const { createCache } = await import('../../dist/index.js')
const importTime = performance.now() - startedAt

async function filled(count) {
  const cache = createCache({ tiers: [{ type: 'memory', maxEntries: count, maxBytes: '8 GB', eviction }] })
  for (let id = 0; id < count * churn; id++) await cache.set(keyOf(id), value ? VALUES[value](id) : 1)
  // A value takes its full size once it has had a few hits.
  for (let id = count * (churn - 1); id < count * churn; id++)
    for (let hits = 0; hits < 3; hits++) cache.peek(keyOf(id))
  return cache
}

// Compiled code is not the entries'.
await (await filled(Math.min(entries, 5000))).close()
const before = held()
const cache = await filled(entries)
const bytes = held() - before
console.log(JSON.stringify({ bytes, keyBytes, estimate: cache.stats().tiers.memory.bytes, importTime }))
