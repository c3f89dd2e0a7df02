import { parseEntryOptions } from '../config/entry-options.js'
import type { EntryOptions, Key } from '../config/types.js'
import { CacheError } from '../runtime/errors.js'
import type { Cache, WrapOptions } from './types.js'

export type AnyFunction = (this: any, ...args: any[]) => any
export type AnyCache = Cache<any, any>

export function checkFunction(name: string, value: unknown, hint: string): void {
  if (typeof value !== 'function') throw new CacheError('INVALID_ARGUMENT', `${name} must be a function: ${hint}`)
}

/** Whether a call uses the cache. */
export function applies(when: AnyFunction | undefined, self: unknown, args: unknown[]): boolean {
  if (when === undefined) return true
  const answer = when.apply(self, args)
  if (typeof answer?.then !== 'function') return Boolean(answer)
  throw new CacheError('INVALID_ARGUMENT', '`when` gave a promise: it must give true or false at once')
}

/** Checks the options of a cached function when it is defined, rather than on its first miss. */
export function splitOptions(
  options: WrapOptions<any[], any>,
): Pick<typeof options, 'key' | 'when'> & { entry: EntryOptions | undefined } {
  const { key, when, ...entry } = Object(options) as typeof options
  checkFunction('key', key, 'it turns the arguments of a call into its key, as in { key: (id) => id }')
  if (when !== undefined) checkFunction('when', when, 'it gets the arguments, and says whether to use the cache')
  return { key, when, entry: Object.keys(entry).length > 0 ? (parseEntryOptions(entry) as EntryOptions) : undefined }
}

/** `fn`, cached in whichever cache `cacheOf` names for the object that it is called on. */
export function wrap(
  cacheOf: (self: unknown) => AnyCache,
  fn: AnyFunction,
  options: WrapOptions<any[], any>,
): AnyFunction {
  checkFunction('What is wrapped', fn, 'its results are what is cached')
  const { key, when, entry } = splitOptions(options)
  return function (this: unknown, ...args: unknown[]): Promise<unknown> {
    try {
      if (!applies(when, this, args)) return Promise.resolve(fn.apply(this, args))
      return cacheOf(this).getOrSet(key.apply(this, args) as Key, () => fn.apply(this, args), entry)
    } catch (error) {
      return Promise.reject(error)
    }
  }
}
