import { attempt } from '../runtime/errors.js'
import type { Core } from './core.js'
import { inSlices, listOf } from './slices.js'
import type { SyncResult } from './types.js'

type Change<T> = (item: T) => Promise<SyncResult>

/** Changes many keys. One that is refused does not stop the others; the first refusal is thrown at the end. */
export function changeMany<T>(core: Core, items: Iterable<T>, change: Change<T>): Promise<SyncResult> {
  const batch: Promise<SyncResult> = changeEach(items, change).finally(() => core.batches.delete(batch))
  if (!core.closed) core.batches.add(batch)
  return batch
}

async function changeEach<T>(items: Iterable<T>, change: Change<T>): Promise<SyncResult> {
  let synced = true
  let refusal: { error: unknown } | undefined
  await inSlices(listOf(items), async (slice) => {
    for (const outcome of await Promise.allSettled(slice.map((item) => attempt(() => change(item))))) {
      if (outcome.status === 'fulfilled') synced &&= outcome.value.synced
      else refusal ??= { error: outcome.reason }
    }
  })
  if (refusal) throw refusal.error
  return { synced }
}
