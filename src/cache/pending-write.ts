import { AsyncResource } from 'node:async_hooks'
import type { Change, Ref, Store } from '../tiers/store.js'
import { idOf } from '../values/keys.js'
import type { Space } from '../values/label.js'
import type { Prepared } from './prepare.js'
import type { Scope } from './scope.js'
import { endCall, startCall } from './timed.js'
import type { SyncResult } from './types.js'

export type Edit = Prepared | 'delete' | 'expire'

/**
 * One change of one key on its way to the shared tiers. Changes of a key go one at a time, in order.
 *
 * The slowest tier comes first. A process that misses in a faster tier then finds no old value behind it, or finds one
 * under a lease that the change is about to destroy.
 */
export class PendingWrite implements Ref {
  readonly space: Space
  readonly id: string
  readonly done: Promise<SyncResult>
  /** No filter was known of when it was made, so its key has not been sent to one. */
  unadmitted = false
  private resolve!: (result: SyncResult) => void
  /** Until its turn comes, a later change of the key may take its place. */
  due = false
  private change: Change
  private overtaken = false

  private constructor(
    private readonly scope: Scope,
    readonly key: string,
    edit: Edit,
    private before: PendingWrite | undefined,
  ) {
    this.space = scope.space
    this.id = idOf(scope.space.path, key)
    this.change = this.changeOf(edit)
    this.done = new Promise((resolve) => {
      this.resolve = resolve
    })
  }

  static send(scope: Scope, key: string, edit: Edit): PendingWrite {
    const { core, writes } = scope
    const last = writes.get(key)
    if (last !== undefined && !last.due) return last.replace(edit)
    void core.start()
    const write = new PendingWrite(scope, key, edit, last)
    writes.set(key, write)
    if (last === undefined && core.barrier === undefined) write.start()
    else void write.startAfter(last)
    return write
  }

  /** A value that this process has since cleared, or whose tag it has deleted, must not land after that. */
  overtake(revision: number): void {
    const { change, scope } = this
    this.overtaken ||= typeof change === 'object' && scope.core.validity.markedSince(change.entry.label, revision)
    this.before?.overtake(revision)
  }

  replace(edit: Edit): this {
    this.overtaken = false
    // What would be marked stale has not been written, and what is there must go.
    this.change = edit === 'expire' && this.change !== 'expire' ? 'delete' : this.changeOf(edit)
    return this
  }

  private changeOf(edit: Edit): Change {
    if (typeof edit !== 'string') edit.obsolete = () => this.overtaken
    return edit
  }

  private async startAfter(last: PendingWrite | undefined): Promise<void> {
    await last?.done
    // A change made from now on may have a later barrier to wait for.
    this.due = true
    await this.scope.core.barrier
    this.start()
  }

  private start(): void {
    this.before = undefined
    this.due = true
    this.step(this.scope.core.stores.length - 1, true)
  }

  private finish(synced: boolean): void {
    const { core, writes } = this.scope
    if (writes.get(this.key) === this) writes.delete(this.key)
    // The tier's reply may have shown that another process has begun a filter.
    const admitting = this.unadmitted ? core.fleets[0]?.admit(this.space.path, this.key, false) : undefined
    if (admitting === undefined) this.resolve({ synced })
    else void admitting.then((admitted) => this.resolve({ synced: synced && admitted }))
  }

  private step(index: number, synced: boolean): void {
    const { scope } = this
    if (index < 0) return this.finish(synced)
    const store = scope.core.stores[index] as Store
    const start = startCall(scope)
    const next = (reached: boolean): void => {
      endCall(scope, store, 'write', start, reached)
      scope.core.progressed ||= reached
      this.step(index - 1, synced && reached)
    }
    store.write(this, this.change, start > 0 ? AsyncResource.bind(next) : next)
  }
}
