import type { Cache, CacheError, EntryOptions } from '../../index.js'

/** To Keyv, a TTL of 0 is for ever, and `null` lives as long as any other value. */
function lifeOf(ttl: number | null | undefined): EntryOptions | undefined {
  if (ttl === undefined || ttl === null) return undefined
  const life = ttl === 0 ? 'forever' : ttl
  return { ttl: life, nullTtl: life }
}

function flatten(value: unknown, refusal: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(value))
  } catch {
    throw refusal
  }
}

/** A cache in the shape of a Keyv instance. Writes resolve whether every shared tier was reached. */
export class Store {
  // @nestjs/cache-manager knows a Keyv instance by these two, and wraps anything else in one.
  readonly hooks = undefined
  readonly stats = undefined
  /** Set by @nestjs/cache-manager, from its own `namespace` option. */
  namespace: string | undefined
  private warned = false

  constructor(private readonly root: Cache<unknown, null>) {}

  private get cache(): Cache<unknown, null> {
    return this.namespace ? this.root.namespace(this.namespace) : this.root
  }

  async get(key: string, options?: { raw?: boolean }): Promise<unknown> {
    if (!options?.raw) return this.cache.get(key)
    // `inspect` alone would neither count the read nor copy the entry into memory.
    const entry = (await this.cache.has(key)) ? await this.cache.inspect(key) : undefined
    if (entry === undefined || entry.stale) return undefined
    const { value, remaining } = entry
    return { value, expires: remaining === Infinity ? undefined : Math.round(Date.now() + remaining) }
  }

  getMany(keys: string[]): Promise<unknown[]> {
    return this.cache.getMany(keys)
  }

  has(key: string): Promise<boolean> {
    return this.cache.has(key)
  }

  async set(key: string, value: unknown, ttl?: number): Promise<boolean> {
    try {
      return (await this.cache.set(key, value, lifeOf(ttl))).synced
    } catch (error) {
      const { code, message } = error as CacheError
      if (code !== 'UNSTORABLE') throw error
      // Code written for Keyv counts on its JSON, which takes any class.
      const { synced } = await this.cache.set(key, flatten(value, error), lifeOf(ttl))
      if (!this.warned) {
        process.emitWarning(`${message}. It was stored as JSON, as Keyv would`, { type: 'TiercacheWarning', code })
      }
      this.warned = true
      return synced
    }
  }

  setMany(entries: { key: string; value: unknown; ttl?: number }[]): Promise<boolean[]> {
    return Promise.all(entries.map(({ key, value, ttl }) => this.set(key, value, ttl)))
  }

  async delete(key: string): Promise<boolean> {
    return (await this.cache.delete(key)).synced
  }

  async deleteMany(keys: string[]): Promise<boolean> {
    return (await this.cache.deleteMany(keys)).synced
  }

  async clear(): Promise<void> {
    await this.cache.clear()
  }

  disconnect(): Promise<void> {
    return this.root.close()
  }
}
