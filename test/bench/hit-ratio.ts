import { readFileSync } from 'node:fs'
import { basename } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { createCache } from '../../dist/index.js'
import { printTable } from './table.js'

/** Replays traces, one key a line, through each eviction policy. */
export async function hitRatio(files: string[]) {
  const rows: string[][] = []
  for (const file of files) {
    const bytes = readFileSync(file)
    const keys = (file.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString().split(/\r?\n/).filter(Boolean)
    for (const maxEntries of [500, 2000]) {
      const row = [`${basename(file)}, ${maxEntries.toLocaleString('en')}`]
      for (const eviction of ['lru', 's3fifo'] as const) {
        const cache = createCache({ ttl: 'forever', tiers: [{ type: 'memory', maxEntries, eviction }] })
        for (const key of keys) await cache.getOrSet(key, () => 1)
        row.push((cache.stats().hitRatio * 100).toFixed(1))
      }
      rows.push(row)
    }
  }
  printTable(['Trace, entries', "`'lru'`, %", "`'s3fifo'`, %"], rows)
}
