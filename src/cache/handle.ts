import { areRoutine, checkOptions } from '../config/call-options.js'
import type { EntrySettings } from '../config/entry-options.js'
import type { EntryOptions, Key, NamespaceOptions } from '../config/types.js'
import type { BloomGuard } from '../protections/bloom/guard.js'
import { now } from '../runtime/clock.js'
import { attempt, CacheError } from '../runtime/errors.js'
import { checkKey } from '../values/keys.js'
import type { BatchLoader } from './batch-source.js'
import { getMany, getOrSetMany } from './batches.js'
import { changeMany } from './change-many.js'
import type { CacheEvents, LoadInterceptor } from './events.js'
import { inspect } from './inspect.js'
import { reportUnstorable } from './load.js'
import { mark, marksOfTags } from './mark.js'
import { Namespaces } from './namespaces.js'
import { Attempt, Call, Context } from './origin.js'
import { type Policy, withGiven } from './policy.js'
import { read } from './read.js'
import type { Scope } from './scope.js'
import { NO_HIT } from './scope-memory.js'
import { countMiss, Reading, type Waiter } from './serve.js'
import { setMany } from './set-many.js'
import { type CacheStats, statsOf } from './stats.js'
import type { Bloom, EntryInfo, Everywhere, LoadContext, SyncResult, WrapOptions } from './types.js'
import { type AnyCache, type AnyFunction, checkFunction, wrap } from './wrap.js'
import { admitKey, set, write } from './write.js'

type Options = EntryOptions<never> | undefined

const LOADER_HINT = 'it gives the value when no tier has it'

/** The `Cache` that users hold: it checks arguments, takes memory hits, and passes the rest on. `types.ts` documents it. */
export class Handle {
  private namespaces: Namespaces<Handle> | undefined = undefined
  private readonly refreshAhead: number

  /** `given` has the entry options of a namespace that was asked for again with other ones. */
  constructor(
    private readonly scope: Scope,
    private readonly given?: Partial<EntrySettings>,
  ) {
    this.refreshAhead = given?.refreshAhead ?? 0
  }

  getOrSet(key: Key, loader: (context: LoadContext) => unknown, options?: Options): Promise<unknown> {
    if (options === undefined) return this.hit(key, this.refreshAhead) ?? this.load(key, loader, options)
    const hit = areRoutine(options) ? this.hit(key, (options.refreshAhead ?? this.refreshAhead) || 0) : undefined
    return hit ?? this.load(key, loader, options)
  }

  get(key: Key): Promise<unknown> {
    return this.hit(key, 0) ?? new Promise((resolve, reject) => this.read(key, new Reading(resolve, reject)))
  }

  has(key: Key): Promise<boolean> {
    if (this.scope.memory.hit(key, 0, false) !== NO_HIT) return Promise.resolve(true)
    return new Promise((resolve, reject) =>
      this.read(key, new Reading((_, entry) => resolve(entry !== undefined), reject)),
    )
  }

  peek(given: Key): unknown {
    const { scope } = this
    const hit = scope.memory.hit(given, 0)
    if (hit !== NO_HIT) return hit
    const key = checkKey(given)
    const time = now()
    const entry = scope.memory.recall(key, time)
    if (entry !== undefined && time < entry.staleAt) return scope.open(entry.value)
    countMiss(scope, key)
    return undefined
  }

  async inspect(key: Key): Promise<EntryInfo | undefined> {
    return inspect(this.scope, checkKey(key))
  }

  getMany(keys: readonly Key[]): Promise<unknown[]> {
    return getMany(this.scope, keys)
  }

  async getOrSetMany(keys: readonly Key[], loader: BatchLoader, options?: Options): Promise<unknown[]> {
    checkFunction('The loader', loader, LOADER_HINT)
    return getOrSetMany(this.scope, keys, loader, this.policy(options))
  }

  set(key: Key, value: unknown, options?: Options): Promise<SyncResult> {
    return attempt(() => set(this.scope, checkKey(key), value, () => this.policy(options)))
  }

  /** For `@cachePut`: a `set` that reports a refusal instead of rejecting, since the method itself has succeeded. */
  put(key: string, value: unknown, options: Options): Promise<unknown> {
    return this.set(key, value, options).catch((error: Error) =>
      reportUnstorable(this.scope, key, error.cause ?? error),
    )
  }

