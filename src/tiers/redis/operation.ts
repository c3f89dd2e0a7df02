import { ignore } from '../../runtime/errors.js'
import type { Item } from '../store.js'
import type { ChangeJob, Result } from './batcher.js'
import type { Argument } from './connection.js'
import type { Link } from './link.js'
import { deleteMigrating, hasMoved } from './redirect.js'
import { Outcome } from './scripts/entries.js'

/** An `Outcome`, the key's bytes, or `undefined` if the shard failed. */
export type Settled = number | Buffer | undefined

/** One change of one key. It goes to the key's shard, and follows the key if that has moved. */
export class Operation implements ChangeJob {
  /** Set if it invalidates. */
  id: string | undefined
  item: Item | undefined
  bytes = 0
  token = ''
  private redirected = false

  constructor(
    private readonly link: Link,
    readonly op: ChangeJob['op'],
    readonly key: string,
    readonly args: readonly Argument[],
    private readonly settle: (result: Settled, token: string) => void,
  ) {}

  send(): void {
    this.link.topology.shardOf(this.key).batcher.changes.add(this)
  }

  done(result: Result | undefined): void {
    if (Array.isArray(result)) return this.failed(result[0].toString())
    if (result === Outcome.full) this.link.report(new Error('OOM: Redis is full, so the value was not stored'))
    this.settle(result, this.token)
  }

  private failed(reason: string): void {
    const { link, id } = this
    if (!hasMoved(reason)) link.report(new Error(reason))
    else if (!this.redirected) {
      this.redirected = true
      return void link.topology
        .refresh(0)
        .catch(ignore)
        .then(() => this.send())
    } else if (id !== undefined) {
      return void deleteMigrating(link.topology.shardOf(this.key), id).then((result) => this.done(result))
    }
    this.done(undefined)
  }
}
