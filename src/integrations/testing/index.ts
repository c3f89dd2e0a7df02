import { CacheError, type MemoryTierOptions, type RedisTierOptions, type Tier } from '../../index.js'
import { CACHE_CHECKS } from './cache-checks.js'
import { STORE_CHECKS } from './store-checks.js'
import { Subject } from './subject.js'

/** A custom tier, or the options of a built-in one. */
export type TierUnderTest = Tier | MemoryTierOptions | RedisTierOptions

/** One test of the contract. */
export interface ContractCheck {
  /** What the tier must do. */
  name: string
  /** Rejects, with the reason, if it does not. */
  run: () => Promise<void>
}

/**
 * The tests that a tier must pass, for any test runner. Each calls `create` once, uses keys of its own, and closes the
 * tier. They need real timers.
 *
 * @example for (const { name, run } of tierContract(() => new MyTier())) test(name, run)
 */
export function tierContract(create: () => TierUnderTest | PromiseLike<TierUnderTest>): ContractCheck[] {
  if (typeof create !== 'function') {
    throw new CacheError('INVALID_ARGUMENT', 'tierContract takes a function that gives a new tier for each test')
  }
  return Object.entries({ ...STORE_CHECKS, ...CACHE_CHECKS }).map(([name, check]) => ({
    name,
    run: async () => new Subject(await create()).undergo(check),
  }))
}
