import type { Attributes, BatchObservableResult, Histogram, Meter, Observable } from '@opentelemetry/api'
import type { Cache, Counters, TierCounters, TierStats } from '../../index.js'
import { NAMESPACE, OPERATION, OUTCOME, TIER } from './labels.js'

export interface Metering {
  meter: Meter
  attributes: Attributes
  byNamespace: boolean
}

type Reading<From> = [name: string, description: string, read: (from: From) => number | undefined, unit?: string]

const NAMESPACE_COUNTERS: Reading<Counters>[] = [
  ['misses', 'Reads that no tier could answer', (counts) => counts.misses],
  ['stale', 'Reads answered with a value past its TTL', (counts) => counts.staleHits],
  ['filtered', 'Reads that the Bloom filter answered', (counts) => counts.filtered],
  ['loads', 'Calls of a loader', (counts) => counts.loads],
  ['load.errors', 'Calls of a loader that failed', (counts) => counts.loadErrors],
  ['sets', 'Keys set', (counts) => counts.sets],
  ['deletes', 'Keys deleted or expired', (counts) => counts.deletes],
]

const TIER_COUNTERS: Reading<TierCounters>[] = [
  ['hits', 'Reads answered with a fresh value', (tier) => tier.hits],
  ['evictions', 'Entries that a full memory tier dropped', (tier) => tier.evictions],
  ['tier.misses', 'Reads that a tier had no fresh value for', (tier) => tier.misses],
  ['tier.errors', 'Reads that a tier could not be asked, or did not answer', (tier) => tier.errors],
]

const TIER_GAUGES: Reading<TierStats>[] = [
  ['tier.up', '1 if the tier is in use, 0 while its breaker is open', (tier) => Number(tier.state === 'up')],
  ['tier.held', 'Invalidations waiting for replay', (tier) => tier.held],
  ['tier.entries', 'Entries in a memory tier', (tier) => tier.entries],
  ['tier.size', 'Estimated heap held by a memory tier', (tier) => tier.bytes, 'By'],
]

/** The SDK's own boundaries suit milliseconds, and these durations are seconds. */
const BUCKETS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]

function labelsOf({ attributes, byNamespace }: Metering, namespace: string): Attributes {
  return byNamespace ? { ...attributes, [NAMESPACE]: namespace } : attributes
}

/** Counters are read from `stats()` when they are collected, so that a hit pays nothing for them. */
export function observeStats(cache: Cache<unknown, null>, metering: Metering): () => void {
  const { meter, attributes, byNamespace } = metering
  const observables: Observable[] = []

  function declare<From>(kind: 'Counter' | 'Gauge', readings: Reading<From>[]) {
    const instruments = readings.map(([name, description, read, unit]) => {
      const observable = meter[`createObservable${kind}`](`tiercache.${name}`, { description, unit })
      observables.push(observable)
      return { observable, read }
    })
    return (result: BatchObservableResult, from: From, labels: Attributes): void => {
      for (const { observable, read } of instruments) {
        const value = read(from)
        if (value !== undefined) result.observe(observable, value, labels)
      }
    }
  }

  const observeNamespace = declare('Counter', NAMESPACE_COUNTERS)
  const observeTier = declare('Counter', TIER_COUNTERS)
  const observeState = declare('Gauge', TIER_GAUGES)

  const collect = (result: BatchObservableResult): void => {
    const stats = cache.stats()
    for (const [namespace, counts] of Object.entries<Counters>(byNamespace ? stats.namespaces : { '': stats })) {
      const labels = labelsOf(metering, namespace)
      observeNamespace(result, counts, labels)
      for (const [name, tier] of Object.entries(counts.tiers)) observeTier(result, tier, { ...labels, [TIER]: name })
    }
    for (const [name, tier] of Object.entries(stats.tiers)) observeState(result, tier, { ...attributes, [TIER]: name })
  }
  meter.addBatchObservableCallback(collect, observables)
  return () => meter.removeBatchObservableCallback(collect, observables)
}

/** What a total cannot show: how durations spread, and a breaker that opened and closed between two collections. */
export function recordEvents(cache: Cache<unknown, null>, metering: Metering): (() => void)[] {
  const { meter, attributes } = metering
  const histogram = (name: string, description: string): Histogram =>
    meter.createHistogram(name, { description, unit: 's', advice: { explicitBucketBoundaries: BUCKETS } })
  const loads = histogram('tiercache.load.duration', 'Time in a loader')
  const calls = histogram('tiercache.tier.call.duration', 'Time in a call to a shared tier')
  const outages = meter.createCounter('tiercache.tier.outages', { description: 'Times that a breaker opened' })
  const ending = (namespace: string, failed: boolean): Attributes => ({
    ...labelsOf(metering, namespace),
    [OUTCOME]: failed ? 'error' : 'ok',
  })

  return [
    cache.on('load', ({ namespace, duration, failed }) => loads.record(duration / 1000, ending(namespace, failed))),
    cache.on('tierCall', ({ namespace, tier, operation, duration, failed }) =>
      calls.record(duration / 1000, { ...ending(namespace, failed), [TIER]: tier, [OPERATION]: operation }),
    ),
    cache.on('tierState', ({ tier, state }) => outages.add(Number(state === 'down'), { ...attributes, [TIER]: tier })),
  ]
}
