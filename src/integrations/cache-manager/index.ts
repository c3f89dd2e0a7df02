import type { Cache as CacheManager } from 'cache-manager'
import type { Cache } from '../../index.js'
import { expectCache } from '../expect-cache.js'
import { Store } from './store.js'

/**
 * A store for cache-manager and `@nestjs/cache-manager`, so that code written for them runs on this cache. It has the
 * methods of Keyv that those two call, and no others. Its `disconnect` closes the cache.
 *
 * @example CacheModule.register({ stores: [cacheManagerStore(cache.namespace('legacy'))] })
 */
export function cacheManagerStore(cache: Cache<any, any>): CacheManager['stores'][number] {
  expectCache('cacheManagerStore', cache)
  // cache-manager's types ask for the Keyv class, whose private fields nothing else can have.
  return new Store(cache) as never
}
