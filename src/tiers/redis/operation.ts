import type { ChangeJob, Result } from './batcher.js'
import type { Argument } from './connection.js'
import { TOKEN_LENGTH } from './envelope.js'
import type { Link } from './link.js'
import type { Parcel } from './parcel.js'
import { deleteMigrating, hasMoved } from './redirect.js'
import { Op, Outcome } from './scripts/entries.js'

/** An `Outcome`, the key's bytes, or `undefined` if the shard failed. */
export type Settled = number | Buffer | undefined

export const NO_ARGUMENTS: readonly Argument[] = []

/** One change of one key. It goes to the key's shard, and follows the key if that has moved. */
export class Operation implements ChangeJob {
  /** Set if it invalidates. */
  id: string | undefined = undefined
  parcel: Parcel | undefined = undefined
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

  /** Sends it with a value. */
  carry(parcel: Parcel): void {
    this.parcel = parcel
    const compressing = parcel.compress(this.link.settings.compressAbove)
    if (compressing) void compressing.then(() => this.send())
    else this.send()
  }

  send(): void {
    this.bytes = this.parcel?.bytes ?? 0
    this.link.topology.shardOf(this.key).batcher.changes.add(this)
  }

  done(result: Result | undefined): void {
    if (Array.isArray(result)) return this.failed(result[0].toString())
    if (result === Outcome.full) this.link.report(new Error('OOM: Redis is full, so the value was not stored'))
    if (result === undefined) this.holdOrphan()
    this.settle(result, this.token)
  }

  /** A lease that nobody will end would keep the whole fleet waiting for its key once Redis is back. */
  private holdOrphan(): void {
    const { op, link } = this
    if (op === Op.claim || op === Op.claimOver) {
      // With no token it was never sent.
      if (this.token !== '') link.backlog.hold('lease', this.token + this.key)
    } else if (op === Op.fill || op === Op.release) link.backlog.hold('lease', String(this.args[0]) + this.key)
  }

  private failed(reason: string): void {
    const { link, id } = this
    if (!hasMoved(reason)) link.report(new Error(reason))
    else if (!this.redirected) {
      this.redirected = true
      return void link.topology.relocate().then(() => this.send())
    } else if (id !== undefined) {
      return void deleteMigrating(link.topology.shardOf(this.key), id).then((result) => this.done(result))
    }
    this.done(undefined)
  }
}

/** Replays a held lease. If that fails, the operation holds it anew. */
export function releaseOrphan(link: Link, subject: string): Promise<boolean> | false {
  const key = subject.slice(TOKEN_LENGTH)
  if (link.topology.shardOf(key).pulse.broken) return false
  return new Promise((resolve) => {
    new Operation(link, Op.release, key, [subject.slice(0, TOKEN_LENGTH)], () => resolve(true)).send()
  })
}
