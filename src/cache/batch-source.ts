import type { Key } from '../config/types.js'
import { CacheError } from '../runtime/errors.js'
import { real } from '../runtime/timers.js'
import type { Demand, Flight, Source } from './flight.js'
import { Attempt, callOrigin } from './origin.js'
import type { Scope } from './scope.js'
import { inSlices } from './slices.js'
import type { BatchContext } from './types.js'

export type BatchLoader = (keys: Key[], context: BatchContext) => unknown

interface Order {
  readonly flight: Flight
  readonly resolve: (value: unknown) => void
  readonly reject: (error: unknown) => void
}

/** Calls a batch loader, and gives a way to find each key's value in what it returned. */
export async function callBatch(
  loader: BatchLoader,
  keys: Key[],
  stale: Map<Key, unknown>,
  attempt: Attempt,
): Promise<(key: Key) => unknown> {
  const context: BatchContext = {
    stale,
    get signal() {
      return attempt.signal
    },
  }
  const values = (await loader(keys, context)) as ReadonlyMap<Key, unknown> | undefined
  if (typeof values?.get !== 'function' || typeof values.has !== 'function') {
    throw new CacheError('INVALID_ARGUMENT', 'The loader of getOrSetMany must return a Map from key to value')
  }
  return (key) => {
    // Database drivers give ids as numbers, strings or BigInts as they please, and all of them name one key.
    const text = String(key)
    const numeric = String(Number(text)) === text ? [Number(text)] : []
    const forms = values.has(key) ? [key] : [text, ...numeric, ...(/^(0|-?[1-9]\d*)$/.test(text) ? [BigInt(text)] : [])]
    const form = forms.find((candidate) => values.has(candidate as Key))
    return form === undefined ? null : values.get(form as Key)
  }
}

/**
 * The source of a `getOrSetMany`. It calls the loader once every flight of the batch has either found a value, asked for
 * a load, or begun to wait for somebody else's. It never waits while it holds leases, so batches cannot deadlock.
 */
export class BatchSource implements Source {
  private readonly undecided = new Set<Flight>()
  private orders: Order[] = []
  private whenDecided: (() => void) | undefined
  private readonly whenEnded = new Map<Flight, () => void>()
  private open = false

  constructor(
    private readonly scope: Scope,
    private readonly loader: BatchLoader,
  ) {}

  enlist(flight: Flight): void {
    if (!this.open) this.undecided.add(flight)
  }

  excuse(flight: Flight): void {
    this.whenEnded.get(flight)?.()
    if (this.undecided.delete(flight) && this.undecided.size === 0) this.whenDecided?.()
  }

  load(flight: Flight): Promise<unknown> {
    return new Promise((resolve, reject) => {
      // A key whose load elsewhere has failed comes after the first call, and needs another.
      if (this.orders.push({ flight, resolve, reject }) === 1 && this.open)
        real.setImmediate(() => void this.dispatch())
      this.excuse(flight)
    })
  }

  /** A promise, unless every flight so far has decided. */
  decided(): Promise<void> | undefined {
    if (this.undecided.size === 0) return undefined
    return new Promise((resolve) => {
      this.whenDecided = resolve
    })
  }

  /** Waiting for a slice to be stored keeps other callers' commands from queueing behind the whole batch. */
  private ended(flight: Flight): Promise<void> | undefined {
    return flight.over ? undefined : new Promise((resolve) => this.whenEnded.set(flight, resolve))
  }

  /** Loads all that has been asked for. */
  async dispatch(): Promise<void> {
    const { scope, loader } = this
    const orders = this.orders.filter(({ flight }) => !flight.over)
    this.orders = []
    this.open = true
    if (orders.length === 0) return
    const attempt = new Attempt(orders.map(({ flight }) => flight))
    const keyOf = ({ flight }: Order): Key => (flight.demand as Demand).given
    const keys = orders.map(keyOf)
    try {
      const stale = new Map<Key, unknown>()
      for (const order of orders) {
        order.flight.attempt = attempt
        if (order.flight.old) stale.set(keyOf(order), scope.open(order.flight.old.value))
      }
      const valueOf = await callOrigin(scope, keys, attempt, () => callBatch(loader, [...keys], stale, attempt))
      // Storing a long batch takes a while, which is not the loader's time.
      await inSlices(orders, (slice) => slice.forEach(({ flight }) => flight.stopClocks()))
      await inSlices(orders, (slice) => {
        for (const order of slice) order.resolve(valueOf(keyOf(order)))
        return this.ended((slice.at(-1) as Order).flight)
      })
    } catch (error) {
      await inSlices(orders, (slice) => slice.forEach((order) => order.reject(error)))
    }
  }
}
