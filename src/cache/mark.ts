import { isTag } from '../config/entry-options.js'
import { CacheError } from '../runtime/errors.js'
import { markOfTag } from '../values/keys.js'
import type { Scope } from './scope.js'
import { endCall, startCall } from './timed.js'
import type { SyncResult } from './types.js'

export function marksOfTags(tags: unknown): string[] {
  const list: unknown[] = Array.isArray(tags) ? [...tags] : [tags]
  if (list.every(isTag)) return [...new Set(list)].map(markOfTag)
  const expected = 'a tag or an array of tags, each a string of 1 to 8192 characters'
  throw new CacheError('INVALID_ARGUMENT', `deleteByTag takes ${expected}`)
}

/** Invalidates namespaces or tags: here at once, then in the shared tiers, slowest first. */
export async function mark(scope: Scope, marks: readonly string[]): Promise<SyncResult> {
  const { core } = scope
  if (marks.length === 0) return { synced: true }
  core.markHere(marks, true)
  if (core.closed || core.stores.length === 0) return { synced: core.stores.length === 0 }
  const spreading = spread(scope, marks)
  core.raiseBarrier(spreading)
  return spreading
}

async function spread(scope: Scope, marks: readonly string[]): Promise<SyncResult> {
  let synced = true
  await scope.core.start()
  for (const store of scope.core.stores.toReversed()) {
    const start = startCall(scope)
    const reached = await store.mark(marks)
    endCall(scope, store, 'mark', start, reached)
    scope.core.progressed ||= reached
    synced &&= reached
  }
  return { synced }
}
