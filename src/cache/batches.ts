import type { Key } from '../config/types.js'
import { ignore } from '../runtime/errors.js'
import { checkKey } from '../values/keys.js'
import { type BatchLoader, BatchSource, callBatch } from './batch-source.js'
import type { Demand } from './flight.js'
import { Attempt } from './origin.js'
import type { Policy } from './policy.js'
import { read } from './read.js'
import type { Scope } from './scope.js'
import { NO_HIT } from './scope-memory.js'
import type { Waiter } from './serve.js'
import { inSlices, listOf } from './slices.js'

/** Collects the values of a batch in key order, without a promise for each. */
class Collector {
  readonly values: unknown[]
  private waiting = 0
  private failure: { error: unknown } | undefined
  private settle: () => void = ignore

  constructor(
    private readonly scope: Scope,
    keys: readonly string[],
  ) {
    this.values = keys.map(() => undefined)
  }

  read(key: string, index: number, demand?: Demand): void {
    const { scope } = this
    const hit = scope.memory.hit(key, demand?.policy.given.refreshAhead ?? 0)
    if (hit !== NO_HIT) {
      this.values[index] = hit
      return
    }
    this.waiting++
    read(scope, key, new Place(this, index), demand)
  }

  fill(index: number, value: unknown): void {
    this.values[index] = value
    if (--this.waiting === 0) this.settle()
  }

  fail(error: unknown): void {
    this.failure ??= { error }
    this.settle()
  }

  /** Resolves when every key read so far has its value, and rejects with the first failure. */
  async complete(): Promise<void> {
    if (this.waiting > 0 && !this.failure) {
      await new Promise<void>((resolve) => {
        this.settle = resolve
      })
    }
    if (this.failure) throw this.failure.error
  }
}

class Place implements Waiter {
  constructor(
    private readonly collector: Collector,
    private readonly index: number,
  ) {}

  resolve(value: unknown): void {
    this.collector.fill(this.index, value)
  }

  reject(error: unknown): void {
    this.collector.fail(error)
  }
}

class Wish implements Demand {
  constructor(
    readonly given: Key,
    readonly policy: Policy,
    readonly source: BatchSource,
  ) {}
}

export async function getMany(scope: Scope, given: readonly Key[]): Promise<unknown[]> {
  const keys = listOf(given).map(checkKey)
  const collector = new Collector(scope, keys)
  if (!scope.enabled) return collector.values
  await inSlices(keys, (slice, offset) => {
    slice.forEach((key, index) => collector.read(key, offset + index))
    return collector.complete()
  })
  return collector.values
}

export async function getOrSetMany(
  scope: Scope,
  wanted: readonly Key[],
  loader: BatchLoader,
  policy: Policy,
): Promise<unknown[]> {
  const given = listOf(wanted)
  const keys = given.map(checkKey)
  if (!scope.enabled) {
    const distinct = [...new Map(keys.map((key, index) => [key, given[index] as Key])).values()]
    return keys.length === 0 ? [] : given.map(await callBatch(loader, distinct, new Map(), new Attempt()))
  }
  const collector = new Collector(scope, keys)
  const source = new BatchSource(scope, loader)
  // Even under `singleflight: false`, a key that a batch names twice is loaded once.
  const seen = policy.singleflight === false ? new Set<string>() : undefined
  const repeat: Policy = seen ? { ...policy, singleflight: 'process' } : policy
  try {
    await inSlices(keys, (slice, offset) => {
      slice.forEach((key, index) => {
        const wish = new Wish(given[offset + index] as Key, seen?.has(key) ? repeat : policy, source)
        collector.read(key, offset + index, wish)
        seen?.add(key)
      })
      return offset + slice.length < keys.length ? source.decided() : undefined
    })
  } finally {
    // Not awaited: callers whom stale values have answered need not wait for a shared tier.
    void Promise.resolve(source.decided()).then(() => source.dispatch())
  }
  await collector.complete()
  return collector.values
}
