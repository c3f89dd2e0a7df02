import { CacheError, messageOf, quote } from '../runtime/errors.js'
import { type Edit, PendingWrite } from './pending-write.js'
import type { Policy } from './policy.js'
import { lives, type Prepared, prepare } from './prepare.js'
import type { Scope } from './scope.js'
import type { SyncResult } from './types.js'

/** Changes a key: here at once, then everywhere. A `batched` change may have been asked for some time ago. */
export function write(scope: Scope, key: string, edit: Edit, batched = false): Promise<SyncResult> {
  const { core, memory } = scope
  if (core.closed && core.batches.size === 0) return Promise.resolve({ synced: core.stores.length === 0 })
  scope.flights.disown(key, true)
  scope.backoff.forget(key)
  if (scope.longSets.size > 0) for (const batch of scope.longSets) batch.notice(key, edit !== 'expire' && !batched)
  const pending = core.stores.length > 0 ? PendingWrite.send(scope, key, edit) : undefined
  const admitting = admitKey(scope, key)
  if (edit === 'delete') memory.drop(key)
  else if (edit === 'expire') memory.expire(key)
  else memory.keep(edit.entry, edit.json, pending?.id ?? '', edit.entry.storedAt, edit.entry.storedAt)

  const operation = typeof edit === 'string' ? edit : 'set'
  if (operation === 'set') scope.tally.sets++
  else scope.tally.deletes++
  if (core.events.wants.write) core.events.emit('write', scope.space, { namespace: scope.name, key, operation })
  if (pending === undefined) return Promise.resolve({ synced: true })
  pending.unadmitted = admitting === undefined
  if (admitting === undefined) return pending.done
  return admitting.then((admitted) => (admitted ? pending.done : pending.done.then(() => ({ synced: false }))))
}

/** Lets a key through the namespace's Bloom filter, in every process. A promise if that takes a shared tier. */
export function admitKey(scope: Scope, key: string): Promise<boolean> | undefined {
  scope.filter?.add(key)
  return scope.core.fleets[0]?.admit(scope.space.path, key, scope.filter !== undefined)
}

/**
 * `policyOf` may throw. Whatever the reason for a refusal, the caller meant the old value to go. A batch gives the
 * revision at which it was asked for.
 */
export function set(
  scope: Scope,
  key: string,
  value: unknown,
  policyOf: () => Policy,
  askedAt?: number,
): Promise<SyncResult> {
  let prepared: Prepared | undefined
  try {
    const policy = policyOf()
    if (scope.enabled) prepared = prepare(scope, key, value, policy)
  } catch (cause) {
    const ofOptions = cause instanceof CacheError && cause.code === 'INVALID_CONFIG'
    const error = ofOptions
      ? cause
      : new CacheError('UNSTORABLE', `Cannot set ${quote(key)}: ${messageOf(cause)}`, { cause })
    return write(scope, key, 'delete').then(() => Promise.reject(error))
  }
  const batched = askedAt !== undefined
  const overtaken = batched && prepared !== undefined && scope.core.validity.markedSince(prepared.entry.label, askedAt)
  return write(scope, key, prepared && lives(prepared) && !overtaken ? prepared : 'delete', batched)
}
