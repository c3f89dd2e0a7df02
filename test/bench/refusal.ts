import stock from 'bloom-filters'
import { createCache } from '../../dist/index.js'
import { median, printTable, short } from './table.js'

const KEYS = 100_000

async function rate(count: number, call: (key: string) => unknown) {
  const startedAt = performance.now()
  for (let id = 0; id < count; id++) await call(`absent:${id}`)
  return count / ((performance.now() - startedAt) / 1000)
}

/** A whole refused `getOrSet`, beside one lookup in the library as it comes. */
export async function refusal(rounds: number) {
  const keys = Array.from({ length: KEYS }, (_, id) => `product:${id}`)
  const filter = stock.BloomFilter.from(keys, 0.01)
  const cache = createCache({ bloom: { capacity: KEYS, keys: () => keys } })
  await cache.ready()
  const [ours, theirs]: number[][] = [[], []]
  for (let round = 0; round < rounds; round++) {
    ours.push(await rate(1_000_000, (key) => cache.getOrSet(key, () => null)))
    theirs.push(await rate(50_000, (key) => filter.has(key)))
  }
  await cache.close()
  printTable(
    ['Refused `getOrSet`, calls/s', 'Stock bloom-filters `has`', 'Ratio'],
    [[short(median(ours)), short(median(theirs)), `${(median(ours) / median(theirs)).toFixed(1)}×`]],
  )
}
