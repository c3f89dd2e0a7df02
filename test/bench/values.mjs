// The values that the benchmark caches. Each has an `id`, or starts with one, so that every result can be checked.

const TEXT = 'A dependable everyday thing, made of steel and ash wood, which ships in a box within two days. '

function product(id) {
  return {
    id,
    sku: `SKU-${1_000_000 + id}`,
    name: `Product number ${id}`,
    description: `${TEXT}#${id}`,
    price: 19.99 + (id % 100),
    stock: id % 500,
    active: id % 7 !== 0,
    labels: ['kitchen', 'sale'],
    seller: { id: id % 97, country: 'NL' },
  }
}

const order = (lines) => (id) => ({ id, lines: Array.from({ length: lines }, (_, line) => product(id + line)) })

export class Product {
  get label() {
    return `${this.sku} ${this.name}`
  }
}

// Parsed, so that they are laid out as rows from a driver are, with strings of their own.
const parsed = (make) => (id) => JSON.parse(JSON.stringify(make(id)))

export const VALUES = {
  '10 B': parsed((id) => ({ id })),
  '300 B': parsed(product),
  '10 kB': parsed(order(35)),
  '1 MB': parsed(order(3500)),
  dates: (id) => ({ ...parsed(product)(id), createdAt: new Date(1.7e12 + id), updatedAt: new Date(1.8e12 + id) }),
  classes: (id) => Object.assign(new Product(), parsed(product)(id)),
  shapes: parsed((id) => ({ [`first${id % 50}`]: 1, ...product(id), seller: { [`of${id % 50}`]: id, country: 'NL' } })),
}

/** Seeded, so that every contender gets the same keys in the same order. */
export function seededRandom(seed = 1) {
  let state = seed
  return () => {
    state = (state * 48_271) % 2_147_483_647
    return state / 2_147_483_647
  }
}

/** Draws from 0 to `count` - 1, with each weighted by the inverse of its rank. */
export function zipf(count, random) {
  let total = 0
  const ends = Float64Array.from({ length: count }, (_, rank) => (total += 1 / (rank + 1)))
  return () => {
    const point = random() * total
    let [low, high] = [0, count - 1]
    while (low < high) {
      const middle = (low + high) >> 1
      if (ends[middle] < point) low = middle + 1
      else high = middle
    }
    return low
  }
}
