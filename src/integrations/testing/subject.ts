import { randomUUID } from 'node:crypto'
import { type Cache, type CacheError, createCache, type Tier } from '../../index.js'
import type { TierUnderTest } from './index.js'

export type Check = (subject: Subject) => Promise<void>

/** The contract is about answers, and a busy test machine is no outage. */
const PATIENCE = '20s'

/** A built-in tier has no methods of its own to call, so a cache with no other tier stands in for them. */
function asStore(cache: Cache<Uint8Array>): Tier {
  const set: Tier['set'] = (key, bytes, ttl) => cache.set(key, bytes, { ttl: ttl === Infinity ? 'forever' : ttl })
  return {
    name: 'built-in',
    get: (key) => cache.get(key),
    set,
    delete: (key) => cache.delete(key),
    getMany: (keys) => cache.getMany(keys),
    setMany: (entries) => Promise.all(entries.map((entry) => set(...entry))),
    deleteMany: (keys) => cache.deleteMany(keys),
  }
}

/** `tier`, noting every key that is set, and with no `close`, so that those can be removed afterwards. */
function watched(tier: Tier, written: Set<string>): Tier {
  return {
    name: tier.name,
    timeout: PATIENCE,
    maxTtl: tier.maxTtl,
    get: (key) => tier.get(key),
    set(key, bytes, ttl) {
      written.add(key)
      return tier.set(key, bytes, ttl)
    },
    delete: (key) => tier.delete(key),
    getMany: tier.getMany?.bind(tier),
    setMany:
      tier.setMany &&
      ((entries) => {
        for (const [key] of entries) written.add(key)
        return tier.setMany?.(entries)
      }),
    deleteMany: tier.deleteMany?.bind(tier),
  }
}

/** A tier during one check, seen both as a store of bytes and through a cache. */
export class Subject {
  readonly store: Tier
  /** It has no other tier, so nothing can answer in this one's place. */
  readonly cache: Cache<any>
  private readonly name = `contract-${randomUUID().slice(0, 8)}`
  private readonly custom: Tier | undefined
  private readonly written = new Set<string>()
  private readonly errors: CacheError[] = []

  constructor(tier: TierUnderTest) {
    // Refuses a malformed tier as a user's config would. Disabled, it calls nothing.
    createCache({ name: this.name, tiers: [tier], enabled: false })
    const open = (only: TierUnderTest): Cache<any> => createCache({ name: this.name, tiers: [only], jitter: 0 })
    if ('get' in tier) {
      this.custom = tier
      this.store = watched(tier, this.written)
      this.cache = open(this.store)
    } else {
      this.cache = open(tier.type === 'redis' ? { ...tier, timeout: PATIENCE } : tier)
      this.store = asStore(this.cache)
    }
    this.cache.on('error', (error) => this.errors.push(error))
  }

  /** A key of the form that the cache gives to tiers. */
  key(text: string): string {
    return `${this.name}:/:${text}`
  }

  async undergo(check: Check): Promise<void> {
    const failures: unknown[] = []
    const steps = [
      async () => {
        await this.cache.ready()
        await check(this)
      },
      () => this.tidy(),
      () => this.cache.close(),
      async () => this.custom?.close?.(),
    ]
    for (const step of steps) await step().catch((error) => failures.push(error))
    // The cache turns a tier's failure into a miss, so its own report says more than the assertion that followed.
    for (const failure of [...this.errors, ...failures]) throw failure
  }

  private async tidy(): Promise<void> {
    if (this.custom) await Promise.all([...this.written].map(async (key) => this.store.delete(key)))
    else await this.cache.clear()
  }
}
