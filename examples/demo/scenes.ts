import type { CacheConfig } from 'tiercache'
import { PRODUCTS } from '../shared/catalogue.js'
import { whole } from '../shared/terminal.js'

export interface Defence {
  name: string
  /** All else is left at its default. */
  options: Pick<CacheConfig, 'jitter' | 'maxConcurrentLoads' | 'singleflight' | 'staleWhileRevalidate' | 'nullTtl'> & {
    bloom?: { capacity: number }
  }
}

export interface Scene {
  title: string
  story: string
  /** What is asked for. Whatever of it exists is cached just before the clock starts. */
  page: 'product' | 'best-sellers' | 'missing product'
  keys: number
  /** Requests a second, over all processes. */
  rate: number
  duration: number
  ttl: number
  defences: Defence[]
  /** What the defences cost. */
  price: string
}

/** `second` is the length of the scenes' unit of time, in milliseconds. */
export function scenes(second: number): Scene[] {
  const time = (units: number) => `${(units * second) / 1000} s`
  return [
    {
      title: 'Avalanche: many keys expire together',
      story: `250 product pages are cached at one moment, as after a deploy, with a TTL of ${time(3)}.`,
      page: 'product',
      keys: 250,
      rate: 1500,
      duration: 4 * second,
      ttl: 3 * second,
      defences: [
        { name: 'off', options: { jitter: 0 } },
        { name: 'on', options: { jitter: 0.7, maxConcurrentLoads: 4 } },
      ],
      price: 'Jitter flattens the peak by expiring entries early, so it can add queries. The cap is per process.',
    },
    {
      title: 'Breakdown: one hot key expires under load',
      story: `Everybody wants the best-seller list, a slow query. It expires after ${time(2)}.`,
      page: 'best-sellers',
      keys: 1,
      rate: 600,
      duration: 3 * second,
      ttl: 2 * second,
      defences: [
        { name: 'off', options: { singleflight: false } },
        { name: 'on', options: { singleflight: 'fleet', staleWhileRevalidate: '1m' } },
      ],
      price: 'One caller refreshes the list. Until that ends, all get the expired one instead of waiting.',
    },
    {
      title: 'Penetration: keys that do not exist are asked for',
      story: `Every request is for one of ${whole(second / 2)} product ids that are not in the database.`,
      page: 'missing product',
      keys: second / 2,
      rate: 500,
      duration: 3 * second,
      ttl: 60_000,
      defences: [
        { name: 'off', options: { nullTtl: 0, singleflight: false } },
        { name: 'cached absence', options: { nullTtl: '30s' } },
        { name: 'Bloom filter', options: { nullTtl: '30s', bloom: { capacity: PRODUCTS } } },
      ],
      price:
        'Cached absence still pays once for each id. The filter lets about 1% of the ids through,\n' +
        'and is built before the clock starts, by a query that lists the real ones.',
    },
  ]
}