  setMany(entries: Iterable<readonly [Key, unknown]>, options?: Options): Promise<SyncResult> {
    let policy: Policy | undefined
    return setMany(this.scope, entries, () => (policy ??= this.policy(options)))
  }

  delete(key: Key): Promise<SyncResult> {
    return attempt(() => write(this.scope, checkKey(key), 'delete'))
  }

  deleteMany(keys: Iterable<Key>): Promise<SyncResult> {
    return changeMany(this.scope.core, keys, (key) => write(this.scope, checkKey(key), 'delete'))
  }

  expire(key: Key): Promise<SyncResult> {
    return attempt(() => write(this.scope, checkKey(key), 'expire'))
  }

  deleteByTag(tags: string | readonly string[]): Promise<SyncResult> {
    return attempt(() => mark(this.scope, marksOfTags(tags)))
  }

  clear(): Promise<SyncResult> {
    return attempt(() => mark(this.scope, [this.scope.space.path]))
  }

  wrap(fn: AnyFunction, options: WrapOptions<any[]>): AnyFunction {
    return wrap(() => this as unknown as AnyCache, fn, options)
  }

  namespace(name: string, options?: NamespaceOptions<never>): Handle {
    this.namespaces ??= new Namespaces(this.scope, (scope, given) => new Handle(scope, given))
    return this.namespaces.get(name, options)
  }

  get enabled(): boolean {
    return this.scope.enabled
  }

  enable(options?: Everywhere): Promise<SyncResult> | undefined {
    return this.turn(true, options)
  }

  disable(options?: Everywhere): Promise<SyncResult> | undefined {
    return this.turn(false, options)
  }

  get bloom(): Bloom {
    const { scope } = this
    const filter = (): BloomGuard => {
      if (scope.filter) return scope.filter
      throw new CacheError('INVALID_ARGUMENT', `There is no Bloom filter in ${scope.title}: set its \`bloom\` option`)
    }
    const admit = async (key: Key): Promise<SyncResult> => ({ synced: (await admitKey(scope, checkKey(key))) ?? true })
    return {
      add: (keys) => attempt(() => filter() && changeMany(scope.core, keys, admit)),
      rebuild: async () => filter().rebuild(),
      info: () => filter().info(),
    }
  }

  stats(): CacheStats {
    return statsOf(this.scope)
  }

  on<Name extends keyof CacheEvents>(event: Name, listener: (payload: CacheEvents[Name]) => unknown): () => void {
    return this.scope.core.events.on(this.scope.space.path, event, listener)
  }

  intercept(interceptor: LoadInterceptor): () => void {
    checkFunction('An interceptor', interceptor, 'it gets the call and a function that runs the loader')
    return this.scope.core.events.intercept(this.scope.space.path, interceptor)
  }

  ready(): Promise<void> {
    return this.scope.core.ready()
  }

  close(): Promise<void> {
    return this.scope.core.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  private hit(key: Key, refreshAhead: number): Promise<unknown> | undefined {
    try {
      const value = this.scope.memory.hit(key, refreshAhead)
      return value === NO_HIT ? undefined : Promise.resolve(value)
    } catch (error) {
      return Promise.reject(error)
    }
  }

  private read(given: Key, waiter: Waiter): void {
    const key = checkKey(given)
    if (this.scope.enabled) read(this.scope, key, waiter)
    else waiter.resolve(undefined)
  }

  private load(given: Key, loader: (context: LoadContext) => unknown, options: Options): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const key = checkKey(given)
      const policy = this.policy(options)
      checkFunction('The loader', loader, LOADER_HINT)
      if (!this.scope.enabled) return resolve(loader(new Context(given, undefined, new Attempt())))
      const call = new Call(given, policy, loader, resolve, reject)
      read(this.scope, key, call, call)
    })
  }

  private policy(options: Options): Policy {
    const base = this.given ? withGiven(this.scope.policy, this.given) : this.scope.policy
    return options === undefined ? base : withGiven(base, checkOptions(options))
  }

  private turn(on: boolean, options: Everywhere | undefined): Promise<SyncResult> | undefined {
    const { everywhere = false, ...unknown } = Object(options)
    if (typeof everywhere !== 'boolean' || Object.keys(unknown).length > 0 || typeof (options ?? {}) !== 'object') {
      throw new CacheError('INVALID_ARGUMENT', 'The only option of enable and disable is { everywhere: true }')
    }
    this.scope.switch.set(on)
    return everywhere ? this.scope.switch.broadcast(on).then((synced) => ({ synced })) : undefined
  }
}
