import { createHash } from 'node:crypto'
import { CacheError, type Duration, type Tier } from '../../index.js'

/** What `keyvTier` uses of a Keyv 5 or 6 instance. */
export interface KeyvInstance {
  /** Tells an instance from a storage adapter, whose TTLs differ between versions. */
  readonly stats: unknown
  get(key: string): Promise<unknown>
  getRaw?(key: string): Promise<unknown>
  set(key: string, value: string, ttl?: number): Promise<unknown>
  delete(key: string): Promise<unknown>
  disconnect(): Promise<unknown>
  on(event: 'error', listener: (error: unknown) => void): unknown
  off(event: 'error', listener: (error: unknown) => void): unknown
}

/** The options of `keyvTier`. */
export interface KeyvTierOptions {
  /** Its name in stats and events. Default `'keyv'`. */
  name?: string
  /** The longest that one call may take. Default 250 ms. */
  timeout?: Duration
  /** The longest that this tier keeps an entry. */
  maxTtl?: Duration
  /** Whether `cache.close()` disconnects the instance. Default `false`. */
  disconnect?: boolean
}

const GARBAGE = new Uint8Array()

function check(keyv: KeyvInstance, unknownOptions: object): void {
  const refuse = (message: string): never => {
    throw new CacheError('INVALID_CONFIG', `keyvTier ${message}`)
  }
  if (typeof keyv?.on !== 'function' || typeof keyv.get !== 'function' || !('stats' in keyv)) {
    refuse('takes a Keyv instance: wrap a storage adapter in new Keyv(adapter)')
  }
  if (Object(keyv).opts?.emitErrors === false) refuse('cannot see failed writes with `emitErrors: false`: remove it')
  for (const name in unknownOptions) {
    refuse(`has no option ${JSON.stringify(name)}: use one of name, timeout, maxTtl, disconnect`)
  }
}

/** Stores cut long keys, fold case or refuse spaces, and Keyv 6 may strip characters. A digest survives them all. */
function storedKey(key: string): string {
  const cacheName = /^[\w-]{0,64}/.exec(key)?.[0]
  return `${cacheName}.${createHash('sha256').update(key).digest('hex')}`
}

/**
 * A tier on a Keyv 5 or 6 instance, which brings SQLite, PostgreSQL, memcached and more.
 *
 * @example createCache({ name: 'shop', tiers: [{ type: 'memory' }, keyvTier(new Keyv(adapter))] })
 */
export function keyvTier(keyv: KeyvInstance, options: KeyvTierOptions = {}): Tier {
  const { name = 'keyv', timeout, maxTtl, disconnect = false, ...unknownOptions } = options
  check(keyv, unknownOptions)

  // Keyv and its adapters catch a store's errors, and emit them without saying whose they are. So an error fails
  // every call under way: a needless replay is harmless, and a lost invalidation is not.
  let lastFailure: { error: unknown } | undefined
  const onError = (error: unknown): void => {
    lastFailure = { error }
  }
  keyv.on('error', onError)

  async function strictly<T>(call: () => Promise<T>): Promise<T> {
    const before = lastFailure
    const result = await call()
    if (lastFailure !== before) throw lastFailure?.error
    return result
  }

  // Keyv 5's `get` drops a store's error without emitting it, and its `getRaw` does not.
  const read = (id: string): Promise<unknown> =>
    strictly(async () => (keyv.getRaw ? Object(await keyv.getRaw(id)).value : keyv.get(id)))

  // No batch forms: Keyv's hide failures, and some adapters' `deleteMany` stops at the first missing key.
  return {
    name,
    timeout,
    maxTtl,

    async get(key) {
      try {
        const text = await read(storedKey(key))
        if (text === undefined) return undefined
        return typeof text === 'string' ? Buffer.from(text, 'base64') : GARBAGE
      } catch (error) {
        // One unreadable row is no outage. As a bad entry it is reported, and the next load replaces it.
        if (Object(error).name === 'SyntaxError') return GARBAGE
        throw error
      }
    },

    async set(key, bytes, ttlMs) {
      // Text passes through every serializer and compressor. A TTL of 0 overrides the instance's default with none.
      const text = Buffer.from(bytes).toString('base64')
      const stored = await strictly(() => keyv.set(storedKey(key), text, ttlMs === Infinity ? 0 : ttlMs))
      if (stored === false) throw new Error('the store refused a write')
    },

    async delete(key) {
      const id = storedKey(key)
      // `false` stands both for a missing key and for a failure that the adapter kept to itself.
      if ((await strictly(() => keyv.delete(id))) === false && (await read(id)) !== undefined) {
        throw new Error('the store kept a key that it was told to delete')
      }
    },

    async close() {
      if (disconnect) await strictly(() => keyv.disconnect())
      else keyv.off('error', onError)
    },
  }
}
