import type { Core } from './core.js'
import type { Scope } from './scope.js'

/** What happened in one namespace, since the cache was created. */
export interface Counters {
  /** Reads answered with a fresh value. */
  hits: number
  /** Reads that no tier could answer at first. */
  misses: number
  /** Reads answered with a value past its TTL. */
  staleHits: number
  /** Reads that the Bloom filter answered. */
  filtered: number
  /** Calls of a loader. A batch is one. */
  loads: number
  /** Calls of a loader that failed. */
  loadErrors: number
  /** Milliseconds spent in loaders. */
  loadTime: number
  /** Keys set. */
  sets: number
  /** Keys deleted or expired. */
  deletes: number
  /** By tier name. */
  tiers: Record<string, TierCounters>
}

/** What one tier did for a namespace. */
export interface TierCounters {
  hits: number
  misses: number
  /** Reads that it could not be asked, or did not answer. They are not among its misses. */
  errors: number
  evictions: number
}

/** A tier's counters, with its present state, which is the whole cache's. */
export interface TierStats extends TierCounters {
  /** `'down'` while its breaker is open, or before it has connected. */
  state: 'up' | 'down'
  /** Invalidations waiting for replay. */
  held: number
  /** Memory tiers only. It counts dead entries until they are swept. */
  entries?: number
  /** Memory tiers only; an estimate. */
  bytes?: number
}

/** The totals of a namespace and those nested in it. */
export interface CacheStats extends Counters {
  /** The share of reads answered without a miss. */
  hitRatio: number
  tiers: Record<string, TierStats>
  /** Each namespace's own counters: `''` is the cache itself, and `'a/b'` a nested one. */
  namespaces: Record<string, Counters>
}

/** A namespace's running counts. `hits` is left to the tiers, so that a hit costs one addition. */
export type Tally = Omit<Counters, 'hits' | 'tiers'>

export function newTally(): Tally {
  return { misses: 0, staleHits: 0, filtered: 0, loads: 0, loadErrors: 0, loadTime: 0, sets: 0, deletes: 0 }
}

export function newTierCounters(): TierCounters {
  return { hits: 0, misses: 0, errors: 0, evictions: 0 }
}

function sum<T extends Record<keyof T, number>>(total: T, parts: T[]): T {
  for (const part of parts) {
    for (const name in total) total[name] = (total[name] + part[name]) as T[typeof name]
  }
  return total
}

function count(core: Core, scopes: Scope[]): Counters {
  const tiers = core.tierNames.map((name, index) => {
    const parts = scopes.map((scope) => scope.tierCounters[index] as TierCounters)
    return [name, sum(newTierCounters(), parts)] as const
  })
  const hits = tiers.reduce((total, [, tier]) => total + tier.hits, 0)
  return {
    hits,
    ...sum(
      newTally(),
      scopes.map((scope) => scope.tally),
    ),
    tiers: Object.fromEntries(tiers),
  }
}

export function statsOf(root: Scope): CacheStats {
  const { core } = root
  const scopes = [...root.family()]
  const total = count(core, scopes)
  const answered = total.hits + total.staleHits + total.filtered
  const states = [
    ...core.memory.map(({ name, entries, bytes }) => [name, { state: 'up', held: 0, entries, bytes }] as const),
    ...core.stores.map(({ name, up, backlog }) => [name, { state: up ? 'up' : 'down', held: backlog.size }] as const),
  ]
  return {
    ...total,
    hitRatio: answered / (answered + total.misses) || 0,
    tiers: Object.fromEntries(
      states.map(([name, state]) => [name, { ...(total.tiers[name] as TierCounters), ...state }]),
    ),
    namespaces: Object.fromEntries(scopes.map((scope) => [scope.name, count(core, [scope])])),
  }
}
