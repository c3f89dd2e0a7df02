import { LRUCache } from 'lru-cache'
import type { Key } from '../config/types.js'
import { CacheError, messageOf, quote } from '../runtime/errors.js'
import { real } from '../runtime/timers.js'

/** An event about one key. `namespace` is `''` for the cache itself, and `'a/b'` for a nested one. */
export interface KeyEvent {
  namespace: string
  key: string
}

/** What each event carries. Durations are in milliseconds. */
export interface CacheEvents {
  /** A read was answered with a fresh value. */
  hit: KeyEvent & { tier: string }
  /** No tier had a value that the read could use. */
  miss: KeyEvent
  /** A read was answered with a value past its TTL. */
  stale: KeyEvent & { reason: 'revalidate' | 'error' | 'timeout' }
  /** The Bloom filter ruled a key out. */
  filtered: KeyEvent
  /** A loader ended. It is emitted in the async context of the call that ran it. */
  load: { namespace: string; keys: readonly Key[]; duration: number; failed: boolean; error: unknown }
  /** This process changed a key. */
  write: KeyEvent & { operation: 'set' | 'delete' | 'expire' }
  /** A full memory tier dropped an entry. */
  evict: KeyEvent & { tier: string }
  /** A call to a shared tier ended. It is emitted in the async context of the call that made it. */
  tierCall: {
    namespace: string
    tier: string
    operation: 'read' | 'write' | 'fill' | 'mark'
    duration: number
    failed: boolean
  }
  /** A shared tier's breaker opened or closed. */
  tierState: { tier: string; state: 'up' | 'down' }
  /** Something failed that no caller is told about. With no listener, it becomes a rate-limited process warning. */
  error: CacheError
}

/** Runs around a loader. It must call `load` once, and return what that returns. */
export type LoadInterceptor = <T>(
  call: { namespace: string; keys: readonly Key[] },
  load: () => Promise<T>,
) => Promise<T>

type Name = keyof CacheEvents

/** Where something happens: `lineage` has the paths of a namespace and its ancestors. */
interface Place {
  readonly lineage: readonly string[]
}

const WARN_EVERY = 60_000

export class Events {
  /** Checked before an event's payload is even built. */
  readonly wants: Record<Name, boolean> = {
    hit: false,
    miss: false,
    stale: false,
    filtered: false,
    load: false,
    write: false,
    evict: false,
    tierCall: false,
    tierState: false,
    error: false,
  }
  interceptors: readonly { path: string; run: LoadInterceptor }[] = []
  private listeners: readonly { name: Name; path: string; call: (payload: never) => unknown }[] = []
  private readonly warnedAt = new LRUCache<string, number>({ max: 100 })

  on<N extends Name>(path: string, name: N, call: (payload: CacheEvents[N]) => unknown): () => void {
    if (!Object.hasOwn(this.wants, name) || typeof call !== 'function') {
      const names = Object.keys(this.wants).join(', ')
      throw new CacheError(
        'INVALID_ARGUMENT',
        `Cannot listen to ${quote(String(name))}: give a function, and one of ${names}`,
      )
    }
    const listener = { name, path, call }
    this.listeners = [...this.listeners, listener]
    this.wants[name] = true
    return () => {
      this.listeners = this.listeners.filter((other) => other !== listener)
      this.wants[name] = this.listeners.some((other) => other.name === name)
    }
  }

  intercept(path: string, run: LoadInterceptor): () => void {
    const interceptor = { path, run }
    this.interceptors = [...this.interceptors, interceptor]
    return () => {
      this.interceptors = this.interceptors.filter((other) => other !== interceptor)
    }
  }

  /** With no place, it concerns the whole cache. Gives whether anybody listened. */
  emit<N extends Name>(name: N, place: Place | undefined, payload: CacheEvents[N]): boolean {
    let heard = false
    for (const listener of this.listeners) {
      if (listener.name !== name || place?.lineage.includes(listener.path) === false) continue
      heard = true
      try {
        const result = listener.call(payload as never)
        if (result instanceof Promise) result.catch((error) => this.listenerFailed(name, error))
      } catch (error) {
        this.listenerFailed(name, error)
      }
    }
    return heard
  }

  report(error: CacheError, place?: Place): void {
    if (!this.emit('error', place, error)) this.warn(error, `${error.code} ${error.tier}`, WARN_EVERY)
  }

  /** For a fault in the user's code, which deserves a warning even if errors are listened to, but only one. */
  reportFault(error: CacheError, place: Place, cause: string): void {
    this.emit('error', place, error)
    this.warn(error, cause, Infinity)
  }

  private warn(error: CacheError, cause: string, every: number): void {
    const last = this.warnedAt.get(cause)
    if (last !== undefined && real.now() < last + every) return
    this.warnedAt.set(cause, real.now())
    process.emitWarning(error.message, { type: 'TiercacheWarning', code: error.code })
  }

  private listenerFailed(name: Name, cause: unknown): void {
    const error = new CacheError('LISTENER_FAILED', `A listener for "${name}" failed: ${messageOf(cause)}`, { cause })
    if (name === 'error') this.warn(error, error.code, WARN_EVERY)
    else this.report(error)
  }
}
