import { createCache } from '../../src/index.js'
import { gate } from '../support/gate.js'
import { serve } from '../support/serve.js'

const [name, url, lease] = process.argv.slice(2)
const cache = createCache({ name, tiers: [{ type: 'memory' }, { type: 'redis', url, lease, timeout: '10s' }] })
const origin = gate()
let loads = 0

async function load() {
  loads++
  await origin.passed
  return { loadedBy: process.pid }
}

await cache.ready()
serve({
  ask: (callers: number) => Promise.all(Array.from({ length: callers }, () => cache.getOrSet('hot', load))),
  state: () => ({ loads, misses: cache.stats().misses }),
  finish: () => origin.open(),
})
