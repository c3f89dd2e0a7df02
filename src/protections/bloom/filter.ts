import type { BloomFilter } from 'bloom-filters'
import { filterBits } from '../../config/namespace-options.js'
import { hashPair } from '../../values/hash.js'

export interface FilterSize {
  readonly bits: number
  readonly hashes: number
}

export function sizeFor(capacity: number, errorRate: number): FilterSize {
  return { bits: filterBits(capacity, errorRate), hashes: Math.max(1, Math.round(-Math.log2(errorRate))) }
}

/** Enhanced double hashing, in place of the library's own, which is slow. Redis's FILTER_ADD walks the same way. */
const hashing = {
  getIndexes(key: string, bits: number, hashes: number): number[] {
    const [first, second] = hashPair(key)
    const indexes: number[] = []
    let index = first % bits
    let step = second % bits
    for (let round = 1; round <= hashes; round++) {
      indexes.push(index)
      index = (index + step) % bits
      step = (step + round) % bits
    }
    return indexes
  },
}

export interface Filter extends Pick<BloomFilter, 'add' | 'has'> {
  /** The filter's own bits, not a copy. */
  readonly bitmap: Uint8Array
}

/** Loads the library on first use: it is slow to import, and patches the global `Reflect`. */
export async function createFilter({ bits, hashes }: FilterSize): Promise<Filter> {
  const loaded = await import('bloom-filters')
  // It is CommonJS: Node puts its exports under `default`, and some loaders and bundlers do not.
  const library = loaded.default ?? loaded
  const filter = new library.BloomFilter(bits, hashes)
  return Object.assign(filter, { _hashing: hashing, bitmap: filter._filter.array })
}
