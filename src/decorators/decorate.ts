import type { AnyCache, AnyFunction } from '../cache/wrap.js'
import { CacheError } from '../runtime/errors.js'

/** A cache, or a function that finds it on the object whose method is called, for caches that are injected. */
export type CacheSource<C = AnyCache, This = any> = C | ((self: This) => C)

/** Those of the parameter lists in the union `Args` that cannot be called with a method's own arguments. */
type Misfits<Args extends unknown[], Own extends unknown[]> = Args extends unknown
  ? ((...args: Args) => void) extends (...args: Own) => void
    ? never
    : Args
  : never

/** `unknown` if a method may be decorated, else a message that the compiler will show. */
type Fits<Method, Args extends unknown[], Denied> = Method extends (...args: infer Own) => PromiseLike<infer Result>
  ? [Misfits<Args, Own>] extends [never]
    ? [Denied] extends [Result]
      ? unknown
      : 'The cache has a Bloom filter, so the method must allow null as its result'
    : 'The parameters of `key`, `tags` and `when` must match those of the method'
  : never

/** Works as a standard decorator and under `experimentalDecorators`. */
export interface CacheDecorator<Args extends unknown[] = [], Result = unknown, Denied = never> {
  <Method extends (...args: any[]) => PromiseLike<Result>>(
    method: Method & Fits<Method, Args, Denied>,
    context: ClassMethodDecoratorContext<any, any>,
  ): Method
  <Method extends (...args: any[]) => PromiseLike<Result>>(
    target: object,
    name: string | symbol,
    descriptor: TypedPropertyDescriptor<Method> & Fits<Method, Args, Denied>,
  ): void
}

interface MetadataApi {
  getOwnMetadataKeys?(target: object): unknown[]
  getOwnMetadata(key: unknown, target: object): unknown
  defineMetadata(key: unknown, value: unknown, target: object): void
}

/** Frameworks such as NestJS keep a route on the method's function, so its replacement must carry all that it had. */
function standIn(original: AnyFunction, replacement: AnyFunction): AnyFunction {
  for (const name of ['name', 'length'] as const) Object.defineProperty(replacement, name, { value: original[name] })
  const reflect = Reflect as unknown as MetadataApi
  for (const key of reflect.getOwnMetadataKeys?.(original) ?? []) {
    reflect.defineMetadata(key, reflect.getOwnMetadata(key, original), replacement)
  }
  return Object.assign(replacement, original)
}

/** Makes a decorator, of both kinds, from a function that replaces a method. */
export function decorator(title: string, replace: (method: AnyFunction) => AnyFunction): CacheDecorator<any, any, any> {
  const decorate = (target: unknown, context: unknown, descriptor?: PropertyDescriptor): unknown => {
    const standard = typeof context === 'object'
    const method = standard ? (context as DecoratorContext).kind === 'method' && target : descriptor?.value
    if (typeof method !== 'function') throw new CacheError('INVALID_ARGUMENT', `${title} goes on a method`)
    const replacement = standIn(method as AnyFunction, replace(method as AnyFunction))
    if (standard) return replacement
    return Object.assign(descriptor as PropertyDescriptor, { value: replacement })
  }
  return decorate as CacheDecorator<any, any, any>
}

/** Resolves a decorator's first argument for each call. */
export function finder(title: string, source: CacheSource): (self: unknown) => AnyCache {
  const check = (cache: AnyCache | undefined): AnyCache => {
    if (typeof cache?.getOrSet === 'function') return cache
    throw new CacheError(
      'INVALID_ARGUMENT',
      `${title} found no cache: pass one, or a function such as (self) => self.cache`,
    )
  }
  if (typeof source === 'function') return (self) => check(source(self))
  check(source)
  return () => source
}
