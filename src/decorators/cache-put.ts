import type { Absent, Cache, WrapOptions } from '../cache/types.js'
import { applies, splitOptions } from '../cache/wrap.js'
import type { Handle } from '../cache/handle.js'
import { checkKey } from '../values/keys.js'
import { type CacheDecorator, type CacheSource, decorator, finder } from './decorate.js'

/**
 * Always runs the method, and stores its result. If the method throws, the key is deleted, since the write may have
 * happened. A result that cannot be stored is still returned, with an `error` event.
 */
export function cachePut<V = unknown, Args extends unknown[] = [], This = any, WhenArgs extends unknown[] = Args>(
  cache: CacheSource<Cache<V, any>, This>,
  options: WrapOptions<Args, unknown extends V ? any : V, This, WhenArgs>,
): CacheDecorator<Args | WhenArgs, V | Absent> {
  const cacheOf = finder('@cachePut', cache)
  const { key, when, entry } = splitOptions(options as WrapOptions<any[]>)
  return decorator(
    '@cachePut',
    (method) =>
      async function (this: unknown, ...args: unknown[]): Promise<unknown> {
        if (!applies(when, this, args)) return method.apply(this, args)
        // Before the method runs: it may change its arguments, and a bad key should stop it from writing.
        const [target, id] = [cacheOf(this), checkKey(key.apply(this, args))]
        let result: unknown
        try {
          result = await method.apply(this, args)
        } catch (error) {
          await target.delete(id)
          throw error
        }
        await (target as unknown as Handle).put(id, result, entry)
        return result
      },
  )
}
