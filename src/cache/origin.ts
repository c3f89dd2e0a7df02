import type { Key } from '../config/types.js'
import type { Abortable } from '../protections/load-limit.js'
import { list } from '../runtime/list.js'
import { real } from '../runtime/timers.js'
import type { Demand, Flight, Source } from './flight.js'
import type { Policy } from './policy.js'
import type { Scope } from './scope.js'
import type { Waiter } from './serve.js'
import type { LoadContext } from './types.js'

/** One call of a loader, which `loadTimeout` may abort. */
export class Attempt implements Abortable {
  reason: Error | undefined = undefined
  onAbort: (() => void) | undefined = undefined
  private controller: AbortController | undefined = undefined

  constructor(readonly flights: readonly Flight[] = []) {}

  /** Made on demand: it costs more than the rest of a load. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController()
    if (this.reason) this.controller.abort(this.reason)
    return this.controller.signal
  }

  abort(reason: Error): void {
    this.reason ??= reason
    this.controller?.abort(reason)
    this.onAbort?.()
  }
}

export class Context implements LoadContext {
  readonly #attempt: Attempt

  constructor(
    readonly key: Key,
    readonly stale: unknown,
    attempt: Attempt,
  ) {
    this.#attempt = attempt
  }

  get signal(): AbortSignal {
    return this.#attempt.signal
  }
}

/** Calls a loader: within the cap on loads, through the interceptors, and counted. */
export function callOrigin<T>(
  scope: Scope,
  keys: readonly Key[],
  attempt: Attempt,
  loader: () => T | PromiseLike<T>,
): Promise<T> {
  const { core, space, name: namespace } = scope
  let call = (): Promise<T> => count(scope, keys, loader)
  for (const { path, run } of core.events.interceptors) {
    const inner = call
    if (space.lineage.includes(path)) call = async () => run({ namespace, keys }, inner)
  }
  return scope.limit ? scope.limit.run(attempt, call, attempt.flights) : call()
}

async function count<T>(scope: Scope, keys: readonly Key[], loader: () => T | PromiseLike<T>): Promise<T> {
  const { tally, core } = scope
  const startedAt = real.now()
  let failed = false
  let error: unknown
  tally.loads++
  try {
    return await loader()
  } catch (thrown) {
    tally.loadErrors++
    failed = true
    error = thrown
    throw thrown
  } finally {
    const duration = real.now() - startedAt
    tally.loadTime += duration
    if (core.events.wants.load)
      core.events.emit('load', scope.space, { namespace: scope.name, keys, duration, failed, error })
  }
}

/** A single `getOrSet` that memory could not answer: who waits, what for, and where it comes from. */
export class Call implements Waiter, Demand, Source {
  joinedWith: Waiter['joinedWith'] = undefined
  late: Waiter['late'] = undefined

  constructor(
    readonly given: Key,
    readonly policy: Policy,
    private readonly loader: (context: LoadContext) => unknown,
    readonly resolve: Waiter['resolve'],
    readonly reject: Waiter['reject'],
  ) {}

  get source(): Source {
    return this
  }

  load(flight: Flight): Promise<unknown> {
    const { scope, old } = flight
    const { given, loader } = this
    const attempt = new Attempt(list(flight))
    flight.attempt = attempt
    const call = (): unknown => loader(new Context(given, old && scope.open(old.value), attempt))
    return callOrigin(scope, list(given), attempt, call)
  }
}
