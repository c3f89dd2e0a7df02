import type { Absent, Cache, WrapOptions } from '../cache/types.js'
import { wrap } from '../cache/wrap.js'
import { type CacheDecorator, type CacheSource, decorator, finder } from './decorate.js'

/**
 * Caches a method's results, as `getOrSet` does.
 *
 * @example
 * class Catalog {
 *   \@cached(products, { key: (id: number) => id })
 *   async find(id: number) { … }
 * }
 */
export function cached<
  V = unknown,
  Denied extends null = never,
  Args extends unknown[] = [],
  This = any,
  WhenArgs extends unknown[] = Args,
>(
  cache: CacheSource<Cache<V, Denied>, This>,
  options: WrapOptions<Args, unknown extends V ? any : V, This, WhenArgs>,
): CacheDecorator<Args | WhenArgs, V | Absent, 0 extends 1 & Denied ? never : Denied> {
  const cacheOf = finder('@cached', cache)
  return decorator('@cached', (method) => wrap(cacheOf, method, options as WrapOptions<any[]>))
}
