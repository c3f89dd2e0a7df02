import { isTag } from '../config/entry-options.js'
import { CacheError, messageOf, quote } from '../runtime/errors.js'
import type { Change, Item, Ref, Store } from '../tiers/store.js'
import { idOf, markOfTag } from '../values/keys.js'
import type { Space } from '../values/label.js'
import type { Policy } from './policy.js'
import { lives, type Prepared, prepare } from './prepare.js'
import type { Scope } from './scope.js'
import { timed } from './timed.js'

// Changes reach shared tiers slowest first. A process that misses in a faster tier then finds no old value behind it,
// or finds one under a lease that the change is about to destroy.

/** One change of one key on its way to the shared tiers. Changes of a key go one at a time, in order. */
export class Write implements Ref {
  readonly space: Space
  readonly id: string
  readonly done: Promise<boolean>
  /** Until it starts, a later change of the key may take its place. */
  started = false
  private change: Change
  private overtaken = false

  constructor(
    private readonly scope: Scope,
    readonly key: string,
    change: Prepared | 'delete' | 'expire',
    private before: Write | undefined,
  ) {
    this.space = scope.space
    this.id = idOf(scope.space.path, key)
    this.change = this.changeOf(change)
    this.done = this.run()
  }

  replace(change: Prepared | 'delete' | 'expire'): void {
    this.overtaken = false
    // What would be marked stale has not been written, and what is there must go.
    this.change = change === 'expire' && this.change !== 'expire' ? 'delete' : this.changeOf(change)
  }

  /** A value that this process has since cleared, or whose tag it has deleted, must not land after that. */
  overtake(revision: number): void {
    const { change, scope } = this
    this.overtaken ||= typeof change === 'object' && scope.core.validity.markedSince(change.entry.label, revision)
    this.before?.overtake(revision)
  }

  private changeOf(change: Prepared | 'delete' | 'expire'): Change {
    if (typeof change === 'string') return change
    return { entry: change.entry, json: change.json, obsolete: () => this.overtaken } satisfies Item
  }

  private async run(): Promise<boolean> {
    const { scope } = this
    const { stores } = scope.core
    if (this.before) await this.before.done
    this.before = undefined
    if (scope.core.barrier) await scope.core.barrier
    this.started = true
    let synced = true
    for (let index = stores.length - 1; index >= 0; index--) {
      const store = stores[index] as Store
      if (!(await timed(scope, store, 'write', store.write(this, this.change)))) synced = false
    }
    if (scope.writes.get(this.key) === this) scope.writes.delete(this.key)
    return synced
  }
}

/** Changes a key: here at once, then everywhere. Gives whether every shared tier was reached. */
export function write(scope: Scope, key: string, change: Prepared | 'delete' | 'expire'): boolean | Promise<boolean> {
  const { core, memory } = scope
  if (core.closed) return core.stores.length === 0
  scope.flights.disown(key, true)
  scope.backoff.forget(key)
  const sending = core.stores.length > 0 ? send(scope, key, change) : undefined
  const admitted = admitKey(scope, key)
  if (change === 'delete') memory.drop(key)
  else if (change === 'expire') memory.expire(key)
  else memory.keep(change.entry, sending?.id ?? '', change.entry.storedAt)

  const operation = typeof change === 'string' ? change : 'set'
  scope.tally[operation === 'set' ? 'sets' : 'deletes']++
  if (core.events.wants.write) core.events.emit('write', scope.space, { namespace: scope.name, key, operation })
  if (sending === undefined) return true
  return admitted === true ? sending.done : Promise.all([sending.done, admitted]).then((all) => all.every(Boolean))
}

function send(scope: Scope, key: string, change: Prepared | 'delete' | 'expire'): Write {
  const last = scope.writes.get(key)
  if (last && !last.started) {
    last.replace(change)
    return last
  }
  void scope.core.start()
  const next = new Write(scope, key, change, last)
  scope.writes.set(key, next)
  return next
}

/** Lets a key through the namespace's Bloom filter, in every process. */
export function admitKey(scope: Scope, key: string): true | Promise<boolean> {
  scope.filter?.add(key)
  return scope.core.fleets[0]?.admit(scope.space.path, key, scope.filter !== undefined) ?? true
}

/** `policyOf` may throw. Whatever the reason for a refusal, the caller meant the old value to go. */
export function set(scope: Scope, key: string, value: unknown, policyOf: () => Policy): boolean | Promise<boolean> {
  let prepared: Prepared | undefined
  try {
    const policy = policyOf()
    if (scope.enabled) prepared = prepare(scope, key, value, policy)
  } catch (cause) {
    const ofOptions = cause instanceof CacheError && cause.code === 'INVALID_CONFIG'
    const error = ofOptions
      ? cause
      : new CacheError('UNSTORABLE', `Cannot set ${quote(key)}: ${messageOf(cause)}`, { cause })
    return Promise.resolve(write(scope, key, 'delete')).then(() => Promise.reject(error))
  }
  return write(scope, key, prepared && lives(prepared) ? prepared : 'delete')
}

export function marksOfTags(tags: unknown): string[] {
  const list: unknown[] = Array.isArray(tags) ? [...tags] : [tags]
  if (list.every(isTag)) return [...new Set(list)].map(markOfTag)
  throw new CacheError(
    'INVALID_ARGUMENT',
    'deleteByTag takes a tag or an array of tags, each a string of 1 to 8192 characters',
  )
}

/** Invalidates namespaces or tags: here at once, then everywhere. */
export async function mark(scope: Scope, marks: readonly string[]): Promise<boolean> {
  const { core } = scope
  if (marks.length === 0) return true
  core.markHere(marks, true)
  if (core.closed || core.stores.length === 0) return core.stores.length === 0
  const spread = async (): Promise<boolean> => {
    let synced = true
    await core.start()
    for (const store of core.stores.toReversed()) {
      if (!(await timed(scope, store, 'mark', store.mark(marks)))) synced = false
    }
    return synced
  }
  const spreading = spread()
  core.raiseBarrier(spreading)
  return spreading
}
