import * as z from 'zod'
import type { SyncResult } from '../cache/types.js'
import { type AnyCache, type AnyFunction, applies } from '../cache/wrap.js'
import { marksOfTags } from '../cache/mark.js'
import { parse, strict } from '../config/parse.js'
import type { Key } from '../config/types.js'
import { checkKey } from '../values/keys.js'
import { type CacheDecorator, type CacheSource, decorator, finder } from './decorate.js'

interface Evictions<Args extends unknown[], This, TagArgs extends unknown[], WhenArgs extends unknown[]> {
  /** The key, or keys, that a call changes. */
  key?: (this: This, ...args: Args) => Key | readonly Key[]
  /** The tags that a call changes. */
  tags?: readonly string[] | ((this: This, ...args: TagArgs) => readonly string[])
  /** Clears the namespace. */
  all?: boolean
  /** A call for which this gives `false` evicts nothing. */
  when?: (this: This, ...args: WhenArgs) => boolean
}

/** What `@cacheEvict` removes: at least one of `key`, `tags` and `all`. */
export type EvictOptions<
  Args extends unknown[] = [],
  This = any,
  TagArgs extends unknown[] = Args,
  WhenArgs extends unknown[] = TagArgs,
> = Evictions<Args, This, TagArgs, WhenArgs> & ({ key: unknown } | { tags: unknown } | { all: true })

const callable = z.custom<AnyFunction>(
  (input) => typeof input === 'function',
  "expected a function of the method's arguments",
)

const evictSchema = strict({
  key: callable.optional(),
  tags: z
    .union([callable, z.array(z.string().min(1))], 'expected an array of tags, or a function that gives one')
    .optional(),
  all: z.boolean().optional(),
  when: callable.optional(),
}).refine(({ key, tags, all }) => key ?? tags ?? all, 'give key, tags or all: true')

/** Invalidates after the method has run, also if it throws, since the write may have happened. */
export function cacheEvict<
  Args extends unknown[] = [],
  This = any,
  TagArgs extends unknown[] = Args,
  WhenArgs extends unknown[] = TagArgs,
>(
  cache: CacheSource<AnyCache, This>,
  options: EvictOptions<Args, This, TagArgs, WhenArgs>,
): CacheDecorator<Args | TagArgs | WhenArgs> {
  const cacheOf = finder('@cacheEvict', cache)
  const { key, tags, all, when } = parse(evictSchema, options, '@cacheEvict options')

  // Worked out before the method runs: it may change its arguments, and a bad key should stop it from writing.
  const plan = (self: unknown, args: unknown[]): (() => Promise<unknown>) => {
    const target = cacheOf(self)
    const named: unknown = key ? key.apply(self, args) : []
    const keys = Array.isArray(named) ? Array.from(named, checkKey) : checkKey(named)
    const deleteKeys = (): Promise<SyncResult> =>
      typeof keys === 'string' ? target.delete(keys) : target.deleteMany(keys)
    if (tags === undefined && !all) return deleteKeys
    const tagged: string[] = typeof tags === 'function' ? tags.apply(self, args) : (tags ?? [])
    marksOfTags(tagged)
    return () => Promise.all([deleteKeys(), target.deleteByTag(tagged), ...(all ? [target.clear()] : [])])
  }

  return decorator(
    '@cacheEvict',
    (method) =>
      async function (this: unknown, ...args: unknown[]): Promise<unknown> {
        const evict = applies(when, this, args) ? plan(this, args) : undefined
        try {
          return await method.apply(this, args)
        } finally {
          await evict?.()
        }
      },
  )
}
