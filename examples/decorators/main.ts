// Caching with decorators. Run: npx tsx examples/decorators/main.ts
import { type Cache, cached, cacheEvict, cachePut, createCache, keyOf } from 'tiercache'

class PriceList {
  private readonly prices = new Map([['tea', 4]])

  constructor(
    readonly cache: Cache<number>,
    readonly shop: string,
  ) {}

  /** Instances share the cache, so a key must say whose price it is. */
  keyFor(item: string): string {
    return keyOf(this.shop, item)
  }

  @cached((self: PriceList) => self.cache, {
    key(item: string) {
      return this.keyFor(item)
    },
    tags: ['prices'],
  })
  async price(item: string): Promise<number | undefined> {
    console.log(`  query: ${item} in ${this.shop}`)
    return this.prices.get(item)
  }

  @cachePut((self: PriceList) => self.cache, {
    key(item: string) {
      return this.keyFor(item)
    },
    tags: ['prices'],
  })
  async reprice(item: string, price: number): Promise<number> {
    this.prices.set(item, price)
    return price
  }

  @cacheEvict((self: PriceList) => self.cache, { tags: ['prices'] })
  async halveAll(): Promise<void> {
    for (const [item, price] of this.prices) this.prices.set(item, price / 2)
  }
}

const cache = createCache<number>({ ttl: '10m' })
const [north, south] = [new PriceList(cache, 'north'), new PriceList(cache, 'south')]

console.log('two reads:', await north.price('tea'), await north.price('tea'))
await north.reprice('tea', 6)
console.log('after @cachePut:', await north.price('tea'))
console.log('another shop:', await south.price('tea'))
await north.halveAll()
console.log('after @cacheEvict:', await north.price('tea'))
