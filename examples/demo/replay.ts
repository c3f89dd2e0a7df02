import { basename } from 'node:path'
import { createCache } from 'tiercache'
import { type Defer, percent, print, progress, table, whole } from '../shared/terminal.js'
import type { Tiers } from './tiers.js'
import { keysIn } from './trace.js'

const MEMORY_ENTRIES = 2000
const PROGRESS_EVERY = 25_000

/** Reads each key of a trace through a cold cache, and prints where the answers came from. */
export async function replay(path: string, tiers: Tiers, defer: Defer) {
  // A trace has no times, so nothing should expire. The TTL is for keys that a killed run would leave in Redis.
  const cache = createCache({ ...tiers.config(MEMORY_ENTRIES), ttl: '1 day' })
  defer(() => cache.close())
  let failure: Error | undefined
  cache.on('error', (error) => (failure ??= error))
  await cache.ready()

  let reads = 0
  let loads = 0
  for await (const key of keysIn(path)) {
    await cache.getOrSet(key, () => ++loads).catch((error: Error) => (failure = error))
    reads++
    if (failure) throw new Error(`The replay stopped at key number ${whole(reads)}: ${failure.message}`)
    if (reads % PROGRESS_EVERY === 0) progress(`Replayed ${whole(reads)} keys…`)
  }
  if (reads === 0) throw new Error(`The trace ${path} is empty: it needs one key a line`)

  const stats = cache.stats()
  const rows = Object.entries(stats.tiers).map(([name, { hits, misses }]) => [
    name,
    whole(hits + misses),
    whole(hits),
    percent(hits, hits + misses),
    percent(hits, reads),
  ])
  print(`Replayed ${basename(path)}: ${whole(reads)} reads, in order, by one process, from a cold start.
Memory holds ${whole(MEMORY_ENTRIES)} entries (LRU), and nothing expires.

${table([
  ['tier', 'asked', 'answered', 'hit ratio', 'of all reads'],
  ...rows,
  ['origin', whole(loads), whole(loads), '', percent(loads, reads)],
])}

The cache answered ${percent(stats.hits, reads)} of the reads. The origin here is a counter, not a database.`)
  if (!tiers.prefix) print('Set REDIS_URL to add a Redis tier.')
}
