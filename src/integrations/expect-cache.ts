import { type Cache, CacheError } from '../index.js'

/** No `instanceof`: the cache may come from the package's other module format. */
export function expectCache(caller: string, cache: Cache<any, any>): void {
  if (typeof cache?.getOrSet === 'function') return
  throw new CacheError('INVALID_ARGUMENT', `${caller} takes what createCache() returns, or a namespace of it`)
}
