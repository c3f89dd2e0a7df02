import type { Key } from '../config/types.js'
import { CacheError } from '../runtime/errors.js'
import { checkKey } from '../values/keys.js'
import { changeMany } from './change-many.js'
import type { Policy } from './policy.js'
import type { Scope } from './scope.js'
import type { SyncResult } from './types.js'
import { set, write } from './write.js'

/** A long `setMany` takes several turns of the event loop, and must undo no change that is made meanwhile. */
export class LongSet {
  /** By key: whether the change replaced the value for certain, or only means that the batch's is too old. */
  readonly changed = new Map<string, boolean>()
  writing = false

  notice(key: string, replaced: boolean): void {
    if (!this.writing) this.changed.set(key, replaced)
  }
}

export function setMany(
  scope: Scope,
  pairs: Iterable<readonly [Key, unknown]>,
  policyOf: () => Policy,
): Promise<SyncResult> {
  const batch = new LongSet()
  const { revision } = scope.core.validity
  const setOne = (pair: readonly [Key, unknown]): Promise<SyncResult> => {
    if (!Array.isArray(pair)) throw new CacheError('INVALID_ARGUMENT', 'setMany takes [key, value] pairs')
    const key = checkKey(pair[0])
    const replaced = batch.changed.get(key)
    if (replaced) return Promise.resolve({ synced: true })
    batch.writing = true
    const setting = replaced === false ? write(scope, key, 'delete') : set(scope, key, pair[1], policyOf, revision)
    batch.writing = false
    return setting
  }
  scope.longSets.add(batch)
  return changeMany(scope.core, pairs, setOne).finally(() => scope.longSets.delete(batch))
}
